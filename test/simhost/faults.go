package simhost

import (
	"errors"

	"github.com/machinist-dev/machinist/internal/host"
)

// Ops counts the operations that have been tried on the host, reads included.
func (h *Host) Ops() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.ops
}

// FailAt makes the nth operation from now fail with err. The next one is 1.
func (h *Host) FailAt(n int, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.faults[h.ops+n] = err
}

// KillAt makes the nth operation from now, and all after it, fail until Heal or
// Boot. To the disk that is the same as the death of the process.
func (h *Host) KillAt(n int) { h.FailAt(n, ErrKilled) }

// SetHook has hook called before each operation, which fails with the error that
// hook returns. ErrKilled kills as KillAt does. The hook may block, and may use the Host.
func (h *Host) SetHook(hook func(host.Op) error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.hook = hook
}

// FailCommand makes a command line, as Commands lists it, fail with err and have
// no effect. A nil error makes it work again.
func (h *Host) FailCommand(line string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failing[line] = err
}

// Heal ends a kill, and removes the hook and every fault.
func (h *Host) Heal() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.killed, h.hook = false, nil
	clear(h.faults)
	clear(h.failing)
}

func (h *Host) before(op host.Op) error {
	h.mu.Lock()
	h.ops++
	err, hook := h.faults[h.ops], h.hook
	if h.killed {
		err = ErrKilled
	}
	h.mu.Unlock()
	if err == nil && hook != nil {
		err = hook(op)
	}
	if errors.Is(err, ErrKilled) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.killed = true
	}
	return err
}
