package daemon_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/protocol"
	. "github.com/machinist-dev/machinist/test/integration/harness"
)

var _ = It("finishes a trial and a requested reboot that an earlier release has reported, and migrates the report", func() {
	r := newRig()
	r.start()
	order("a", func(n *corev1.Node) { protocol.EditOrder(n, func(o *protocol.Order) { o.Reboot = "r1" }) })
	answer(protocol.Drain("a"))
	Eventually(r.host.RebootRequested()).Should(Receive())
	r.stop()
	cluster.EditNode(self, func(n *corev1.Node) {
		delete(n.Annotations, machinistv1.ReportAnnotation)
		n.Annotations["machinist.dev/attempt"], n.Annotations["machinist.dev/phase"] = "1/a", "Rebooting"
		n.Annotations["machinist.dev/trial"], n.Annotations["machinist.dev/rebooting"] = "a", r.host.BootID()+"/r1"
	})
	Expect(r.host.Boot()).To(Succeed())
	r.start()
	r.heartbeat()
	answer(protocol.Uncordon("a"))

	Eventually(state).Should(And(BeDoneAt("a"), HaveField("Rebooted", "r1")))
	Expect(protocol.HasOldReport(cluster.Node(self))).To(BeFalse())
	Expect(r.host.RebootRequested()).NotTo(Receive())
})
