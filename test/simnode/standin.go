package simnode

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/kube/requeue"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/test/fixture"
)

// Annotations with which a test steers the stand-in on one node.
const (
	// Silent makes it do nothing there, as if no daemon ran.
	Silent = "test.machinist.dev/silent"
	// Stall makes it stop once the node is drained, as if in a long reboot.
	Stall = "test.machinist.dev/stall"
	// Refuse makes it refuse the config that the annotation names.
	Refuse = "test.machinist.dev/refuse"
)

// Boots is the annotation in which the stand-in counts a node's reboots. Every
// config that it drains for costs one, which a requested reboot shares.
const Boots = "test.machinist.dev/boots"

// StandIn plays the daemon on every node. It has no host and, unless Trials
// is set, knows only upstream's six annotations and those for holds and reboots.
type StandIn struct {
	// Work is how long a node stays drained. Zero answers at once.
	Work time.Duration
	// AlwaysDrain asks for a drain even where a new node moves to an empty config.
	AlwaysDrain bool
	// Trials has it report phases, outcomes and rollbacks as the daemon does.
	Trials bool

	client client.Client
}

// Run answers until ctx ends.
func (s StandIn) Run(ctx context.Context, config *rest.Config) error {
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme: fixture.Scheme(), Logger: logr.New(logf.NullLogSink{}), Metrics: metricsserver.Options{BindAddress: "0"},
		Cache:  cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Client: client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&mcfgv1.MachineConfig{}}}},
	})
	if err != nil {
		return err
	}
	s.client = mgr.GetClient()
	err = ctrl.NewControllerManagedBy(mgr).For(&corev1.Node{}).WithOptions(requeue.API().Options(16)).Complete(requeue.Quietly(s))
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// Reconcile takes one node a step further.
func (s StandIn) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	node := &corev1.Node{}
	if err := s.client.Get(ctx, req.NamespacedName, node); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	before := node.DeepCopy()
	node.Annotations = map[string]string{}
	maps.Copy(node.Annotations, before.Annotations)
	matches, err := s.matches(ctx, node.Annotations)
	if err != nil || node.Annotations[Silent] != "" {
		return ctrl.Result{}, err
	}
	if s.Trials {
		stepTrial(node, matches)
	} else {
		s.step(node, matches)
	}
	if maps.Equal(node.Annotations, before.Annotations) {
		return ctrl.Result{}, nil
	}
	err = s.client.Patch(ctx, node, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	return ctrl.Result{}, client.IgnoreNotFound(err)
}

func (s StandIn) step(node *corev1.Node, matches bool) {
	n, notes := protocol.Of(node), node.Annotations
	desired, current := notes[mcfgv1.DesiredConfigAnnotation], notes[mcfgv1.CurrentConfigAnnotation]
	request, answer := notes[mcfgv1.DesiredDrainAnnotation], notes[mcfgv1.LastAppliedDrainAnnotation]
	state := mcfgv1.NodeState(notes[mcfgv1.StateAnnotation])
	say := func(state mcfgv1.NodeState, key, value string) {
		notes[mcfgv1.StateAnnotation], notes[mcfgv1.ReasonAnnotation], notes[key] = string(state), "", value
	}
	draining := strings.HasPrefix(request, "drain-")

	switch {
	case state == "":
		notes[mcfgv1.StateAnnotation] = string(mcfgv1.NodeDone)
	case n.HeldBy != "":
	case n.RebootDue():
		s.stepReboot(node)
	case desired != "" && notes[Refuse] == desired:
		say(mcfgv1.NodeUnreconcilable, mcfgv1.ReasonAnnotation, "the stand-in was told to refuse this config")
	case stalled(notes):
	case draining && (desired == current || request == answer):
		time.Sleep(s.Work)
		if desired != current {
			boot(notes)
		}
		say(mcfgv1.NodeWorking, mcfgv1.DesiredDrainAnnotation, "uncordon-"+desired)
	case !draining && request != answer:
	case state == mcfgv1.NodeDone && slices.Contains([]string{"", current}, desired):
	case desired == current || matches || (state == mcfgv1.NodeWorking && request == "uncordon-"+desired):
		say(mcfgv1.NodeDone, mcfgv1.CurrentConfigAnnotation, desired)
	default:
		say(mcfgv1.NodeWorking, mcfgv1.DesiredDrainAnnotation, "drain-"+desired)
	}
}

// stepReboot takes a node through a requested reboot, into its desired config unless it refuses that.
func (s StandIn) stepReboot(node *corev1.Node) {
	notes := node.Annotations
	config := notes[mcfgv1.DesiredConfigAnnotation]
	drain := "drain-" + config
	notes[mcfgv1.StateAnnotation] = string(mcfgv1.NodeWorking)
	switch {
	case notes[mcfgv1.DesiredDrainAnnotation] != drain:
		notes[mcfgv1.DesiredDrainAnnotation] = drain
	case notes[mcfgv1.LastAppliedDrainAnnotation] == drain && notes[Stall] == "":
		time.Sleep(s.Work)
		boot(notes)
		if notes[Refuse] == config {
			config = notes[mcfgv1.CurrentConfigAnnotation]
		}
		protocol.EditReport(node, func(r *protocol.Report) {
			r.Rebooted, r.Drain = protocol.OrderOf(node).Reboot, protocol.Uncordon(config)
		})
	}
}

// stalled reports whether the node is drained, and has been told to go no further.
func stalled(notes map[string]string) bool {
	request := notes[mcfgv1.DesiredDrainAnnotation]
	return strings.HasPrefix(request, "drain-") && request == notes[mcfgv1.LastAppliedDrainAnnotation] && notes[Stall] != ""
}

func boot(notes map[string]string) {
	boots, _ := strconv.Atoi(notes[Boots])
	notes[Boots] = strconv.Itoa(boots + 1)
}

// matches reports whether a new node is sent to an empty config, and so has nothing to do.
func (s StandIn) matches(ctx context.Context, notes map[string]string) (bool, error) {
	desired := notes[mcfgv1.DesiredConfigAnnotation]
	if s.AlwaysDrain || desired == "" || notes[mcfgv1.CurrentConfigAnnotation] != "" {
		return false, nil
	}
	config := &mcfgv1.MachineConfig{}
	if err := s.client.Get(ctx, client.ObjectKey{Name: desired}, config); err != nil {
		return false, err
	}
	return render.IsEmpty(config.Spec), nil
}
