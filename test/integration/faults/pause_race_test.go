package faults_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = DescribeTable("A client that locks, pauses and rechecks never has a node started under it", func(p protocol) {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	jitter := func(most time.Duration) {
		mu.Lock()
		d := time.Duration(random.Int64N(int64(most)))
		mu.Unlock()
		time.Sleep(d)
	}

	nodes := 3
	cluster.AddNodes("w", nodes)
	cluster.StartStandIn(simnode.StandIn{Work: 30 * time.Millisecond})
	manager := cluster.StartManager()
	cluster.AwaitUpdated("worker", nodes)
	cluster.SetMaxUnavailable("worker", "2")
	// Slow writes widen every gap between the manager's deciding and its acting.
	manager.Intercept(func(r fixture.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if r.IsWrite() {
			jitter(60 * time.Millisecond)
		}
		return send()
	})
	observer := cluster.Observe()

	var holds []hold
	var backedOut int
	lock := make(chan struct{}, 1)
	var stops []func()
	for _, node := range []string{"w1", "w2", "w3"} {
		r := rival{protocol: p, node: node, lock: lock, dawdle: func() { jitter(300 * time.Millisecond) }}
		stops = append(stops, cluster.Go(func(ctx context.Context) error {
			for ctx.Err() == nil {
				won, lost := r.work(ctx)
				mu.Lock()
				holds, backedOut = append(holds, won...), backedOut+lost
				mu.Unlock()
			}
			return nil
		}))
	}
	progress := func() (int, int) {
		mu.Lock()
		defer mu.Unlock()
		return len(holds), backedOut
	}

	// The race counts as run once the client has both won and lost it a few times.
	for round := 0; ; round++ {
		if won, lost := progress(); round >= 3 && won >= 10 && lost >= 3 {
			break
		}
		Expect(round).To(BeNumerically("<", 30), "the client and the manager never met")
		name := fmt.Sprint("change-", round)
		cluster.Change("worker", name)
		jitter(500 * time.Millisecond)
		cluster.Revert("worker", name)
		cluster.AwaitUpdated("worker", nodes)
		if round == 0 {
			cluster.Change("worker", "lasting")
			cluster.AwaitUpdated("worker", nodes)
		}
		nodes++
		cluster.Create(fixture.Node(fmt.Sprint("w", nodes)))
		cluster.AwaitUpdated("worker", nodes)
	}
	for _, stop := range stops {
		stop()
	}

	history := observer.History()
	for _, h := range holds {
		var atStart Moment
		for _, m := range history {
			if m.Revision < h.from {
				atStart = m
			} else if m.Revision < h.to {
				Expect(m.Updating).To(BeEmpty(), "nodes started while %s held the pool", h.node)
			}
		}
		Expect(atStart.Updating).To(BeEmpty(), "nodes in mid-update when %s took the pool", h.node)
	}
	Expect(observer.MostOut()).To(BeNumerically("<=", 2))
	AddReportEntry("race", fmt.Sprintf("%d holds, %d back-outs, %d starts", len(holds), backedOut, len(observer.Started())))
},
	Entry("the protocol of 2021, which reads conditions", byConditions),
	Entry("today's protocol, which compares names", byNames),
)
