// Package labelselector reads the label selectors that people write.
package labelselector

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Parse is metav1.LabelSelectorAsSelector with every fault, each as "field: cause" on its own line.
// That one names a fault at random, which would change a status or a verdict at each look.
func Parse(field string, given *metav1.LabelSelector) (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(given)
	if err == nil {
		return selector, nil
	}
	var faults []error
	check := func(term metav1.LabelSelector) {
		if _, err := metav1.LabelSelectorAsSelector(&term); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", field, err))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(given.MatchLabels)) {
		check(metav1.LabelSelector{MatchLabels: map[string]string{key: given.MatchLabels[key]}})
	}
	for i := range given.MatchExpressions {
		check(metav1.LabelSelector{MatchExpressions: given.MatchExpressions[i : i+1]})
	}
	return nil, errors.Join(faults...)
}
