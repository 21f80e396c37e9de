package daemon

import (
	"slices"
	"strings"
	"time"
)

// repairLimit bounds how often a node is repaired. Drift that keeps coming back is
// another program's doing, and repairing it for ever would restart a service,
// or reboot the node, for ever.
//
// The times of past repairs are kept on the Node, where they outlast a reboot.
type repairLimit struct {
	// Annotation is the key under which they are kept.
	Annotation string
	Count      int
	Window     time.Duration
}

// repairLimitFor returns the limit on repairs that need a drain, or on those that do not.
func repairLimitFor(needsDrain bool) repairLimit {
	if needsDrain {
		return repairLimit{Annotation: "machinist.dev/drained-repairs", Count: 1, Window: 24 * time.Hour}
	}
	return repairLimit{Annotation: "machinist.dev/repairs", Count: 3, Window: 10 * time.Minute}
}

// Take adds a repair to a history. If that is full, it returns when to ask again.
func (l repairLimit) Take(history string, now time.Time) (next string, notBefore time.Time) {
	var recent []string
	var expiries []time.Time
	for stamp := range strings.SplitSeq(history, ",") {
		// One from beyond the next window was written under a wrong clock.
		if at, err := time.Parse(time.RFC3339, stamp); err == nil && now.Sub(at).Abs() < l.Window {
			recent, expiries = append(recent, stamp), append(expiries, at.Add(l.Window))
		}
	}
	if len(recent) >= l.Count {
		return history, slices.MinFunc(expiries, time.Time.Compare)
	}
	return strings.Join(append(recent, now.UTC().Format(time.RFC3339)), ","), time.Time{}
}
