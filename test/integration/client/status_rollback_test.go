package client_test

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/integration/harness"
)

var _ = Describe("A rollback that an earlier release stored on the Node", func() {
	const (
		reason = `health check "db" fails: run /usr/bin/db: exit status 1`
		output = `: "bad token hunter2"`
		stored = `{"id":"R1","config":"rendered-worker-bad","reason":"health check \"db\" fails: run /usr/bin/db: exit status 1: \"bad token hunter2\"",` +
			`"time":"2026-12-01T10:00:00Z","journal":["db[7]: password=hunter2","db.service: Failed"]}`
	)
	when := time.Date(2026, 12, 1, 10, 0, 0, 0, time.UTC)
	report := func() (*machinistv1.RollbackReport, error) {
		return fixture.Read(cluster.Ctx, cluster.Client, &machinistv1.RollbackReport{ObjectMeta: metav1.ObjectMeta{Name: "w1"}})
	}
	awaitMigration := func() {
		GinkgoHelper()
		Eventually(cluster.Node).WithArguments("w1").Should(HaveField("Annotations", Not(ContainElement(ContainSubstring("hunter2")))))
	}

	BeforeEach(func() {
		node := fixture.Node("w1")
		node.Annotations = map[string]string{
			machinistv1.RollbackAnnotation: stored, mcfgv1.StateAnnotation: string(mcfgv1.NodeDegraded),
			mcfgv1.ReasonAnnotation: "rolled back rendered-worker-bad: " + reason + output,
		}
		cluster.Create(node)
	})

	It("moves whole to a RollbackReport with no daemon's help, and is shown to who may read that", func() {
		refuseReports := func(r fixture.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if r.Resource == "rollbackreports" {
				return fixture.Refuse(http.StatusForbidden)
			}
			return send()
		}
		m := cluster.StartManager(withNodeStatus, func(m *harness.Manager) { m.Intercept(refuseReports) })
		Eventually(m.Requests).Should(WithTransform(func(all []fixture.Request) (tries int) {
			for _, r := range all {
				if r.Resource == "rollbackreports" {
					tries++
				}
			}
			return tries
		}, BeNumerically(">", 1)))
		Expect(cluster.Node("w1").Annotations).To(HaveKeyWithValue(machinistv1.RollbackAnnotation, stored), "the lines are nowhere else yet")

		m.Intercept(nil)
		awaitMigration()
		Expect(cluster.State("w1")()).To(And(
			HaveField("Rollback", And(HaveField("ID", "R1"), HaveField("Config", "rendered-worker-bad"), HaveField("Reason", reason))),
			HaveField("Reason", "rolled back rendered-worker-bad: "+reason),
		))
		whole := And(
			HaveField("ID", "R1"), HaveField("Config", "rendered-worker-bad"), HaveField("Reason", reason+output),
			HaveField("Time.Time", BeTemporally("==", when)), HaveField("Journal", HaveExactElements("db[7]: password=hunter2", "db.service: Failed")),
		)
		Expect(report()).To(And(HaveField("Rollback", whole), HaveField("OwnerReferences", ConsistOf(HaveField("UID", cluster.Node("w1").UID)))))

		status("").exits(0, "w1 rolled back rendered-worker-bad: "+reason+output, "\n  db[7]: password=hunter2\n  db.service: Failed\n")
		Expect(parse(status("-o json").exits(0)).Nodes).To(ConsistOf(HaveField("Rollback", whole)))

		By("leaving it out of what ends up in logs, and for a user who may not read it")
		Expect(status("--wait").interrupt(reason)).NotTo(ContainSubstring("hunter2"))
		limited := new(session)
		limited.Intercept(refuseReports)
		Expect(limited.run("machinist", "status").exits(0, reason)).NotTo(ContainSubstring("hunter2"))

		By("no longer showing it once the node has moved on")
		cluster.EditNode("w1", func(node *corev1.Node) { delete(node.Annotations, machinistv1.RollbackAnnotation) })
		Expect(status("-o json").exits(0)).NotTo(ContainSubstring("hunter2"))
	})

	DescribeTable("meets another RollbackReport", func(offset time.Duration, kept string) {
		cluster.Create(protocol.RollbackReport(cluster.Node("w1"), machinistv1.Rollback{ID: "other", Config: "c", Time: metav1.NewTime(when.Add(offset))}))
		cluster.StartManager(withNodeStatus)
		awaitMigration()
		Expect(report()).To(HaveField("Rollback.ID", kept))
	},
		Entry("and replaces an earlier one", -time.Hour, "R1"),
		Entry("and leaves a later one", time.Hour, "other"),
	)
})
