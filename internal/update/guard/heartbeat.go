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
	// silence is more than the daemon's slowest pass, which waits for a health check.
	silence = 30 * time.Second
)

// Heartbeat is the daemon's word to the guard, which it repeats throughout a trial.
type Heartbeat struct {
	// Waiting says which proof is lacking.
	Waiting string `json:"waiting,omitempty"`
	// CanDrain says that the node is Ready and the API server within reach.
	CanDrain bool `json:"canDrain,omitempty"`
}

type stampedHeartbeat struct {
	Heartbeat
	// Beat differs each time. Unlike a date, it cannot be upset by a clock.
	Beat string `json:"beat"`
}

// SendHeartbeat leaves a heartbeat for the guard.
func SendHeartbeat(h *host.Host, heartbeat Heartbeat) error {
	data, err := json.Marshal(stampedHeartbeat{Heartbeat: heartbeat, Beat: rand.Text()})
	if err != nil {
		return err
	}
	if _, err := h.MkdirAll(change.RunDir, 0o700); err != nil {
		return err
	}
	return put(h, heartbeatFile, data)
}

// listener follows the daemon's heartbeats.
type listener struct {
	last stampedHeartbeat
	// heard is the guard's running time when the last heartbeat came.
	heard time.Duration
	// ableUntil outlasts a heartbeat, so that one failed request does not cost a node its drain.
	ableUntil time.Duration
}

func (l *listener) listen(h *host.Host, now time.Duration) {
	var heartbeat stampedHeartbeat
	if data, err := h.ReadFile(heartbeatFile); err == nil && json.Unmarshal(data, &heartbeat) == nil && heartbeat.Beat != l.last.Beat {
		l.last, l.heard = heartbeat, now
		if heartbeat.CanDrain {
			l.ableUntil = now + silence
		}
	}
}

// attends reports whether the daemon is alive and able to drain the node.
func (l *listener) attends(now time.Duration) bool { return now < l.ableUntil }

// account says what the daemon has to say. It is empty if none has run.
func (l *listener) account(now time.Duration) string {
	silent := (now - l.heard).Round(time.Second)
	switch {
	case l.last.Beat == "":
		return ""
	case l.last.Waiting == "":
		return fmt.Sprintf("the daemon has been silent for %v", silent)
	case silent >= silence/2:
		return fmt.Sprintf("%s (the daemon's last word, %v ago)", l.last.Waiting, silent)
	}
	return l.last.Waiting
}
