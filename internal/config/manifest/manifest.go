// Package manifest reads Kubernetes objects from what kubectl would take, and
// renders a pool from them as a cluster would.
//
// Its errors name the file, object and field, one fault to a line, and never
// quote contents.
package manifest

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/config/generate"
	"github.com/machinist-dev/machinist/internal/config/ignition"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/config/validate"
)

// The kinds that are read.
const (
	kindConfig           = "MachineConfig"
	kindPool             = "MachineConfigPool"
	kindControllerConfig = "ControllerConfig"
	kindConfiguration    = "MachineConfiguration"
	kindRolloutPolicy    = "RolloutPolicy"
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
	kubelets    []mcfgv1.KubeletConfig
	runtimes    []mcfgv1.ContainerRuntimeConfig
	objects     []*object
	// byName holds the last object of each name.
	byName map[identity]*object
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
	if o, ok := s.byName[id]; ok {
		return o.String()
	}
	return id.String()
}

// Len counts the objects that have been read, the skipped ones too.
func (s *Set) Len() int { return len(s.objects) + len(s.Skipped) }

// Policy returns the inputs' own disruption policy, which may be empty.
func (s *Set) Policy() operatorv1.NodeDisruptionPolicy {
	if s.Configuration == nil {
		return operatorv1.NodeDisruptionPolicy{}
	}
	return s.Configuration.Spec.NodeDisruptionPolicy
}

// Add reads the objects of one input, which errors call by the given name. It
// refuses what does not fit the objects' types, and leaves the rest to Validate
// and Render. After an error, the Set is good only for finding further faults.
func (s *Set) Add(name string, data []byte) error {
	documents, err := parse(data)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	var errs []error
	for _, doc := range documents {
		errs = append(errs, s.add(name, fmt.Sprintf("%s:%d", name, doc.line), doc.value))
	}
	return errors.Join(errs...)
}

func (s *Set) add(input, origin string, value any) error {
	fields, isObject := value.(map[string]any)
	switch kind := text(fields, "kind"); {
	case value == nil:
		return nil
	case !isObject:
		return fmt.Errorf("%s: is not an object with apiVersion and kind", origin)
	case kind == "" && text(fields, "variant") != "":
		return fmt.Errorf("%s: is Butane; turn it into a MachineConfig with butane", origin)
	case kind == "" && fields["ignition"] != nil:
		return fmt.Errorf("%s: is a bare Ignition config; put it under spec.config of a MachineConfig", origin)
	case kind == "" && strings.HasPrefix(filepath.Base(input), "kustomization."):
		s.Skipped = append(s.Skipped, "Kustomization")
		return nil
	case kind == "":
		return fmt.Errorf("%s: kind: is missing", origin)
	case kind == "List", strings.HasSuffix(kind, "List") && fields["items"] != nil:
		return s.addList(input, origin, fields)
	}
	return s.addKind(input, origin, fields)
}

// addKind reads an object if it is, or was meant to be, of a kind that is not skipped.
func (s *Set) addKind(input, origin string, fields map[string]any) error {
	apiVersion, kind := text(fields, "apiVersion"), text(fields, "kind")
	id := identity{kind, text(fields, "metadata", "name")}
	want, ours := recognise(apiVersion, kind)
	if meant := kindBySpec(fields); !ours && meant != "" && apiVersion == mcfgv1.GroupVersion.String() {
		want, ours = mcfgv1.GroupVersion.WithKind(meant), true
	}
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
		s.addObject(&object{identity: id, input: input, origin: origin, fields: fields}, fields, &found)
	}
	errs := make([]error, len(found))
	for i, fault := range found {
		errs[i] = fmt.Errorf("%s: %s: %s", origin, id, fault)
	}
	return errors.Join(errs...)
}

func (s *Set) addList(input, origin string, list map[string]any) error {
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
		errs = append(errs, s.add(input, element(origin+": items", i), item))
	}
	return errors.Join(errs...)
}

// kindBySpec gives away a config or a pool whose kind is misspelt.
func kindBySpec(fields map[string]any) string {
	switch spec, _ := fields["spec"].(map[string]any); {
	case spec["config"] != nil, spec["kernelArguments"] != nil, spec["extensions"] != nil:
		return kindConfig
	case spec["machineConfigSelector"] != nil:
		return kindPool
	}
	return ""
}

// recognise returns the type that an object has or was surely meant to have: a
// config that was skipped for a slip would be taken off the host.
func recognise(apiVersion, kind string) (schema.GroupVersionKind, bool) {
	known := []schema.GroupVersionKind{
		mcfgv1.GroupVersion.WithKind(kindConfig),
		mcfgv1.GroupVersion.WithKind(kindPool),
		mcfgv1.GroupVersion.WithKind(kindControllerConfig),
		mcfgv1.GroupVersion.WithKind(generate.KindKubelet),
		mcfgv1.GroupVersion.WithKind(generate.KindRuntime),
		operatorv1.GroupVersion.WithKind(kindConfiguration),
		v1alpha1.GroupVersion.WithKind(kindRolloutPolicy),
		corev1.SchemeGroupVersion.WithKind(kindSecret),
	}
	i := slices.IndexFunc(known, func(gvk schema.GroupVersionKind) bool {
		return strings.EqualFold(gvk.Kind, strings.TrimSpace(kind))
	})
	if i < 0 {
		return schema.GroupVersionKind{}, false
	}
	// Other projects have kinds called ControllerConfig and Secret too.
	foreign := strings.Contains(apiVersion, "/") && !strings.Contains(apiVersion, "openshift") && !strings.Contains(apiVersion, "machinist")
	return known[i], !foreign || strings.HasPrefix(known[i].Kind, kindConfig)
}

func (s *Set) addObject(o *object, fields map[string]any, found *findings) {
	dropServerFields(fields)
	switch o.kind {
	case kindConfig:
		s.Configs = append(s.Configs, *read(o, fields, found, validate.MachineConfig))
	case kindPool:
		s.Pools = append(s.Pools, *read(o, fields, found, validate.Pool))
	case kindControllerConfig:
		s.ControllerConfig = read(o, fields, found, validate.ControllerConfig)
	case generate.KindKubelet:
		s.kubelets = append(s.kubelets, *read(o, fields, found, validate.KubeletConfig))
	case generate.KindRuntime:
		s.runtimes = append(s.runtimes, *read(o, fields, found, validate.ContainerRuntimeConfig))
	case kindConfiguration:
		s.Configuration = read(o, fields, found, validate.MachineConfiguration)
	case kindRolloutPolicy:
		read(o, fields, found, validate.RolloutPolicy)
	case kindSecret:
		s.pullSecrets = append(s.pullSecrets, *read(o, fields, found, func(*corev1.Secret) validate.Report { return validate.Report{} }))
	}
	// With no valid name, an object cannot be told to be another pool's affair.
	if !slices.ContainsFunc(*found, func(f ignition.Fault) bool { return f.Path == "metadata.name" }) {
		*found = append(*found, render.CheckMetadata(&metav1.ObjectMeta{Name: o.name})...)
	}
	o.reported, s.objects = *found, append(s.objects, o)
	if o.name == "" {
		return
	}

	key := o.identity
	if o.kind == kindSecret {
		key.name = text(fields, "metadata", "namespace") + "/" + o.name
	}
	// Separate files may be alternatives. Within one, the first would be lost.
	if first := s.byName[key]; first != nil && first.input == o.input {
		found.addf("metadata.name", "is a duplicate: %s has that name too; rename one", first.origin)
	} else {
		o.replaces = first
	}
	if s.byName == nil {
		s.byName = map[identity]*object{}
	}
	s.byName[key] = o
}

// read decodes an object, and notes how it is to be judged.
func read[T any](o *object, fields map[string]any, found *findings, judge func(*T) validate.Report) *T {
	value := new(decode[T](fields, found))
	o.report = func() validate.Report { return judge(value) }
	return value
}

// dropServerFields lets a dump come from any version of any server and operator.
func dropServerFields(fields map[string]any) {
	delete(fields, "status")
	metadata, _ := fields["metadata"].(map[string]any)
	for _, key := range []string{"creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid", "clusterName", "initializers"} {
		delete(metadata, key)
	}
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
