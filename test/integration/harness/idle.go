package harness

import (
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
)

// shortDelays outlasts every delay with which a test's controllers batch events or poll.
const shortDelays = 60 * time.Millisecond

// AwaitIdle waits until everything that runs in this process has reacted to all writes so
// far, and has nothing more to write. A slow machine makes it wait longer, never return early.
//
// The process is idle when no goroutine can run or waits for the API server, every watch
// has delivered its last event, and that is still so, with no write, after the timers of
// the short delays have fired. Frozen requests and held watches count as idle. It sees the
// clients that are made from Config, and does not wait for long timers such as a backoff.
func (c *Cluster) AwaitIdle() {
	ginkgo.GinkgoHelper()
	c.awaitIdle(func() {})
}

func (c *Cluster) awaitIdle(check func()) {
	ginkgo.GinkgoHelper()
	deadline := time.Now().Add(timeout)
	for {
		check()
		busy := c.whyBusy(deadline)
		if busy == "" {
			check()
			return
		}
		if time.Now().After(deadline) {
			ginkgo.Fail("The controllers do not come to rest: " + busy)
		}
	}
}

func (c *Cluster) whyBusy(deadline time.Time) string {
	before := c.traffic.changes.Load()
	// The second delay is for a reconcile that one timer starts, and that sets another.
	for round := range 3 {
		if round > 0 {
			time.Sleep(shortDelays)
		}
		if busy := awaitBlocked(deadline); busy != "" {
			return busy
		}
		if round == 0 {
			if busy := c.traffic.laggingWatch(c.Ctx); busy != "" {
				return busy
			}
		}
		if c.traffic.changes.Load() != before {
			time.Sleep(shortDelays)
			return "objects keep changing"
		}
	}
	return ""
}

// awaitBlocked waits until no other goroutine is at work, or returns the stack of one that is.
func awaitBlocked(deadline time.Time) string {
	buffer := make([]byte, 4<<20)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		// The first is the caller.
		others := strings.Split(string(buffer[:runtime.Stack(buffer, true)]), "\n\n")[1:]
		i := slices.IndexFunc(others, atWork)
		if i < 0 {
			return ""
		}
		if time.Now().After(deadline) {
			return others[i]
		}
		time.Sleep(pause)
	}
}

// atWork judges a goroutine by its stack trace.
func atWork(stack string) bool {
	header, frames, _ := strings.Cut(stack, "\n")
	has := func(text string, parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
	}
	switch {
	case has(header, "[running", "[runnable", "[preempted", "[GC assist", "[copystack"):
		return true
	case has(header, "[syscall"):
		return !has(frames, "os.(*Process).Wait(", "os/signal.loop(", "pprof.profileWriter(")
	case strings.HasPrefix(frames, "github.com/machinist-dev/machinist/test/"):
		// A spec has frozen it, unless it only sleeps.
		return has(frames, "harness.stall(")
	}
	return has(frames, "rest.(*Request).request(", "rest.(*Request).Watch(", "WaitForCacheSync", "nodecache.") ||
		(has(header, "[sleep") && has(frames, ".Reconcile("))
}

// IdleAssertion is what UntilIdle returns.
type IdleAssertion struct {
	cluster *Cluster
	poll    any
}

// UntilIdle is Gomega's Consistently, but ends with AwaitIdle and not after a fixed time.
func (c *Cluster) UntilIdle(poll any) IdleAssertion { return IdleAssertion{c, poll} }

// Should expects a match now, and until the controllers are idle.
func (a IdleAssertion) Should(matcher types.GomegaMatcher, description ...any) {
	ginkgo.GinkgoHelper()
	a.cluster.awaitIdle(func() {
		ginkgo.GinkgoHelper()
		// With no time, Eventually polls exactly once.
		gomega.Eventually(a.poll).WithTimeout(0).WithPolling(time.Hour).Should(matcher, description...)
	})
}

// ShouldNot is the opposite of Should.
func (a IdleAssertion) ShouldNot(matcher types.GomegaMatcher, description ...any) {
	ginkgo.GinkgoHelper()
	a.Should(gomega.Not(matcher), description...)
}
