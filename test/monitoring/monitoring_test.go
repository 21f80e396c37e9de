package monitoring_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/machinist-dev/machinist/test/monitoring"
)

const alertTests = "test/monitoring/testdata/alerts_test.yaml"

func TestMonitoring(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Monitoring")
}

var _ = Describe("Each alert", func() {
	It("links to a section of its own in the docs", func() {
		lines := strings.Split(string(monitoring.Read("docs/guides/troubleshooting.md")), "\n")
		for _, rule := range monitoring.Alerts() {
			Expect(rule.Annotations["runbook_url"]).To(HaveSuffix("/docs/guides/troubleshooting.md#" + strings.ToLower(rule.Alert)))
			Expect(lines).To(ContainElement("### " + rule.Alert))
		}
	})

	It("has a test in which it fires, and one in which it does not", func() {
		var file struct {
			Tests []struct {
				Checks []struct {
					Alertname string
					Expected  []struct{} `json:"exp_alerts"`
				} `json:"alert_rule_test"`
			}
		}
		Expect(yaml.Unmarshal(monitoring.Read(alertTests), &file)).To(Succeed())
		firing, silent, all := sets.New[string](), sets.New[string](), sets.New[string]()
		for _, test := range file.Tests {
			for _, check := range test.Checks {
				if len(check.Expected) > 0 {
					firing.Insert(check.Alertname)
				} else {
					silent.Insert(check.Alertname)
				}
			}
		}
		for _, rule := range monitoring.Alerts() {
			all.Insert(rule.Alert)
		}
		Expect(firing).To(Equal(all))
		Expect(silent).To(Equal(all))
	})
})

var _ = It("finds the metrics and labels of a query", func() {
	metrics, labels := monitoring.Names(`time() - max by (pool, node) (rate(a_b{c="d e",f=~"g"}[2m])) > 0.5 unless on (h) i:j`)
	Expect(metrics).To(HaveExactElements("a_b", "i:j"))
	Expect(labels).To(HaveExactElements("pool", "node", "c", "f", "h"))
})

var _ = Describe("promtool", Label("promtool"), func() {
	// promtool runs in a folder that has the rules and their tests.
	promtool := func(ctx context.Context, rules monitoring.Rules, args ...string) {
		GinkgoHelper()
		dir := GinkgoT().TempDir()
		text, err := yaml.Marshal(rules)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(filepath.Join(dir, "rules.yaml"), text, 0o600)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, "tests.yaml"), monitoring.Read(alertTests), 0o600)).To(Succeed())
		cmd := exec.CommandContext(ctx, os.Getenv("PROMTOOL"), args...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", out)
		Expect(string(out)).To(ContainSubstring("SUCCESS"))
	}

	BeforeEach(func() {
		if os.Getenv("PROMTOOL") == "" {
			Skip("PROMTOOL is not set: run `make test-alerts`")
		}
	})

	It("finds that the alerts fire when they should, and only then", func(ctx SpecContext) {
		promtool(ctx, monitoring.ShippedRules(), "test", "rules", "tests.yaml")
	})

	It("accepts the dashboard's queries", func(ctx SpecContext) {
		group := monitoring.Group{Name: "dashboard"}
		for _, query := range monitoring.DashboardQueries() {
			group.Rules = append(group.Rules, monitoring.Rule{Alert: "Query", Expr: query})
		}
		promtool(ctx, monitoring.Rules{Groups: []monitoring.Group{group}}, "check", "rules", "--lint=none", "rules.yaml")
	})
})
