package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/config/generate"
)

// list is one kind of Objects, whatever its type.
type list struct {
	kind, short string
	has         func(name string) bool
	remove      func(name string)
}

func listOf[T any, P Named[T]](kind, short string, objects *[]T) list {
	return list{
		kind: kind, short: short,
		has:    func(name string) bool { return Find[T, P](*objects, name) != nil },
		remove: func(name string) { *objects = without[T, P](*objects, name) },
	}
}

func (o *Objects) lists() []list {
	return []list{
		listOf(kindConfig, "mc", &o.Configs),
		listOf(kindPool, "mcp", &o.Pools),
		listOf(generate.KindKubelet, "", &o.Kubelets),
		listOf(generate.KindRuntime, "ctrcfg", &o.Runtimes),
		listOf(kindControllerConfig, "", &o.ControllerConfigs),
		listOf(kindConfiguration, "", &o.Configurations),
		listOf(kindRolloutPolicy, "", &o.RolloutPolicies),
	}
}

// isCalled takes a kind as kubectl does: in any case, plural or short, with or without its group.
func (l list) isCalled(word string) bool {
	word, _, _ = strings.Cut(strings.ToLower(word), ".")
	kind := strings.ToLower(l.kind)
	return word != "" && slices.Contains([]string{kind, kind + "s", strings.TrimSuffix(kind, "y") + "ies", l.short}, word)
}

// delete takes out of o the live object that NAME or KIND/NAME stands for.
func (s *Set) delete(o *Objects, live Objects, reference string) error {
	id, err := live.resolve(reference)
	switch {
	case err != nil:
		return err
	case s.byName[id] != nil:
		return fmt.Errorf("it is among the inputs too, at %s", s.byName[id].origin)
	case id.kind == kindConfig && isManagers(Find(live.Configs, id.name)):
		return errors.New("the manager would make it again; delete or edit what it is made from")
	}
	for _, l := range o.lists() {
		if l.kind == id.kind {
			l.remove(id.name)
		}
	}
	return nil
}

func (o *Objects) resolve(reference string) (identity, error) {
	lists := o.lists()
	kindsOf := func(lists []list) (kinds []string) {
		for _, l := range lists {
			kinds = append(kinds, l.kind)
		}
		return kinds
	}
	name, sought := reference, "object"
	if kind, rest, hasKind := strings.Cut(reference, "/"); hasKind {
		i := slices.IndexFunc(lists, func(l list) bool { return l.isCalled(kind) })
		if i < 0 {
			return identity{}, fmt.Errorf("the kind %q is not one of %s", kind, strings.Join(kindsOf(lists), ", "))
		}
		name, sought, lists = rest, lists[i].kind, lists[i:i+1]
	}
	switch kinds := kindsOf(slices.DeleteFunc(lists, func(l list) bool { return !l.has(name) })); len(kinds) {
	case 0:
		return identity{}, fmt.Errorf("the cluster has no %s named %q", sought, name)
	case 1:
		return identity{kinds[0], name}, nil
	default:
		return identity{}, fmt.Errorf("that is the name of a %s; say which, as in %s/%s", strings.Join(kinds, " and a "), kinds[0], name)
	}
}
