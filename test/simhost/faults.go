package simhost

import (
	"errors"
	"iter"
	"testing"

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

// StallCommands makes the command lines that contain a text hang until they are cancelled.
func (h *Host) StallCommands(text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stalling = text
}

// Heal ends a kill, and removes the hook and every fault.
func (h *Host) Heal() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.killed, h.hook, h.stalling = false, nil, ""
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

// Stride is the step of a sweep that injects a fault at one operation after another.
// It is 1, but -short takes an even sample. A prime does not fall in step with the
// operations that each file repeats.
func Stride() int {
	if testing.Short() {
		return 11
	}
	return 1
}

// FaultPoints yields every Stride-th of the recorded operations, with its number for
// FailAt and KillAt. A kill needs no reads: to die before a read is to die after the
// write that came before it.
func FaultPoints(ops []host.Op, reads bool) iter.Seq2[int, host.Op] {
	return func(yield func(int, host.Op) bool) {
		seen := 0
		for i, op := range ops {
			if op.Kind == host.OpRead && !reads {
				continue
			}
			if seen++; seen%Stride() == 0 && !yield(i+1, op) {
				return
			}
		}
	}
}
