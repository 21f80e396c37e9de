package soak_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/soak/observer"
)

// line is a process's connection to the API server.
type line struct {
	link fixture.Link
	// failing and losing are how many of its next writes fail, and how many land but seem to fail.
	failing, losing atomic.Int32
}

func (l *line) connect(w *world) *fixture.Link {
	due := func(left *atomic.Int32) bool { return left.Load() > 0 && left.Add(-1) >= 0 }
	l.link.Intercept(func(r fixture.Request, send func() (*http.Response, error)) (*http.Response, error) {
		switch {
		case !r.IsWrite() || r.Resource == "leases":
		case due(&l.failing):
			w.count("fault: write failed")
			return fixture.Refuse(http.StatusInternalServerError)
		case due(&l.losing):
			w.count("fault: write landed but reported failure")
			return fixture.LoseAnswer(send)
		}
		return send()
	})
	return &l.link
}

// someLines returns the managers' lines, and one daemon's.
func (w *world) someLines(random *rand.Rand) []*line {
	return []*line{&w.replicas[0].line, &w.replicas[1].line, &pick(random, w.living()...).line}
}

// faultMoves are the small faults. Those that only lie in wait are counted when they strike.
func (w *world) faultMoves() []move {
	onLines := func(strike func(*line, *rand.Rand)) func(context.Context, *rand.Rand) error {
		return func(_ context.Context, random *rand.Rand) error {
			for _, l := range w.someLines(random) {
				strike(l, random)
			}
			return nil
		}
	}
	return []move{
		{"", onLines(func(l *line, random *rand.Rand) { l.failing.Store(1 + random.Int32N(3)) })},
		{"", onLines(func(l *line, random *rand.Rand) { l.losing.Store(1 + random.Int32N(3)) })},
		{"", func(_ context.Context, random *rand.Rand) error {
			pick(random, w.living()...).fuse.Store(1 + random.Int32N(10))
			return nil
		}},
		{"fault: watches cut", onLines(func(l *line, _ *rand.Rand) { l.link.CutWatches() })},
		{"fault: watches delayed", func(ctx context.Context, random *rand.Rand) error {
			resource := pick(random, "nodes", "nodes", "machineconfigpools", "machineconfigs", "nodemaintenances")
			for _, l := range w.someLines(random) {
				defer l.link.HoldWatch(resource)()
			}
			sleep(ctx, time.Duration(1+random.IntN(5))*time.Second)
			return nil
		}},
	}
}

func (w *world) controlPlaneMoves() []move {
	crash := func(do func(context.Context) error) func(context.Context, *rand.Rand) error {
		return func(ctx context.Context, _ *rand.Rand) error {
			Expect(do(ctx)).To(Succeed())
			return nil
		}
	}
	return []move{{"fault: API server killed", crash(w.plane.CrashAPIServer)}, {"fault: etcd killed", crash(w.plane.CrashEtcd)}}
}

func (w *world) managerMoves() []move {
	onLeader := func(strike func(context.Context, *incarnation) error) func(context.Context, *rand.Rand) error {
		return func(ctx context.Context, _ *rand.Rand) error {
			var leader *incarnation
			Eventually(func() (err error) { leader, _, err = w.leader(ctx); return err }).Should(Succeed())
			return strike(ctx, leader)
		}
	}
	return []move{
		{"fault: leader killed", onLeader(func(_ context.Context, leader *incarnation) error { return leader.Kill() })},
		{"fault: leader frozen past its lease", onLeader(func(ctx context.Context, leader *incarnation) error {
			err := leader.Signal(syscall.SIGSTOP)
			sleep(ctx, 22*time.Second)
			return errors.Join(err, leader.Signal(syscall.SIGCONT))
		})},
	}
}

// upheavalMoves change what the cluster is made of.
func (w *world) upheavalMoves() []move {
	return []move{
		{"fault: node vanished, and another joined", func(ctx context.Context, random *rand.Rand) error {
			m := pick(random, w.living()...)
			m.powerOff()
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.Name}}
			return errors.Join(insist(ctx, func() error { return client.IgnoreNotFound(w.Delete(ctx, node)) }), w.join(ctx, random.IntN(2) == 0, m.etcd))
		}},
		{"fault: node changed pools", func(ctx context.Context, random *rand.Rand) error {
			return w.editNode(ctx, pick(random, w.living()...).Name, func(node *corev1.Node) bool {
				if _, had := node.Labels[observer.CustomLabel]; had {
					delete(node.Labels, observer.CustomLabel)
				} else {
					node.Labels[observer.CustomLabel] = ""
				}
				return true
			})
		}},
		{"fault: rendered config deleted", func(ctx context.Context, random *rand.Rand) error {
			node := &corev1.Node{}
			if err := w.Get(ctx, client.ObjectKey{Name: pick(random, w.living()...).Name}, node); err != nil {
				return err
			}
			name := node.Annotations[pick(random, mcfgv1.CurrentConfigAnnotation, mcfgv1.DesiredConfigAnnotation)]
			return w.Delete(ctx, &mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: name}})
		}},
	}
}
