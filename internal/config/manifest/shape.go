package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/machinist-dev/machinist/internal/config/ignition"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// findings collects what is wrong with one object.
type findings []ignition.Fault

func (f *findings) addf(path, format string, args ...any) {
	*f = append(*f, ignition.Fault{Path: path, Cause: fmt.Sprintf(format, args...)})
}

// decode fills in an API object, and reports all that it has no place for.
// encoding/json alone ignores case, stops at the first mismatch, gives no list
// index, and cannot tell an empty leftover from a key whose meaning would be lost.
func decode[T any](fields map[string]any, found *findings) T {
	var object T
	raw, err := json.Marshal(found.conform(fields, reflect.TypeFor[T](), ""))
	if err != nil || json.Unmarshal(raw, &object) != nil {
		found.addf("", "cannot be read as JSON")
	}
	return object
}

// conform returns what of value fits t. The rest is reported, unless it is blank.
func (f *findings) conform(value any, t reflect.Type, path string) any {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	opaque := reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
	object, isObject := value.(map[string]any)
	list, isList := value.([]any)
	switch {
	case isObject && t.Kind() == reflect.Struct && !opaque:
		return f.conformStruct(object, t, path)
	case isObject && t.Kind() == reflect.Map:
		for _, key := range slices.Sorted(maps.Keys(object)) {
			if object[key] == nil && strings.HasSuffix(path, ".matchLabels") {
				f.addf(child(path, key), `has no value, so a cluster would drop it and select more; write ""`)
			}
			object[key] = f.conform(object[key], t.Elem(), child(path, key))
		}
		return object
	case isList && t.Kind() == reflect.Slice:
		for i, item := range list {
			list[i] = f.conform(item, t.Elem(), element(path, i))
		}
		return list
	}
	if raw, err := json.Marshal(value); err != nil {
		f.addf(path, "holds .inf or .nan, which JSON cannot; put it in quotes")
	} else if fits(raw, t) {
		return value
	} else if !isBlank(value) {
		f.addf(path, "must be %s", describe(t, opaque))
	}
	return nil
}

// duration is how the CRDs take one. Go also reads 1.5h and 500ms.
var duration = regexp.MustCompile(`^(null|"(0|([0-9]{1,5}[hms])+)")$`)

func fits(raw []byte, t reflect.Type) bool {
	return json.Unmarshal(raw, reflect.New(t).Interface()) == nil && (t != reflect.TypeFor[metav1.Duration]() || duration.Match(raw))
}

func (f *findings) conformStruct(object map[string]any, t reflect.Type, path string) map[string]any {
	fields := fieldsOf(t)
	kept := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if field, known := fields[key]; known {
			kept[key] = f.conform(object[key], field, child(path, key))
		} else if !isBlank(object[key]) {
			f.addf(child(path, key), "is an unknown field; %s", suggest(key, slices.Sorted(maps.Keys(fields))))
		}
	}
	return kept
}

// fieldsOf returns the types of a struct's fields by their JSON keys.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		if name := ignition.JSONName(field); name == "" && field.Anonymous {
			maps.Copy(fields, fieldsOf(field.Type))
		} else {
			fields[name] = field.Type
		}
	}
	return fields
}

func suggest(key string, known []string) string {
	if i := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, key) }); i >= 0 {
		return "write " + known[i]
	}
	return "check its spelling and indentation: the fields here are " + strings.Join(known, ", ")
}

func describe(t reflect.Type, opaque bool) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[intstr.IntOrString]():
		return "a whole number, or a percentage such as 10%"
	case t == reflect.TypeFor[metav1.Duration]():
		return "a duration with its unit, in whole hours, minutes and seconds, such as 90s or 1h30m"
	case opaque:
		return "a valid " + t.Name()
	case kind == reflect.Struct, kind == reflect.Map:
		return "an object"
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return "base64 text"
	case kind == reflect.Slice:
		return "a list"
	case kind == reflect.Bool:
		return "true or false, without quotes"
	case kind == reflect.String:
		return "a string; put it in quotes"
	default:
		return "a whole number, without quotes"
	}
}

// isBlank reports whether a value holds nothing but nulls and empty strings.
func isBlank(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		return isBlank(slices.Collect(maps.Values(v)))
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !isBlank(item) })
	default:
		return v == nil || v == ""
	}
}

func child(path, key string) string {
	key = message.Key(key)
	if path == "" {
		return key
	}
	return path + "." + key
}

func element(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }
