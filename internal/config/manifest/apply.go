package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/validate"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// applyTo puts an input into a list as kubectl apply would, and judges the result.
func applyTo[T any, P Named[T]](objects *[]T, input *object, judge func(*T) validate.Report) validate.Report {
	stored := Find[T, P](*objects, input.name)
	if stored == nil {
		stored = new(T)
	}
	result := new(T)
	// Add has reported what does not conform.
	given, err := json.Marshal(new(findings).conform(input.fields, reflect.TypeFor[T](), ""))
	if err == nil {
		err = threeWay(P(stored), given, result)
	}
	if err != nil {
		// The libraries' errors may hold the whole patch.
		return validate.Report{Faults: []validate.Finding{{
			Cause: "cannot be laid over the cluster's; check that one's annotation " + corev1.LastAppliedConfigAnnotation,
		}}}
	}
	// What a later input of the same name lacks is then removed, as by kubectl.
	P(result).SetAnnotations(labels.Merge(P(result).GetAnnotations(), labels.Set{corev1.LastAppliedConfigAnnotation: string(given)}))
	*objects = With(*objects, P(result))

	report := judge(result)
	// Of the other kinds, the manager makes objects that users then apply a few fields to.
	if slices.Contains([]string{kindConfig, generate.KindKubelet, generate.KindRuntime}, input.kind) && P(stored).GetName() != "" {
		if kept := keptFields(given, P(result)); len(kept) > 0 {
			report.Warnings = append(report.Warnings, validate.Finding{Path: "spec", Cause: fmt.Sprintf(
				"kubectl apply would keep what the cluster has under %s, as no earlier apply has set it; give it as null to remove it", message.List(kept, ", "))})
		}
	}
	return report
}

// threeWay sets what is given, removes what an earlier apply gave and this one does
// not, and keeps the rest.
func threeWay[T any](stored metav1.Object, given []byte, result *T) error {
	current, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	earlier, err := lastApplied(stored, current)
	if err != nil {
		return err
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(earlier, given, current)
	if err != nil {
		return err
	}
	merged, err := jsonpatch.MergePatch(current, patch)
	if err != nil {
		return err
	}
	return json.Unmarshal(merged, result)
}

// lastApplied returns JSON with the keys that earlier applies have set, by the record
// of kubectl's client-side apply or else of server-side ones.
func lastApplied(object metav1.Object, current []byte) ([]byte, error) {
	if record, ok := object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]; ok {
		return []byte(record), nil
	}
	applied := keyTree{}
	for _, entry := range object.GetManagedFields() {
		if entry.Operation != metav1.ManagedFieldsOperationApply || entry.Subresource != "" || entry.FieldsV1 == nil {
			continue
		}
		var owned keyTree
		if err := json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned); err != nil {
			return nil, err
		}
		applied.addOwned(owned)
	}
	return applied.withAtomic(current)
}

// keyTree is a JSON object with only objects in it, such as a record of managed fields.
type keyTree map[string]keyTree

// addOwned leaves out the items of lists: an apply replaces a list as a whole.
func (t keyTree) addOwned(owned keyTree) {
	for key, below := range owned {
		if name, isField := strings.CutPrefix(key, "f:"); isField {
			if t[name] == nil {
				t[name] = keyTree{}
			}
			t[name].addOwned(below)
		}
	}
}

// withAtomic returns the keys as JSON. An atomic field of the spec, such as a selector,
// is owned as a whole and has no keys on record, so it gets all that it has in current.
func (t keyTree) withAtomic(current []byte) ([]byte, error) {
	var atomic struct {
		Spec map[string]json.RawMessage `json:"spec,omitempty"`
	}
	if err := json.Unmarshal(current, &atomic); err != nil {
		return nil, err
	}
	maps.DeleteFunc(atomic.Spec, func(name string, _ json.RawMessage) bool {
		below, owned := t["spec"][name]
		return !owned || len(below) > 0
	})
	keys, errKeys := json.Marshal(t)
	values, errValues := json.Marshal(atomic)
	if err := errors.Join(errKeys, errValues); err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(keys, values)
}

// keptFields names the fields of a spec that have a value which the input did not give.
func keptFields(given []byte, result metav1.Object) (names []string) {
	var input, merged struct {
		Spec json.RawMessage `json:"spec"`
	}
	data, err := json.Marshal(result)
	if err != nil || json.Unmarshal(data, &merged) != nil || json.Unmarshal(given, &input) != nil {
		return nil
	}
	if input.Spec == nil {
		input.Spec = json.RawMessage("{}")
	}
	var extra map[string]json.RawMessage
	if patch, err := jsonpatch.CreateMergePatch(input.Spec, merged.Spec); err != nil || json.Unmarshal(patch, &extra) != nil {
		return nil
	}
	for name, value := range extra {
		if hasValue(value) {
			names = append(names, name)
		}
	}
	return names
}

// hasValue is false for what only differs in how it spells nothing.
func hasValue(value json.RawMessage) bool {
	var fields map[string]json.RawMessage
	if json.Unmarshal(value, &fields) == nil {
		return slices.ContainsFunc(slices.Collect(maps.Values(fields)), hasValue)
	}
	return !slices.Contains([]string{`""`, "false", "0", "[]"}, string(value))
}
