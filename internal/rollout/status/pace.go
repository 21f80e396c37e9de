package status

import (
	"math"
	"slices"
	"time"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// A pool's pace is how long its nodes have taken to update. Estimates are made from it.

// kept is how many measurements of each kind a pool's status has.
const kept = 9

// What an update is taken to last in a pool that has timed none of its kind.
const (
	AssumedInPlace = 30 * time.Second
	AssumedDrained = 5 * time.Minute
)

// RecordPace returns p with one more measurement.
func RecordDuration(p mcfgv1.Pace, drained bool, took time.Duration) mcfgv1.Pace {
	samples := &p.InPlaceSeconds
	if drained {
		samples = &p.DrainedSeconds
	}
	seconds := int32(min(max(took/time.Second, 0), math.MaxInt32))
	*samples = append([]int32{seconds}, (*samples)[:min(len(*samples), kept-1)]...)
	return p
}

// TypicalDuration returns how long one node takes, and whether that is measured or assumed.
func TypicalDuration(p mcfgv1.Pace, drained bool) (took time.Duration, measured bool) {
	samples, assumed := p.InPlaceSeconds, AssumedInPlace
	if drained {
		samples, assumed = p.DrainedSeconds, AssumedDrained
	}
	if len(samples) == 0 {
		return assumed, false
	}
	return time.Duration(slices.Sorted(slices.Values(samples))[len(samples)/2]) * time.Second, true
}

// Job is one node's update.
type Job struct {
	Drained bool
	// Elapsed is how long it has been under way.
	Elapsed time.Duration
}

// Work is what a pool has left to do.
type Work struct {
	// Jobs are in the order of their turns: those under way first.
	Jobs []Job
	// Limit is how many may run at once.
	Limit int
	// Canaries is how many of the jobs have to end before the others start, and
	// Soak how much time then has to pass. Both are zero for a proved target.
	Canaries int
	Soak     time.Duration
}

// Waves returns how many nodes start together, time after time, if all take equally long.
func (r Work) Waves() []int {
	var waves []int
	for _, stage := range r.stages() {
		for wave := range slices.Chunk(stage, max(r.Limit, 1)) {
			waves = append(waves, len(wave))
		}
	}
	return waves
}

// Remaining returns how long the rollout takes if nothing holds it up, and whether
// that rests on measurements alone.
func (r Work) Remaining(p mcfgv1.Pace) (total time.Duration, measured bool) {
	measured = true
	stages := r.stages()
	for _, stage := range stages {
		// A slot that comes free is taken at once, by the next job.
		slots := make([]time.Duration, max(min(r.Limit, len(stage)), 1))
		for _, job := range stage {
			took, known := TypicalDuration(p, job.Drained)
			measured = measured && known
			slots[slices.Index(slots, slices.Min(slots))] += max(took-job.Elapsed, 0)
		}
		total += slices.Max(slots)
	}
	if len(stages[1]) > 0 {
		total += r.Soak
	}
	return total, measured
}

// stages returns the canaries' jobs, and the others.
func (r Work) stages() [2][]Job {
	canaries := min(r.Canaries, len(r.Jobs))
	return [2][]Job{r.Jobs[:canaries], r.Jobs[canaries:]}
}

func usesDrain(n protocol.Node) bool { return n.Drain.IsDrain() || n.MarkedByDrain() }
