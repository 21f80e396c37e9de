package soak_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/soak/observer"
)

// accidentMoves are users' slips. Each is put right a moment later.
func (w *world) accidentMoves() []move {
	return []move{
		{"accident: pool deleted and created again", func(ctx context.Context, random *rand.Rand) error {
			return w.replace(ctx, fixture.Pool(pick(random, poolNames()...)))
		}},
		{"accident: cluster settings deleted and created again", func(ctx context.Context, random *rand.Rand) error {
			return w.replace(ctx, pick[client.Object](random,
				&mcfgv1.ControllerConfig{ObjectMeta: metav1.ObjectMeta{Name: mcfgv1.ControllerConfigName}},
				&operatorv1.MachineConfiguration{ObjectMeta: metav1.ObjectMeta{Name: operatorv1.MachineConfigurationName}}))
		}},
		{"accident: nodeSelector mistyped", func(ctx context.Context, random *rand.Rand) error {
			err := w.selectRole(ctx, "bleu")
			sleep(ctx, time.Duration(1+random.IntN(8))*time.Second)
			return errors.Join(err, insist(ctx, func() error { return w.selectRole(ctx, observer.CustomPool) }))
		}},
		{"accident: target set by hand", w.setTargetByHand},
		{"node marked for removal, and kept", w.onNode(w.markForRemoval)},
	}
}

// replace deletes an object, and creates it from a backup a moment later.
func (w *world) replace(ctx context.Context, object client.Object) error {
	if err := w.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
		return err
	}
	// With this, the backup has a pause or its end that lands just before the deletion.
	version := object.GetResourceVersion()
	err := w.Delete(ctx, object, client.Preconditions{ResourceVersion: &version})
	sleep(ctx, 3*time.Second)
	return errors.Join(err, insist(ctx, func() error {
		object.SetResourceVersion("")
		return client.IgnoreAlreadyExists(w.Create(ctx, object))
	}))
}

func (w *world) selectRole(ctx context.Context, role string) error {
	selector := map[string]*string{observer.CustomLabel: nil, fixture.RoleLabel("bleu"): nil}
	selector[fixture.RoleLabel(role)] = new("")
	labels, err := json.Marshal(selector)
	if err != nil {
		return err
	}
	return w.patchPool(ctx, observer.CustomPool, fmt.Sprintf(`{"spec":{"nodeSelector":{"matchLabels":%s}}}`, labels))
}

func (w *world) setTargetByHand(ctx context.Context, random *rand.Rand) error {
	var configs mcfgv1.MachineConfigList
	if err := w.List(ctx, &configs); err != nil {
		return err
	}
	pool := pick(random, poolNames()...)
	rendered := slices.DeleteFunc(configs.Items, func(c mcfgv1.MachineConfig) bool { return observer.PoolOf(c.Name) != pool })
	if len(rendered) == 0 {
		return errNotNow
	}
	return w.patchPool(ctx, pool, fmt.Sprintf(`{"spec":{"configuration":{"name":%q}}}`, pick(random, rendered...).Name))
}

func (w *world) markForRemoval(ctx context.Context, random *rand.Rand, name string) error {
	taint := corev1.Taint{Key: observer.RemovalTaint, Effect: corev1.TaintEffectNoSchedule}
	defer w.later(random, func() error {
		return client.IgnoreNotFound(w.editNode(ctx, name, func(node *corev1.Node) bool {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
			return true
		}))
	})
	return w.editNode(ctx, name, func(node *corev1.Node) bool {
		node.Spec.Taints = append(node.Spec.Taints, taint)
		return true
	})
}

// followNotices does what the pools' notices ask of a user whose configs are all there and sound.
func (w *world) followNotices(ctx context.Context) error {
	var pools mcfgv1.MachineConfigPoolList
	if err := w.List(ctx, &pools); err != nil {
		return err
	}
	var errs []error
	annotate := func(pool, key, value string) {
		errs = append(errs, w.patchPool(ctx, pool, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, value)))
	}
	for _, pool := range pools.Items {
		// A node that vanishes in its trial halts its pool.
		if halt := pool.Status.Canary.HaltOf(pool.Spec.Configuration.Name); halt != nil {
			annotate(pool.Name, machinistv1.RetryAnnotation, halt.ID)
		}
		// A config that is deleted around the same time as its pool may pass for not yet restored.
		waiting := pool.Status.Conditions.Get(mcfgv1.PoolRenderWaiting)
		awaits := pool.Status.Notice(mcfgv1.NoticeAwaitingConfigs) != nil || (waiting != nil && waiting.Reason == mcfgv1.RenderAwaitsConfigs)
		if awaits && slices.ContainsFunc(pools.Items, func(p mcfgv1.MachineConfigPool) bool { return p.Name == observer.CustomPool }) {
			annotate(pool.Name, machinistv1.AllowRemovalAnnotation, "true")
		}
	}
	return errors.Join(errs...)
}
