package rollout_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/simnode"
)

var _ = Describe("Windows", func() {
	var (
		observer *Observer
		original string
		opening  time.Time
	)
	status, w1, w2 := cluster.Status("worker"), cluster.State("w1"), cluster.State("w2")

	// openAt gives the pool one window a week, in a zone that is far from UTC.
	openAt := func(start time.Time) {
		local := start.In(time.FixedZone("", 9*60*60))
		setPolicy(policySpec{Windows: []machinistv1.Window{{
			Days: []machinistv1.Weekday{machinistv1.Weekday(local.Weekday().String())}, Start: local.Format("15:04"),
			Length: metav1.Duration{Duration: time.Hour}, TimeZone: "Asia/Tokyo",
		}}})
	}
	closeWindow := func() {
		openAt(opening)
		Eventually(status).Should(HaveField("NextWindow", HaveValue(HaveField("Time", BeTemporally("==", opening)))))
	}
	changeInPlace := func() string {
		cluster.Create(fixture.MachineConfig("motd", "worker", fixture.File("/etc/motd", "hello")))
		target := func() string { return cluster.Pool("worker").Spec.Configuration.Name }
		Eventually(target).ShouldNot(Equal(original))
		return target()
	}

	BeforeEach(func() {
		opening = time.Now().Add(30 * time.Hour).Truncate(time.Minute)
		cluster.AddNodes("w", 2)
		cluster.StartStandIn(simnode.StandIn{Trials: true})
		cluster.StartManager()
		original = cluster.AwaitUpdated("worker", 2)
		observer = cluster.Observe()
	})

	It("hold a drain back, say until when, and open with no event to say so", func() {
		closeWindow()
		cluster.Change("worker", "one")
		Eventually(status).Should(HaveNotice(mcfgv1.NoticeOutsideWindow, "w1, w2", opening.UTC().Format(time.RFC3339)))
		cluster.UntilIdle(observer.Started).Should(BeEmpty())

		opening = time.Now().Add(65 * time.Second).Truncate(time.Minute)
		openAt(opening)
		Eventually(observer.Started).WithTimeout(3 * time.Minute).ShouldNot(BeEmpty())
		Expect(time.Now()).To(BeTemporally(">=", opening))
		cluster.AwaitUpdated("worker", 2)
		Expect(status().NextWindow).To(BeNil())
	})

	It("let work in flight finish when they close", func() {
		cluster.RunPod("w1", "db")
		cluster.RunPod("w2", "db2")
		pdb := cluster.ProtectPods("db")
		cluster.ProtectPods("db2")
		openAt(time.Now())
		target := cluster.Change("worker", "one")
		Eventually(w1).Should(HaveField("DrainBlocked", Not(BeEmpty())))

		closeWindow()
		cluster.Delete(pdb)
		Eventually(w1).Should(BeDoneAt(target))
		Eventually(status).Should(And(HaveNotice(mcfgv1.NoticeOutsideWindow, "w2"), HaveField("Slots", BeEmpty())))
		Expect(observer.Started()).To(ConsistOf("w1"))
	})

	It("do not hold back a change that needs no drain, or a new node's adoption", func() {
		closeWindow()
		cluster.Create(fixture.Node("w3"))
		cluster.AwaitUpdated("worker", 3)

		cluster.Pause("worker", true)
		target := changeInPlace()
		for _, node := range []string{"w1", "w2", "w3"} {
			cluster.Annotate(node, simnode.Match, target)
		}
		cluster.Pause("worker", false)
		cluster.AwaitUpdated("worker", 3)
	})

	It("call a node back that wants a drain against the forecast, until one opens", func() {
		closeWindow()
		changeInPlace()
		Eventually(status).Should(And(HaveNotice(mcfgv1.NoticeOutsideWindow, "w1, w2"), HaveField("Slots", BeEmpty())))
		Expect(w1()).To(BeDoneAt(original))
		Expect(w2()).To(BeDoneAt(original))
		Expect(observer.History()).To(HaveEach(HaveField("Cordoned", BeEmpty())))

		openAt(time.Now())
		cluster.AwaitUpdated("worker", 2)
	})
})

func closedWindows() []machinistv1.Window {
	return []machinistv1.Window{{Start: time.Now().UTC().Add(12 * time.Hour).Format("15:04"), Length: metav1.Duration{Duration: time.Hour}}}
}
