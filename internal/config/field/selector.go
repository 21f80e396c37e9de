package field

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Selector is metav1.LabelSelectorAsSelector with every error, each as "path: cause" on its own line.
// The library reports one error at random, so a status would change in each reconcile.
func Selector(path string, given *metav1.LabelSelector) (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(given)
	if err == nil {
		return selector, nil
	}
	var errs []error
	check := func(term metav1.LabelSelector) {
		if _, err := metav1.LabelSelectorAsSelector(&term); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", path, err))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(given.MatchLabels)) {
		check(metav1.LabelSelector{MatchLabels: map[string]string{key: given.MatchLabels[key]}})
	}
	for i := range given.MatchExpressions {
		check(metav1.LabelSelector{MatchExpressions: given.MatchExpressions[i : i+1]})
	}
	return nil, errors.Join(errs...)
}
