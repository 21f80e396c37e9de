package render

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// Revision is 0 for a rendered config that has none.
func Revision(config metav1.Object) int64 {
	n, err := strconv.ParseInt(config.GetAnnotations()[machinistv1.RevisionAnnotation], 10, 62)
	if err != nil {
		return 0
	}
	return n
}

// LastRendered returns the config that the manager last rendered for the pool with this UID, or
// nil. spec.configuration cannot be trusted, because anyone who may edit the pool can set it.
func LastRendered[T any, P interface {
	*T
	metav1.Object
}](pool metav1.Object, configs []T) (last P) {
	var highest int64
	for i := range configs {
		config := P(&configs[i])
		if owner, _ := PoolOf(config.GetName()); owner != pool.GetName() {
			continue
		}
		switch revision := Revision(config); {
		case revision > highest:
			last, highest = config, revision
		case revision == highest:
			last = nil // A restored backup can bring a second one, and the next render breaks the tie.
		}
	}
	if last == nil || last.GetAnnotations()[machinistv1.RenderedForAnnotation] != string(pool.GetUID()) {
		return nil
	}
	return last
}
