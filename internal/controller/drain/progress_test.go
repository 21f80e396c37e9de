package drain

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/kube/evict"
	"github.com/machinist-dev/machinist/internal/protocol"
)

var _ = Describe("A drain that began at noon", func() {
	var node *corev1.Node
	at := func(second int) time.Time { return time.Date(2026, 1, 1, 12, 0, second, 0, time.UTC) }
	terminating, disk := evict.Result{Terminating: []string{"pod a/b"}}, []string{"disk"}
	// step keeps nothing but the Node, like a manager that restarts each time. It returns whether the drain goes on.
	step := func(second int, p policy, pods evict.Result, volumes []string) bool {
		s := timingOf(node, p, at(second))
		s.record(node)
		node.Spec.Unschedulable = true
		state, delayed := s.delay(at(second))
		if !delayed {
			state = s.after(pods, volumes, at(second))
		}
		state.record(node)
		return state.next > 0
	}
	waiting := func() string { return protocol.Of(node).DrainWaiting }

	BeforeEach(func() {
		node = &corev1.Node{}
		step(0, policy{}, terminating, nil)
	})

	DescribeTable("writes nothing for ten seconds, and then what it waits for", func(pods evict.Result, volumes []string, want string) {
		before := node.DeepCopy()
		Expect(step(9, policy{}, pods, volumes)).To(BeTrue())
		Expect(node).To(Equal(before))
		Expect(step(10, policy{}, pods, volumes)).To(BeTrue())
		Expect(waiting()).To(Equal(want))
		Expect(protocol.Of(node).DrainBlocked).To(BeEmpty())

		before = node.DeepCopy()
		Expect(step(60, policy{}, pods, volumes)).To(BeTrue())
		Expect(node).To(Equal(before))
	},
		Entry("with a pod", terminating, nil, "pod a/b"),
		Entry("with a volume", evict.Result{}, disk, "volume disk to detach, until 2026-01-01T12:02:10Z at most"),
	)

	It("reports a blocked pod at once", func() {
		Expect(step(1, policy{}, evict.Result{Blocked: []string{"pod a/c"}, Terminating: []string{"pod a/b"}}, nil)).To(BeTrue())
		Expect(protocol.Of(node).DrainBlocked).To(Equal("pod a/c"))
	})

	DescribeTable("waits for a volume, from when the last pod has gone,", func(p policy, until int) {
		Expect(step(600, p, terminating, nil)).To(BeTrue())
		Expect(step(700, p, evict.Result{}, disk)).To(BeTrue())
		Expect(step(until-1, p, evict.Result{}, disk)).To(BeTrue())
		Expect(step(until, p, evict.Result{}, disk)).To(BeFalse())
	},
		Entry("for two minutes", policy{}, 820),
		Entry("for two minutes under a long drainTimeout", policy{timeout: time.Hour}, 820),
		Entry("until just before drainTimeout would give the node back", policy{timeout: 750 * time.Second}, 746),
	)

	DescribeTable("bounds that wait if its recorded start", func(since string, until int) {
		node.Annotations[machinistv1.DrainAnnotation] = `{"started":"2026-01-01T12:00:00Z","detaching":"` + since + `"}`
		Expect(step(20, policy{}, evict.Result{}, disk)).To(BeTrue())
		Expect(step(30, policy{}, evict.Result{}, disk)).To(BeTrue())
		Expect(step(until, policy{}, evict.Result{}, disk)).To(BeFalse())
	},
		Entry("is garbled, so that the drain starts over", "soon", 150),
		Entry("lies ahead", "2030-01-01T00:00:00Z", 140),
	)

	It("waits out the whole of drainDelay, and again after someone has uncordoned the node", func() {
		p := policy{delay: time.Minute}
		Expect(step(60, p, evict.Result{}, nil)).To(BeTrue())
		Expect(waiting()).To(Equal("drainDelay to end at 2026-01-01T12:01:01Z"))
		Expect(step(61, p, terminating, nil)).To(BeTrue())
		Expect(waiting()).To(BeEmpty())

		node.Spec.Unschedulable = false
		Expect(step(100, p, evict.Result{}, nil)).To(BeTrue())
		Expect(step(160, p, evict.Result{}, nil)).To(BeTrue())
		Expect(step(161, p, evict.Result{}, nil)).To(BeFalse())
		Expect(protocol.Of(node).DrainStarted).To(Equal(at(0)), "drainTimeout counts on")
	})
})

var _ = DescribeTable("The delay and the timeout", func(edit func(*snapshot, *protocol.Node), delay, timeout time.Duration) {
	pool := func(name, node string) mcfgv1.MachineConfigPool {
		return mcfgv1.MachineConfigPool{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Status: mcfgv1.MachineConfigPoolStatus{Slots: []mcfgv1.Slot{{Node: node}}},
		}
	}
	n := protocol.Node{Name: "n", Order: protocol.Order{Desired: "b"}, Report: protocol.Report{Current: "a"}}
	t := snapshot{pools: []mcfgv1.MachineConfigPool{pool("old", "n"), pool("new", "n"), pool("other", "m")}, policies: map[string]policy{
		"old": {delay: time.Minute, timeout: time.Hour}, "new": {delay: time.Second}, "other": {delay: time.Hour, timeout: time.Second},
	}}
	edit(&t, &n)
	p := t.policyFor(n)
	Expect([]time.Duration{p.delay, p.timeout}).To(HaveExactElements(delay, timeout))
},
	Entry("are those of each pool with a slot", func(*snapshot, *protocol.Node) {}, time.Minute, time.Hour),
	Entry("in a cluster of one node", func(t *snapshot, _ *protocol.Node) { t.alone = true }, time.Duration(0), time.Hour),
	Entry("for a rollback", func(_ *snapshot, n *protocol.Node) { n.OnTrial = true }, time.Duration(0), time.Hour),
	Entry("for someone's request", func(_ *snapshot, n *protocol.Node) { n.HeldBy = "disk/1" }, time.Minute, time.Duration(0)),
	Entry("for a repair", func(_ *snapshot, n *protocol.Node) { n.Desired = "a" }, time.Minute, time.Duration(0)),
)
