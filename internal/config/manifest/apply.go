package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/pipeline"
	"github.com/machinist-dev/machinist/internal/config/validate"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// A server-side dry run would need permission to patch, and a viewer must be able to run plan.
// So this file repeats the merge of kubectl apply.

// apply puts an input among the objects as kubectl apply would, and validates the result.
func apply(objects *pipeline.Objects, kind pipeline.Kind, input *object) validate.Report {
	stored, result := cmp.Or(kind.Get(*objects, input.name), kind.New()), kind.New()
	given, err := json.Marshal(input.fields)
	if err != nil || threeWay(stored, given, result) != nil {
		// The libraries' errors may quote the whole patch.
		return validate.Report{Errors: []validate.Finding{{
			Cause: "cannot be merged with the object in the cluster; check that object's annotation " + corev1.LastAppliedConfigAnnotation,
		}}}
	}
	// A later input of the same name then removes what it lacks, as with kubectl.
	result.SetAnnotations(labels.Merge(result.GetAnnotations(), labels.Set{corev1.LastAppliedConfigAnnotation: string(given)}))
	kind.Put(objects, result)

	report := kind.Validate(result)
	// The manager creates objects of the other kinds, and users then apply only a few fields to them.
	if slices.Contains([]string{kindConfig, generate.KindKubelet, generate.KindRuntime}, input.kind) && stored.GetName() != "" {
		if kept := keptFields(given, result); len(kept) > 0 {
			report.Warnings.Addf("spec", "kubectl apply would keep what the cluster has under %s, as no earlier apply has set it; "+
				"give it as null to remove it", message.List(kept, ", "))
		}
	}
	return report
}

// threeWay sets what is given, removes what an earlier apply gave and this one does
// not, and keeps the rest.
func threeWay(stored metav1.Object, given []byte, result metav1.Object) error {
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

// hasValue is false for a zero value, and for an object that has only those.
func hasValue(value json.RawMessage) bool {
	var fields map[string]json.RawMessage
	if json.Unmarshal(value, &fields) == nil {
		return slices.ContainsFunc(slices.Collect(maps.Values(fields)), hasValue)
	}
	return !slices.Contains([]string{`""`, "false", "0", "[]"}, string(value))
}
