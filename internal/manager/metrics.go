package manager

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// metricsOff is the address at which controller-runtime serves nothing.
const metricsOff = "0"

// metricsOptions serves this manager's own metrics beside controller-runtime's. The library's
// registry is shared by all managers of a process, and a filter is the only way to have
// its server gather from a second registry.
func (o Options) metricsOptions(own prometheus.Gatherer) metricsserver.Options {
	handler := promhttp.HandlerFor(prometheus.Gatherers{ctrlmetrics.Registry, own}, promhttp.HandlerOpts{})
	return metricsserver.Options{
		BindAddress:   cmp.Or(o.MetricsBindAddress, metricsOff),
		SecureServing: o.MetricsSecure,
		// A scraper gains nothing from HTTP/2, whose streams a client can flood before it is authenticated.
		TLSOpts: []func(*tls.Config){func(c *tls.Config) { c.NextProtos = []string{"http/1.1"} }},
		FilterProvider: func(config *rest.Config, httpClient *http.Client) (metricsserver.Filter, error) {
			if !o.MetricsSecure {
				return func(logr.Logger, http.Handler) (http.Handler, error) { return handler, nil }, nil
			}
			c, err := client.New(config, client.Options{HTTPClient: httpClient})
			return func(log logr.Logger, _ http.Handler) (http.Handler, error) {
				return authorizeScrapers(c, log, handler), nil
			}, err
		},
	}
}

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
	statusFor := func(r *http.Request) int {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") || token == "" {
			return http.StatusUnauthorized
		}
		key := sha256.Sum256([]byte(token))
		if status, known := reviews.Get(key); known {
			return status.(int)
		}
		status, err := review(r.Context(), c, token)
		if err != nil {
			log.Error(err, "Cannot tell whether a client may read the metrics")
			return http.StatusInternalServerError
		}
		reviews.Add(key, status, reviewTTL)
		return status
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := statusFor(r); status != http.StatusOK {
			http.Error(w, http.StatusText(status), status)
			return
		}
		next.ServeHTTP(w, r)
	})
}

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
