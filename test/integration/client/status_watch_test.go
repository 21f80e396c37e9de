package client_test

import (
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	rolloutstatus "github.com/machinist-dev/machinist/internal/rollout/status"
	"github.com/machinist-dev/machinist/test/fixture"
)

var _ = Describe("status --watch", Label("race"), func() {
	BeforeEach(startPool)

	It("follows a rollout and a blocked drain with no further list, a report on each line", func() {
		cluster.RunPod("w1", "db1")
		cluster.RunPod("w2", "db2")
		first, second := cluster.ProtectPods("db1"), cluster.ProtectPods("db2")
		s := status("worker --watch -o json")
		s.awaitWatches()
		lists := s.count("list")

		target := cluster.Change("worker", "50-a")
		Eventually(s.out).Should(gbytes.Say(`"state":"Waiting".*"reason":"DrainBlocked","message":"[^"]*default/db\d[^"]*db\d-budget`))
		cluster.Delete(first)
		cluster.Delete(second)
		Eventually(s.out).Should(gbytes.Say(`"state":"Updated","paused":false,"target":"` + target))
		Expect(s.count("list")).To(Equal(lists))

		s.ctrlC()
		var last rolloutstatus.Report
		for line := range strings.Lines(s.exits(0)) {
			last = parse(line)
		}
		Expect(last.Nodes).To(HaveEach(HaveField("CurrentConfig", target)))
	})

	It("says that it is out of date during an outage, and goes on after it", func() {
		s := status("worker --watch")
		s.awaitWatches()
		s.Intercept(func(fixture.Request, func() (*http.Response, error)) (*http.Response, error) {
			return fixture.Refuse(http.StatusServiceUnavailable)
		})
		Eventually(func() *gbytes.Buffer { s.CutWatches(); return s.err }).Should(gbytes.Say("Out of date, and trying again"))
		cluster.Cordon("w1", true)
		s.Intercept(nil)
		Eventually(s.out).Should(gbytes.Say("w1 +Unavailable +Updated +Cordoned by someone else"))
	})
})

var _ = Describe("status", func() {
	It("times out on an API server that does not answer", func() {
		s, end := new(session), make(chan struct{})
		defer close(end)
		s.Intercept(func(fixture.Request, func() (*http.Response, error)) (*http.Response, error) {
			<-end
			return fixture.Refuse(http.StatusServiceUnavailable)
		})
		s.run("machinist", "status", "--wait", "--timeout=100ms").exits(1, "timed out after 100ms, with no answer")
	})

	It("escapes control characters in a node's message, in text and in JSON", func() {
		const reason = "\x1b[2Jwiped\u009b\u202e\nline"
		cluster.Create(fixture.Pool("worker"), fixture.Node("w1", "worker"))
		cluster.Annotate("w1", mcfgv1.StateAnnotation, string(mcfgv1.NodeDegraded))
		cluster.Annotate("w1", mcfgv1.ReasonAnnotation, reason)

		Expect(status("").exits(0, `\x1b[2Jwiped\u009b\u202e\nline`, "PoolMissing")).To(MatchRegexp(`^[ -~\n]*$`))
		text := status("-o json").exits(0)
		Expect(text).To(MatchRegexp(`^[ -~\n]*$`))
		Expect(parse(text).Nodes).To(ConsistOf(HaveField("Message", reason)))
	})

	It("needs the viewer's role, and says what it is refused", func() {
		role, err := fixture.UserRole("machinist-viewer")
		Expect(err).NotTo(HaveOccurred())
		role.Name = "viewer"
		lister := role.DeepCopy()
		lister.Name, lister.Rules[len(lister.Rules)-1].Verbs = "no-node-watch", []string{"list"}
		for _, r := range []*rbacv1.ClusterRole{role, lister} {
			cluster.Create(r, &rbacv1.ClusterRoleBinding{
				ObjectMeta: metav1.ObjectMeta{Name: r.Name},
				RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: r.Name},
				Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: r.Name}},
			})
			// The authorizer has a cache of its own.
			Eventually(func() int { return <-status("--as " + r.Name).status }).Should(BeZero())
		}

		status("--as nobody").exits(1, "listing controllerconfigs", "forbidden")
		status("--wait --as no-node-watch").exits(1, "watching nodes", "forbidden")
		s := status("--wait --as " + role.Name)
		s.awaitWatches()
		cluster.StartManager()
		s.exits(0)
	})

	DescribeTable("completes", func(line string, want ...string) {
		cluster.Create(fixture.Pool("worker"), fixture.Pool("gpu"), fixture.Node("a1"), fixture.Node("b1"))
		Expect(strings.Fields(run(strings.Split(line, " ")...).exits(0))).To(Equal(append(want, ":4")))
	},
		Entry("pools", "machinist __complete status ", "gpu", "worker"),
		Entry("pools for kubectl", "/bin/kubectl_complete-machinist retry w", "worker"),
		Entry("nodes", "kubectl_complete-machinist maintenance start b", "b1"),
		Entry("no second name", "kubectl_complete-machinist status gpu "),
	)
})
