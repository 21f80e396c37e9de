package soak_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/simnode"
	"github.com/machinist-dev/machinist/test/soak/observer"
)

const configPrefix = "soak-"

var errNotNow = errors.New("the move does not fit the moment")

func poolNames() []string { return []string{mcfgv1.WorkerPool, observer.CustomPool} }

// workloadMoves are a scheduler's and the bystanders' kubelets'.
func (w *world) workloadMoves() []move {
	return []move{
		{"", func(ctx context.Context, random *rand.Rand) error {
			node := &corev1.Node{}
			if err := w.Get(ctx, client.ObjectKey{Name: pick(random, w.living()...).Name}, node); err != nil || node.Spec.Unschedulable {
				return err
			}
			return w.Create(ctx, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprint(node.Name, "-pod-", random.IntN(3))},
				Spec:       corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Name: "c", Image: "app"}}},
			})
		}},
		{"", func(ctx context.Context, random *rand.Rand) error {
			return simnode.PostStatus(ctx, w.Client, fmt.Sprint("bystander-", random.IntN(bystanders)), corev1.ConditionTrue, "")
		}},
	}
}

// stopPods is the kubelets' part in an eviction. It takes a moment, so that the observer
// can tell a drain that waits for its pods from one that does not.
func (w *world) stopPods() error {
	for ; w.ctx.Err() == nil; sleep(w.ctx, time.Second) {
		// What fails here is tried again in the next round.
		var pods corev1.PodList
		_ = w.List(w.ctx, &pods)
		for _, pod := range pods.Items {
			if pod.DeletionTimestamp != nil {
				_ = w.Delete(w.ctx, &pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
			}
		}
	}
	return nil
}

func (w *world) userMoves() []move {
	return []move{
		{"config changed, with a reboot", w.changeConfig(observer.Dear)},
		{"config changed, in place", w.changeConfig(observer.Cheap)},
		{"config reverted", func(ctx context.Context, random *rand.Rand) error {
			return w.Delete(ctx, config(pick(random, poolNames()...), pick(random, observer.Dear, observer.Cheap), ""))
		}},
		{"maintenance: Drain", w.onNode(w.request(machinistv1.MaintenanceDrain))},
		{"maintenance: Reboot", w.onNode(w.request(machinistv1.MaintenanceReboot))},
		{"pool paused", func(ctx context.Context, random *rand.Rand) error {
			pool := pick(random, poolNames()...)
			// A pause that is slow to land must not be overtaken by its end.
			defer w.later(random, func() error { return w.patchPool(ctx, pool, `{"spec":{"paused":false}}`) })
			return w.patchPool(ctx, pool, `{"spec":{"paused":true}}`)
		}},
		{"node cordoned by an administrator", w.onNode(w.cordon)},
		// Updates keep off a cordoned node, so by chance alone a drain would seldom end on one.
		{"node cordoned by an administrator, then drained", w.onNode(w.cordon, w.request(machinistv1.MaintenanceDrain))},
		{"", func(ctx context.Context, _ *rand.Rand) error { return w.followNotices(ctx) }},
		// Lulls let some rollouts finish.
		{"", func(ctx context.Context, random *rand.Rand) error {
			sleep(ctx, time.Duration(random.IntN(15))*time.Second)
			return nil
		}},
	}
}

type nodeStep func(ctx context.Context, random *rand.Rand, node string) error

// onNode picks a node, and takes steps on it until one fails.
func (w *world) onNode(steps ...nodeStep) func(context.Context, *rand.Rand) error {
	return func(ctx context.Context, random *rand.Rand) error {
		node := pick(random, w.living()...).Name
		for _, step := range steps {
			if err := step(ctx, random, node); err != nil {
				return err
			}
		}
		return nil
	}
}

// later insists on something in a few seconds.
func (w *world) later(random *rand.Rand, do func() error) {
	delay := time.Duration(1+random.IntN(10)) * time.Second
	w.errands.Go(func() {
		sleep(w.ctx, delay)
		_ = insist(w.ctx, do) // It fails only when the world ends.
	})
}

func config(pool, dir, contents string) *mcfgv1.MachineConfig {
	name := configPrefix + pool + strings.NewReplacer("/", "-").Replace(strings.TrimSuffix(dir, "/"))
	return fixture.MachineConfig(name, pool, fixture.File(dir+name, contents))
}

// changeConfig has few versions to choose from, so that old ones come back.
func (w *world) changeConfig(dir string) func(context.Context, *rand.Rand) error {
	return func(ctx context.Context, random *rand.Rand) error {
		wanted := config(pick(random, poolNames()...), dir, fmt.Sprint("version ", random.IntN(4)))
		stored := wanted.DeepCopy()
		result, err := controllerutil.CreateOrUpdate(ctx, w.Client, stored, func() error { stored.Spec = wanted.Spec; return nil })
		if result == controllerutil.OperationResultNone {
			return errNotNow
		}
		return err
	}
}

// request asks for a node, and withdraws the request at whatever phase it has come to.
func (w *world) request(action machinistv1.MaintenanceAction) nodeStep {
	return func(ctx context.Context, random *rand.Rand, node string) error {
		request := &machinistv1.NodeMaintenance{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("request-", random.Uint32())},
			Spec:       machinistv1.NodeMaintenanceSpec{NodeName: node, Action: action, HoldPool: random.IntN(6) == 0},
		}
		err := w.Create(ctx, request.DeepCopy())
		w.later(random, func() error { return client.IgnoreNotFound(w.Delete(ctx, request)) })
		return err
	}
}

// cordon is lifted only while no finished drain relies on it.
func (w *world) cordon(ctx context.Context, random *rand.Rand, name string) error {
	err := w.editNode(ctx, name, func(node *corev1.Node) bool {
		fresh := !node.Spec.Unschedulable
		node.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, observer.ForeignCordon, "true")
		return fresh
	})
	w.later(random, func() error {
		return client.IgnoreNotFound(w.editNode(ctx, name, func(node *corev1.Node) bool {
			notes := node.Annotations
			if notes[observer.ForeignCordon] == "" {
				return true
			}
			delete(notes, observer.ForeignCordon)
			node.Spec.Unschedulable = false
			return !strings.HasPrefix(notes[mcfgv1.LastAppliedDrainAnnotation], "drain-") &&
				protocol.DrainStatusOf(node).MaintenanceDrained == ""
		}))
	})
	return err
}

// editNode stores an edit, unless that returns false.
func (w *world) editNode(ctx context.Context, name string, edit func(*corev1.Node) bool) error {
	node := &corev1.Node{}
	if err := w.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
		return err
	}
	if !edit(node) {
		return errNotNow
	}
	return w.Update(ctx, node)
}

func (w *world) patchPool(ctx context.Context, name, patch string) error {
	return w.Patch(ctx, fixture.Pool(name), client.RawPatch(types.MergePatchType, []byte(patch)))
}
