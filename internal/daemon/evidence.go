package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/host/health"
	"github.com/machinist-dev/machinist/internal/host/systemd"
	"github.com/machinist-dev/machinist/internal/update"
	"github.com/machinist-dev/machinist/internal/update/guard"
)

// commandTime is how long a health check's command may run.
const commandTime = 20 * time.Second

// A Role in kube-node-lease would be enough, but a kustomize overlay that sets the
// namespace would move it, and no trial could then be confirmed.
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get

// vigil is what the daemon has seen of a trial since it came into force. It is the
// one thing kept in memory between passes: losing it only makes the wait longer.
type vigil struct {
	serial uint64
	began  time.Time
	// pulse is the kubelet's last sign of life. Only its changes are counted, so no
	// two clocks are ever compared.
	pulse    string
	renewals int
}

// weigh judges the trial that is in force.
func (u *pass) weigh(ctx context.Context) (health.Verdict, error) {
	trial := u.host.Trial
	terms := trial.Settings
	if terms == nil {
		terms = &update.RollbackSettings{Baseline: health.Baseline{BootID: u.host.BootID}}
	}
	now, err := u.kubeletEvidence(ctx)
	if err != nil {
		return health.Verdict{}, err
	}
	lacking := health.Alive(terms.Baseline, now)
	if !u.revocable() {
		return health.Verdict{Reason: lacking}, nil
	}

	now.Late = max(guard.Elapsed(u.machine, terms), time.Since(u.vigil.began)) > terms.Timeout/2
	if now.Units, err = systemd.Show(ctx, u.machine, trial.Units...); err != nil {
		return health.Verdict{}, failuref("looking at the config's units: %w", err)
	}
	if lacking == "" && len(terms.Baseline.Pods) > 0 {
		if now.Pods, err = u.pods(ctx); err != nil {
			return health.Verdict{}, err
		}
		now.Retired = u.retired(terms.Baseline.Pods)
	}
	if verdict := health.Judge(terms.Baseline, now); verdict.Reason != "" {
		return verdict, nil
	}
	return u.runChecks(ctx)
}

func (u *pass) kubeletEvidence(ctx context.Context) (health.Evidence, error) {
	lease := &coordinationv1.Lease{}
	err := u.reader.Get(ctx, client.ObjectKey{Namespace: corev1.NamespaceNodeLease, Name: u.report.Name}, lease)
	if client.IgnoreNotFound(err) != nil {
		return health.Evidence{}, fmt.Errorf("reading the node's Lease: %w", err)
	}
	pulse := fmt.Sprint(lease.Spec.RenewTime, health.Heartbeat(u.report.object))
	if u.vigil.pulse != "" && pulse != u.vigil.pulse {
		u.vigil.renewals++
	}
	u.vigil.pulse = pulse

	now := health.Evidence{BootID: u.host.BootID, Node: u.report.object, HasLease: err == nil, Renewals: u.vigil.renewals}
	if now.Services, err = systemd.Show(ctx, u.machine, health.NodeServices()...); err != nil {
		return now, failuref("looking at the kubelet and the runtime: %w", err)
	}
	return now, nil
}

func (u *pass) retired(pods []health.Pod) []string {
	var manifests []string
	for _, pod := range pods {
		if pod.Manifest == "" {
			continue
		}
		if contents, err := u.machine.ReadFile(pod.Manifest); errors.Is(err, fs.ErrNotExist) || pod.ReplacedBy(contents) {
			manifests = append(manifests, pod.Manifest)
		}
	}
	return manifests
}

// runChecks reads the checks afresh, so that a mistaken one can be mended in mid-trial.
func (u *pass) runChecks(ctx context.Context) (health.Verdict, error) {
	policy, err := u.rolloutPolicy(ctx, u.host.Trial.Target)
	if err != nil {
		return health.Verdict{}, err
	}
	for i, check := range policy.HealthChecks {
		if err := u.runCheck(ctx, check); err != nil {
			return health.Verdict{Reason: health.CheckFails(i, check, err)}, ctx.Err()
		}
	}
	return health.Verdict{}, nil
}

func (u *pass) runCheck(ctx context.Context, check machinistv1.HealthCheck) error {
	switch {
	case check.NodeCondition != nil:
		return health.CheckCondition(u.report.object, *check.NodeCondition)
	case check.Unit != "":
		unit, err := systemd.ShowOne(ctx, u.machine, check.Unit)
		// Otherwise the check that came with a unit would keep it from being deleted.
		removed := unit.Gone() && slices.Contains(u.host.Trial.Units, check.Unit)
		if err == nil && !unit.Running() && !removed {
			return errors.New(unit.String())
		}
		return err
	case len(check.Command) > 0:
		bounded, cancel := context.WithTimeout(ctx, commandTime)
		defer cancel()
		_, err := u.machine.Run(bounded, check.Command[0], check.Command[1:]...)
		if err != nil && bounded.Err() != nil {
			return fmt.Errorf("%s did not end within %v", check.Command[0], commandTime)
		}
		return err
	default:
		return errors.New("it is of a kind that this version of Machinist does not know")
	}
}
