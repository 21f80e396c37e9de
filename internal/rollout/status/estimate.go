package status

import (
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

const (
	// maxSamples is how many durations of each kind of update a pool's status.pace keeps.
	maxSamples = 9
	// These are assumed until a pool has timed an update of that kind.
	assumedInPlace = 30 * time.Second
	assumedDrained = 5 * time.Minute
)

// RecordDuration returns a pool's status.pace with the duration of one more update.
func RecordDuration(p mcfgv1.Pace, drained bool, took time.Duration) mcfgv1.Pace {
	samples := &p.InPlaceSeconds
	if drained {
		samples = &p.DrainedSeconds
	}
	seconds := int32(min(max(took/time.Second, 0), math.MaxInt32))
	*samples = append([]int32{seconds}, (*samples)[:min(len(*samples), maxSamples-1)]...)
	return p
}

// TypicalDuration returns the median duration of one node's update, and whether it is measured or assumed.
func TypicalDuration(p mcfgv1.Pace, drained bool) (took time.Duration, measured bool) {
	samples, assumed := p.InPlaceSeconds, assumedInPlace
	if drained {
		samples, assumed = p.DrainedSeconds, assumedDrained
	}
	if len(samples) == 0 {
		return assumed, false
	}
	return time.Duration(slices.Sorted(slices.Values(samples))[len(samples)/2]) * time.Second, true
}

// EstimateRollout gives schedule.Waves the durations that a pool has recorded. needsDrain
// predicts the kind of a node's update. measured is false if any duration had to be assumed.
func EstimateRollout(
	pool schedule.Pool, stored mcfgv1.MachineConfigPoolStatus, now metav1.Time, needsDrain func(protocol.Node) bool,
) (_ schedule.Estimate, measured bool) {
	measured = true
	estimate := schedule.Waves(pool, now, func(n schedule.Node) time.Duration {
		drained, elapsed := needsDrain(n.Node), time.Duration(0)
		if slot := stored.SlotOf(n.Name, n.UID); slot != nil && n.Desired == pool.Target {
			// The daemon has seen the host, so it knows better than the prediction.
			drained = usesDrain(n.Node) || (drained && !n.Begun())
			// A blocked drain has all of its work still ahead.
			if n.DrainBlocked == "" {
				elapsed = max(now.Sub(slot.Since.Time), 0)
			}
		}
		took, known := TypicalDuration(stored.Pace, drained)
		measured = measured && known
		return took - elapsed
	})
	return estimate, measured
}

func usesDrain(n protocol.Node) bool { return n.Drain.IsDrain() || n.MarkedByDrain() }
