// Package manifest reads Kubernetes objects from what kubectl would take, and
// renders a pool from them as a cluster would.
//
// Its errors name the file, object and field, one fault to a line, and never
// quote contents.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
)

// The kinds that are read.
const (
	kindConfig           = "MachineConfig"
	kindPool             = "MachineConfigPool"
	kindControllerConfig = "ControllerConfig"
	kindConfiguration    = "MachineConfiguration"
	kindSecret           = "Secret"
)

// Set is the objects of any number of inputs. The zero Set is empty.
type Set struct {
	Configs []mcfgv1.MachineConfig
	Pools   []mcfgv1.MachineConfigPool
	// ControllerConfig and Configuration are nil unless an input has them.
	ControllerConfig *mcfgv1.ControllerConfig
	Configuration    *operatorv1.MachineConfiguration
	// Skipped names the objects of other kinds.
	Skipped []string

	pullSecrets []corev1.Secret
	// origins holds the file and line of each object.
	origins map[identity]string
}

type identity struct{ kind, name string }

func (id identity) String() string {
	if id.name == "" {
		return id.kind
	}
	return fmt.Sprintf("%s %q", id.kind, id.name)
}

// locate names an object in a message.
func (s *Set) locate(kind, name string) string {
	id := identity{kind, name}
	if origin, ok := s.origins[id]; ok {
		return origin + ": " + id.String()
	}
	return id.String()
}

// Len counts the objects that have been read, the skipped ones too.
func (s *Set) Len() int { return len(s.origins) + len(s.Skipped) }

// Add reads the objects of one input, which errors call by the given name.
// After an error, the Set is good only for finding the faults of further inputs.
func (s *Set) Add(name string, data []byte) error {
	documents, err := parse(data)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	var errs []error
	for _, doc := range documents {
		errs = append(errs, s.add(fmt.Sprintf("%s:%d", name, doc.line), doc.value))
	}
	return errors.Join(errs...)
}

func (s *Set) add(origin string, value any) error {
	fields, isObject := value.(map[string]any)
	apiVersion, kind := text(fields, "apiVersion"), text(fields, "kind")
	switch {
	case value == nil:
		return nil
	case !isObject:
		return fmt.Errorf("%s: is not an object with apiVersion and kind", origin)
	case kind == "" && text(fields, "variant") != "":
		return fmt.Errorf("%s: is Butane; turn it into a MachineConfig with butane", origin)
	case kind == "" && fields["ignition"] != nil:
		return fmt.Errorf("%s: is a bare Ignition config; put it under spec.config of a MachineConfig", origin)
	case kind == "":
		return fmt.Errorf("%s: kind: is missing", origin)
	case kind == "List", strings.HasSuffix(kind, "List") && fields["items"] != nil:
		return s.addList(origin, fields)
	}

	id := identity{kind, text(fields, "metadata", "name")}
	want, ours := recognise(apiVersion, kind)
	if !ours || (want.Kind == kindSecret && text(fields, "type") != string(corev1.SecretTypeDockerConfigJson)) {
		s.Skipped = append(s.Skipped, id.String())
		return nil
	}
	var found findings
	switch {
	case kind != want.Kind:
		found.addf("kind", "must be written %s", want.Kind)
	case apiVersion != want.GroupVersion().String():
		found.addf("apiVersion", "must be %s", want.GroupVersion())
	default:
		s.addObject(origin, id, fields, &found)
	}
	errs := make([]error, len(found))
	for i, fault := range found {
		errs[i] = fmt.Errorf("%s: %s: %s", origin, id, fault)
	}
	return errors.Join(errs...)
}

func (s *Set) addList(origin string, list map[string]any) error {
	items, isList := list["items"].([]any)
	if _, given := list["items"]; !given || (!isList && list["items"] != nil) {
		return fmt.Errorf("%s: items: must be a list", origin)
	}
	var errs []error
	for i, item := range items {
		// The API server leaves the type out of the items of a list of one kind.
		if fields, ok := item.(map[string]any); ok && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["apiVersion"], fields["kind"] = list["apiVersion"], strings.TrimSuffix(text(list, "kind"), "List")
		}
		errs = append(errs, s.add(element(origin+": items", i), item))
	}
	return errors.Join(errs...)
}

// recognise returns the type that an object has or was surely meant to have: a
// config that was skipped for a slip would be taken off the host.
func recognise(apiVersion, kind string) (schema.GroupVersionKind, bool) {
	known := []schema.GroupVersionKind{
		mcfgv1.GroupVersion.WithKind(kindConfig),
		mcfgv1.GroupVersion.WithKind(kindPool),
		mcfgv1.GroupVersion.WithKind(kindControllerConfig),
		operatorv1.GroupVersion.WithKind(kindConfiguration),
		corev1.SchemeGroupVersion.WithKind(kindSecret),
	}
	i := slices.IndexFunc(known, func(gvk schema.GroupVersionKind) bool {
		return strings.EqualFold(gvk.Kind, strings.TrimSpace(kind))
	})
	if i < 0 {
		return schema.GroupVersionKind{}, false
	}
	// Other projects have kinds called ControllerConfig and Secret too.
	foreign := strings.Contains(apiVersion, "/") && !strings.Contains(apiVersion, "openshift")
	return known[i], !foreign || strings.HasPrefix(known[i].Kind, kindConfig)
}

func (s *Set) addObject(origin string, id identity, fields map[string]any, found *findings) {
	// A dump's status may come from any version of any operator.
	delete(fields, "status")
	switch id.kind {
	case kindConfig:
		s.Configs = append(s.Configs, decode[mcfgv1.MachineConfig](fields, found))
	case kindPool:
		s.Pools = append(s.Pools, decode[mcfgv1.MachineConfigPool](fields, found))
	case kindControllerConfig:
		s.ControllerConfig = new(decode[mcfgv1.ControllerConfig](fields, found))
	case kindConfiguration:
		s.Configuration = new(decode[operatorv1.MachineConfiguration](fields, found))
		found.checkPolicy(s.Configuration.Spec.NodeDisruptionPolicy)
	case kindSecret:
		s.pullSecrets = append(s.pullSecrets, decode[corev1.Secret](fields, found))
	}

	only := map[string]string{kindControllerConfig: mcfgv1.ControllerConfigName, kindConfiguration: operatorv1.MachineConfigurationName}[id.kind]
	switch {
	case id.name == "":
		found.addf("metadata.name", "is missing")
		return
	case len(validation.IsDNS1123Subdomain(id.name)) > 0:
		found.addf("metadata.name", "must be 1 to 253 lower-case letters, digits, dashes and dots")
	case id.name != cmp.Or(only, id.name):
		found.addf("metadata.name", "must be %s", only)
	}
	if id.kind == kindSecret {
		id.name = text(fields, "metadata", "namespace") + "/" + id.name
	}
	if first, taken := s.origins[id]; taken {
		found.addf("metadata.name", "is a duplicate: %s has that name too", first)
		return
	}
	if s.origins == nil {
		s.origins = map[identity]string{}
	}
	s.origins[id] = origin
}

// text returns the string below a chain of keys, or "" if there is none.
func text(value any, keys ...string) string {
	for _, key := range keys {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	s, _ := value.(string)
	return s
}
