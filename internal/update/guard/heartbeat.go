package guard

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
)

const (
	// heartbeatFile does not outlive a boot, and costs no write to a disk.
	heartbeatFile = change.RunDir + "/daemon.json"
	// heartbeatTimeout is longer than the daemon's slowest reconcile, which waits for a health check.
	heartbeatTimeout = 30 * time.Second
)

// Heartbeat is what the daemon tells the guard, again and again during a trial.
type Heartbeat struct {
	// Waiting says what the trial is waiting for.
	Waiting string `json:"waiting,omitempty"`
	// CanDrain says that the node is Ready and the API server within reach.
	CanDrain bool `json:"canDrain,omitempty"`
}

type stampedHeartbeat struct {
	Heartbeat
	// Beat differs each time. Unlike a timestamp, it does not depend on the clock.
	Beat string `json:"beat"`
}

// SendHeartbeat leaves a heartbeat for the guard.
func SendHeartbeat(h *host.Host, heartbeat Heartbeat) error {
	if _, err := h.MkdirAll(change.RunDir, 0o700); err != nil {
		return err
	}
	return writeJSON(h, heartbeatFile, stampedHeartbeat{Heartbeat: heartbeat, Beat: rand.Text()})
}

// listener follows the daemon's heartbeats.
type listener struct {
	last stampedHeartbeat
	// heard is the guard's running time when the last heartbeat came.
	heard time.Duration
	// drainsUntil outlasts one heartbeat, so that a single failed request does not lead to a reboot with no drain.
	drainsUntil time.Duration
}

func (l *listener) listen(h *host.Host, now time.Duration) {
	var heartbeat stampedHeartbeat
	if data, err := h.ReadFile(heartbeatFile); err == nil && json.Unmarshal(data, &heartbeat) == nil && heartbeat.Beat != l.last.Beat {
		l.last, l.heard = heartbeat, now
		if heartbeat.CanDrain {
			l.drainsUntil = now + heartbeatTimeout
		}
	}
}

// canDrain reports whether the daemon is alive and able to drain the node.
func (l *listener) canDrain(now time.Duration) bool { return now < l.drainsUntil }

// describe returns the daemon's last report. It is empty if no daemon has run.
func (l *listener) describe(now time.Duration) string {
	silent := (now - l.heard).Round(time.Second)
	switch {
	case l.last.Beat == "":
		return ""
	case l.last.Waiting == "":
		return fmt.Sprintf("the daemon has been silent for %v", silent)
	case silent >= heartbeatTimeout/2:
		return fmt.Sprintf("%s (the daemon's last report, %v ago)", l.last.Waiting, silent)
	}
	return l.last.Waiting
}
