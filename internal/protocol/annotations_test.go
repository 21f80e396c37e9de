package protocol_test

import (
	"maps"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinist-dev/machinist/internal/protocol"
)

type annotations = map[string]string

func nodeWith(sets ...annotations) *corev1.Node {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: annotations{}}}
	for _, set := range sets {
		maps.Copy(n.Annotations, set)
	}
	return n
}

func minute(m int) time.Time { return time.Date(2026, 1, 1, 12, m, 0, 0, time.UTC) }

// The keys and values are spelt out: clusters have stored them.
var _ = Describe("A Node's annotations", func() {
	public := annotations{
		"machineconfiguration.openshift.io/desiredConfig":      "b",
		"machineconfiguration.openshift.io/currentConfig":      "a",
		"machineconfiguration.openshift.io/state":              "Degraded",
		"machineconfiguration.openshift.io/reason":             "why",
		"machineconfiguration.openshift.io/desiredDrain":       "drain-b",
		"machineconfiguration.openshift.io/lastAppliedDrain":   "uncordon-a",
		"machineconfiguration.openshift.io/post-config-action": "Rebooting",
		"machinist.dev/admission":                              "7",
		"machinist.dev/retry":                                  "R1",
		"machinist.dev/unconfirmed":                            "no kubelet",
		"machinist.dev/displaced":                              "/x",
	}
	ofManager := annotations{
		"machinist.dev/order": `{"withdrawn":5,"pool":"gpu","deferred":{"config":"b","until":"2026-01-01T12:09:00Z","cause":"a PDB"},` +
			`"policy":"uid/2","maintenance":"6","heldBy":"flash/uid","reboot":"r1,r2"}`,
		"machinist.dev/drain": `{"drainedFor":4,"maintenanceDrained":"3","cordoned":true,"started":"2026-01-01T12:01:00Z",` +
			`"resumed":"2026-01-01T12:02:00Z","detaching":"2026-01-01T12:03:00Z","blocked":"pod a/b","waiting":"pod a/c"}`,
	}
	ofDaemon := annotations{
		"machinist.dev/report": `{"attempt":"7/b","phase":"Rebooting","outcome":"Applied","onTrial":true,"reapplied":"2/a","refusedLate":"1/z",` +
			`"drift":"Repair","inPlace":true,"repairs":["2026-01-01T12:05:00Z","2026-01-01T12:04:00Z","0001-01-01T00:00:00Z"],` +
			`"drainedRepair":"2026-01-01T12:06:00Z","rebootStarted":{"request":"r1,r2","bootID":"boot"},"rebooted":"r0","rebootRequired":"boot"}`,
	}
	ofOldManager := annotations{
		"machinist.dev/withdrawn":           "5",
		"machinist.dev/pool":                "gpu",
		"machinist.dev/deferred":            `{"config":"b","until":"2026-01-01T12:09:00Z","cause":"a PDB"}`,
		"machinist.dev/policy":              "uid/2",
		"machinist.dev/maintenance":         "6",
		"machinist.dev/hold":                "flash/uid",
		"machinist.dev/reboot":              "r1,r2",
		"machinist.dev/drained-for":         "4",
		"machinist.dev/maintenance-drained": "3",
		"machinist.dev/cordoned":            "true",
		"machinist.dev/drain-started":       "2026-01-01T12:01:00Z",
		"machinist.dev/drain-resumed":       "2026-01-01T12:02:00Z",
		"machinist.dev/drain-detaching":     "2026-01-01T12:03:00Z",
		"machinist.dev/drain-blocked":       "pod a/b",
		"machinist.dev/drain-waiting":       "pod a/c",
	}
	ofOldDaemon := annotations{
		"machinist.dev/attempt":         "7/b",
		"machinist.dev/phase":           "Rebooting",
		"machinist.dev/outcome":         "Applied",
		"machinist.dev/trial":           "b",
		"machinist.dev/reapplied":       "2/a",
		"machinist.dev/abandoned":       "1/z",
		"machinist.dev/drift":           "Repair",
		"machinist.dev/in-place":        "true",
		"machinist.dev/repairs":         "2026-01-01T12:04:00Z,2026-01-01T12:05:00Z",
		"machinist.dev/drained-repairs": "2026-01-01T12:06:00Z",
		"machinist.dev/rebooting":       "boot/r1,r2",
		"machinist.dev/rebooted":        "r0",
		"machinist.dev/reboot-required": "boot",
	}
	meaning := node{
		Order: order{
			Desired: "b", Sequence: 7, Retry: "R1", Withdrawn: 5, Joined: "gpu", PolicyVersion: "uid/2",
			Deferred:    protocol.Deferral{Config: "b", Until: minute(9), Cause: "a PDB"},
			Maintenance: "6", HeldBy: "flash/uid", Reboot: "r1,r2",
		},
		DrainStatus: drain{LastDrain: "uncordon-a", DrainedFor: 4, MaintenanceDrained: "3", OwnCordon: true, DrainProgress: protocol.DrainProgress{
			DrainStarted: minute(1), DrainResumed: minute(2), DrainDetaching: minute(3), DrainBlocked: "pod a/b", DrainWaiting: "pod a/c",
		}},
		Report: report{
			Current: "a", State: "Degraded", Reason: "why", Drain: "drain-b", Restarting: true, Unconfirmed: "no kubelet", Displaced: "/x",
			Attempt: "7/b", Phase: "Rebooting", Outcome: "Applied", OnTrial: true, Reapplied: "2/a", RefusedLate: "1/z",
			Drift: "Repair", InPlace: true, Repairs: [3]time.Time{minute(5), minute(4)}, DrainedRepair: minute(6),
			RebootStarted: protocol.StartedReboot{Request: "r1,r2", BootID: "boot"}, Rebooted: "r0", RebootRequired: "boot",
		},
	}
	upgradeDaemon := func(n *corev1.Node) { protocol.EditReport(n, func(*report) {}) }

	It("are written and read in full", func() {
		n := &corev1.Node{}
		protocol.EditOrder(n, func(o *order) { *o = meaning.Order })
		protocol.EditDrainStatus(n, func(d *drain) { *d = meaning.DrainStatus })
		protocol.EditReport(n, func(r *report) { *r = meaning.Report })
		Expect(n).To(Equal(nodeWith(public, ofManager, ofDaemon)))
		Expect(protocol.Of(n)).To(Equal(meaning))
		Expect(protocol.NeedsMigration(n)).To(BeFalse())
	})

	It("go when they have nothing to say", func() {
		n := nodeWith(ofManager)
		protocol.EditOrder(n, func(o *order) { *o = order{} })
		protocol.EditDrainStatus(n, func(d *drain) { *d = drain{} })
		Expect(n.Annotations).To(BeEmpty())
	})

	It("read as none if they are garbled", func() {
		Expect(protocol.Of(nodeWith(annotations{
			"machinist.dev/admission": "-1", "machinist.dev/order": `{"pool":"a","withdrawn":"x"}`, "machinist.dev/drain": "[",
			"machinist.dev/report": "7", "machinist.dev/rollback": `{"id":"1"}`,
		}))).To(BeZero())
	})

	DescribeTable("of an earlier release mean the same at each step of an upgrade", func(steps ...func(*corev1.Node)) {
		n := nodeWith(public, ofOldManager, ofOldDaemon)
		Expect(protocol.Of(n)).To(Equal(meaning))
		for _, step := range steps {
			step(n)
			Expect(protocol.Of(n)).To(Equal(meaning))
		}
		Expect(n).To(Equal(nodeWith(public, ofManager, ofDaemon)))
	},
		Entry("daemon first", upgradeDaemon, migrate),
		Entry("manager first", migrate, upgradeDaemon, migrate),
	)

	It("show a hold to a daemon that is not upgraded yet, and only in its form", func() {
		n := nodeWith(ofOldDaemon)
		protocol.EditOrder(n, func(o *order) { o.HeldBy = "flash/uid" })
		Expect(n).To(Equal(nodeWith(ofOldDaemon, annotations{"machinist.dev/hold": "flash/uid"})))
		Expect(protocol.NeedsMigration(n)).To(BeFalse())

		protocol.EditOrder(n, func(o *order) { o.HeldBy = "" })
		Expect(n).To(Equal(nodeWith(ofOldDaemon)))
	})

	It("show a hold to such a daemon that has never had an order", func() {
		n := nodeWith(annotations{"machineconfiguration.openshift.io/state": "Done"})
		protocol.EditOrder(n, func(o *order) { o.HeldBy = "flash/uid" })
		Expect(n.Annotations).To(HaveKeyWithValue("machinist.dev/hold", "flash/uid"))
		upgradeDaemon(n)
		migrate(n)
		Expect(n.Annotations).To(And(HaveKeyWithValue("machinist.dev/order", `{"heldBy":"flash/uid"}`), Not(HaveKey("machinist.dev/hold"))))
	})

	It("lose the suffix of an incomplete config, once the daemon is upgraded", func() {
		n := nodeWith(annotations{
			"machineconfiguration.openshift.io/state":         "Done",
			"machineconfiguration.openshift.io/currentConfig": "a-incomplete",
			"machineconfiguration.openshift.io/desiredConfig": "a-incomplete",
			"machinist.dev/admission":                         "1",
			"machinist.dev/attempt":                           "1/a-incomplete",
		})
		before := protocol.Of(n)
		Expect(before.CurrentRevision()).To(Equal(protocol.Revision{Config: "a", Incomplete: true}))
		Expect(before).To(And(HaveField("Answered()", true), HaveField("MidUpdate()", false)))
		protocol.EditOrder(n, func(*order) {})
		Expect(n.Annotations).To(HaveKeyWithValue("machineconfiguration.openshift.io/desiredConfig", "a-incomplete"))

		upgradeDaemon(n)
		migrate(n)
		Expect(n.Annotations).NotTo(ContainElement(ContainSubstring("-incomplete")))
		Expect(protocol.Of(n)).To(Equal(before))
	})
})

func migrate(n *corev1.Node) {
	GinkgoHelper()
	Expect(protocol.NeedsMigration(n)).To(BeTrue())
	Expect(protocol.Migrate(n)).To(BeNil())
	Expect(protocol.NeedsMigration(n)).To(BeFalse())
}
