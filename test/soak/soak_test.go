// Package soak_test runs manager processes, and daemons on simulated hosts, through
// continuous changes and faults. Package observer then judges what happened.
//
// A seed fixes the sequence of choices. Timing is the machine's, so no two runs are alike.
package soak_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/klog/v2"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machinist-dev/machinist/test/process"
)

var (
	duration = flag.Duration("duration", time.Minute, "how long faults go on, for each seed")
	seeds    = flag.String("seeds", "1", "the seeds, with commas between them")
)

func TestMain(m *testing.M) {
	process.Main()
	m.Run()
}

func TestSoak(t *testing.T) {
	logf.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	RegisterFailHandler(Fail)
	// Nothing depends on speed, so this is only how long a failure takes.
	SetDefaultEventuallyTimeout(6 * time.Minute)
	SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	suite, reporter := GinkgoConfiguration()
	suite.Timeout = time.Duration(strings.Count(*seeds, ",")+1) * (*duration + time.Hour)
	RunSpecs(t, "Soak", suite, reporter)
}

var _ = Describe("Under continuous changes and faults", func() {
	for seed := range strings.SplitSeq(*seeds, ",") {
		It("every promise holds, and all converges, with seed "+seed, func() {
			number, err := strconv.ParseUint(seed, 10, 64)
			Expect(err).NotTo(HaveOccurred())
			w := newWorld()
			w.awaitRest()
			before := w.footprint()

			ctx, stop := context.WithTimeout(w.ctx, *duration)
			defer stop()
			// The last managers have to live long enough to show a leak.
			early, stopEarly := context.WithTimeout(ctx, *duration*2/3)
			defer stopEarly()
			var players sync.WaitGroup
			for i, p := range []player{
				{ctx, 700 * time.Millisecond, w.workloadMoves()},
				{ctx, 2 * time.Second, w.userMoves()},
				{ctx, 3 * time.Second, w.faultMoves()},
				{ctx, 10 * time.Second, w.upheavalMoves()},
				{ctx, 15 * time.Second, w.drainMoves()},
				{ctx, time.Minute, w.controlPlaneMoves()},
				{ctx, 12 * time.Second, w.accidentMoves()},
				{early, 40 * time.Second, w.managerMoves()},
			} {
				players.Go(func() { w.play(p, rand.New(rand.NewPCG(number, uint64(i)))) })
			}
			players.Wait()

			w.heal()
			unsettled := InterceptGomegaFailure(w.awaitRest)
			verdict := w.judge()
			fmt.Printf("\nSeed %s: %d rollouts, %d node updates, %d reboots, %d violations\n%s\n",
				seed, verdict.Rollouts, verdict.Updates, verdict.Reboots, len(verdict.Violations), w.tally())
			Expect(verdict.Violations).To(BeEmpty())
			Expect(unsettled).To(Succeed())
			Expect(verdict.Reboots).NotTo(BeZero())
			w.expectNoLeak(before)
		})
	}
})

// move is something that a person or a fault does. It is counted by its name, if it has
// one and succeeds.
type move struct {
	name string
	make func(ctx context.Context, random *rand.Rand) error
}

// player makes moves until its context ends, with about that gap between two.
type player struct {
	ctx   context.Context
	gap   time.Duration
	moves []move
}

// play deals from a shuffled deck, so that even a short run has each kind of move.
func (w *world) play(p player, random *rand.Rand) {
	defer GinkgoRecover()
	gap := min(p.gap, *duration/time.Duration(2*len(p.moves)))
	for {
		for _, i := range random.Perm(len(p.moves)) {
			if sleep(p.ctx, gap/2+time.Duration(random.Int64N(int64(gap)))); p.ctx.Err() != nil {
				return
			}
			// Each move has its own dice, so that what it finds changes no later choice.
			if p.moves[i].make(w.ctx, rand.New(rand.NewPCG(random.Uint64(), 0))) == nil && p.moves[i].name != "" {
				w.count(p.moves[i].name)
			}
		}
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func pick[T any](random *rand.Rand, list ...T) T { return list[random.IntN(len(list))] }
