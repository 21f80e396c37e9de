package manager

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// reviewTTL is how long the result of a review is cached.
	reviewTTL     = time.Minute
	maxReviews    = 256
	reviewTimeout = 10 * time.Second
)

// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// authorizeScrapers asks the API server whether a client's bearer token may get
// /metrics. controller-runtime's filter does the same with k8s.io/apiserver, which
// adds 30 MB to the one binary, and most of that to the memory of every node's daemon.
func authorizeScrapers(c client.Writer, log logr.Logger, next http.Handler) http.Handler {
	reviews := cache.NewLRUExpireCache(maxReviews)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") || token == "" {
			refuse(w, http.StatusUnauthorized)
			return
		}
		key := sha256.Sum256([]byte(token))
		remembered, _ := reviews.Get(key)
		status, known := remembered.(int)
		if !known {
			var err error
			if status, err = review(r.Context(), c, token); err != nil {
				log.Error(err, "Cannot tell whether a client may read the metrics")
				refuse(w, http.StatusInternalServerError)
				return
			}
			reviews.Add(key, status, reviewTTL)
		}
		if status != http.StatusOK {
			refuse(w, status)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func refuse(w http.ResponseWriter, status int) { http.Error(w, http.StatusText(status), status) }

// review returns the HTTP status for a request with this token.
func review(ctx context.Context, c client.Writer, token string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	identity := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	if err := c.Create(ctx, identity); err != nil {
		return 0, fmt.Errorf("reviewing its token: %w", err)
	}
	if !identity.Status.Authenticated {
		return http.StatusUnauthorized, nil
	}
	user := identity.Status.User
	access := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Path: "/metrics", Verb: "get"},
	}}
	for key, values := range user.Extra {
		access.Spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	if err := c.Create(ctx, access); err != nil {
		return 0, fmt.Errorf("reviewing the access of %s: %w", user.Username, err)
	}
	if !access.Status.Allowed {
		return http.StatusForbidden, nil
	}
	return http.StatusOK, nil
}
