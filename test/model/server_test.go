package model_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// snapshot is the objects of one kind at one moment. Neither it nor they ever change.
type snapshot map[string]client.Object

func (s snapshot) names() []string { return slices.Sorted(maps.Keys(s)) }

// server models what slots rely on: resourceVersions and UIDs. It keeps every
// state that a kind has had, for caches to lag behind in.
type server struct {
	version int
	history map[string][]snapshot
}

func kindOf(object runtime.Object) string {
	return strings.TrimSuffix(reflect.TypeOf(object).Elem().Name(), "List")
}

func (s *server) now(kind string) snapshot {
	if states := s.history[kind]; len(states) > 0 {
		return states[len(states)-1]
	}
	return nil
}

// put stores an object as it is, or removes the one of that name.
func (s *server) put(kind, name string, object client.Object) {
	s.version++
	next := snapshot{}
	maps.Copy(next, s.now(kind))
	if delete(next, name); object != nil {
		object.SetResourceVersion(strconv.Itoa(s.version))
		next[name] = clone(object)
	}
	s.history[kind] = append(s.history[kind], next)
}

func (s *server) create(object client.Object) error {
	kind, name := kindOf(object), object.GetName()
	if s.now(kind)[name] != nil {
		return apierrors.NewAlreadyExists(schema.GroupResource{Resource: kind}, name)
	}
	object.SetUID(types.UID(fmt.Sprint("uid-", s.version)))
	object.SetCreationTimestamp(metav1.Now())
	object.SetGeneration(1)
	s.put(kind, name, object)
	return nil
}

// find returns the stored object, if it meets the preconditions that are not empty.
func (s *server) find(like client.Object, uid types.UID, version string) (client.Object, error) {
	resource := schema.GroupResource{Resource: kindOf(like)}
	switch old := s.now(resource.Resource)[like.GetName()]; {
	case old == nil:
		return nil, apierrors.NewNotFound(resource, like.GetName())
	case uid != "" && uid != old.GetUID(), version != "" && version != old.GetResourceVersion():
		return nil, apierrors.NewConflict(resource, like.GetName(), errors.New("the object has been modified"))
	default:
		return old, nil
	}
}

func (s *server) update(object client.Object) error {
	old, err := s.find(object, object.GetUID(), object.GetResourceVersion())
	if err != nil {
		return err
	}
	if object.SetResourceVersion(old.GetResourceVersion()); !equality.Semantic.DeepEqual(old, object) {
		s.put(kindOf(object), object.GetName(), object)
	}
	return nil
}

// patch applies a JSON merge patch, and leaves the result in object.
func (s *server) patch(object client.Object, patch []byte) error {
	old, err := s.find(object, "", "")
	if err != nil {
		return err
	}
	next := reflect.New(reflect.TypeOf(old).Elem()).Interface().(client.Object)
	must(json.Unmarshal(get(jsonpatch.MergePatch(get(json.Marshal(old)), patch)), next))
	if err := s.update(next); err != nil {
		return err
	}
	assign(object, next)
	return nil
}

func (s *server) delete(object client.Object, uid types.UID, version string) error {
	_, err := s.find(object, uid, version)
	if err == nil {
		s.put(kindOf(object), object.GetName(), nil)
	}
	return err
}

// stored returns the objects of a kind as they are now, by name. They are not to be changed.
func stored[T client.Object](s *server) (objects []T) {
	var zero T
	now := s.now(kindOf(zero))
	for _, name := range now.names() {
		objects = append(objects, now[name].(T))
	}
	return objects
}

// edit changes an object at once, as someone who tries until there is no conflict.
func edit[T client.Object](s *server, object T, change func(T)) {
	next := clone(s.now(kindOf(object))[object.GetName()]).(T)
	change(next)
	must(s.update(next))
}

func clone(object client.Object) client.Object { return object.DeepCopyObject().(client.Object) }

func assign(to, from client.Object) { reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem()) }

// must is for errors in the model itself.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}
