// Package monitoring reads metrics, and the alerts and dashboard of config/prometheus, for tests.
package monitoring

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/machinist-dev/machinist/test/fixture"
)

// Rules is a Prometheus rule file, and the spec of a PrometheusRule.
type Rules struct {
	Groups []Group `json:"groups"`
}

// Group is a group of rules.
type Group struct {
	Name  string `json:"name"`
	Rules []Rule `json:"rules"`
}

// Rule is an alerting rule.
type Rule struct {
	Alert       string            `json:"alert"`
	Expr        string            `json:"expr"`
	For         string            `json:"for,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Path returns the place of one of the repository's files.
func Path(name string) string {
	ginkgo.GinkgoHelper()
	root, err := fixture.RepositoryRoot()
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return filepath.Join(root, name)
}

// Read returns one of the repository's files.
func Read(name string) []byte {
	ginkgo.GinkgoHelper()
	text, err := os.ReadFile(Path(name))
	gomega.Expect(err).NotTo(gomega.HaveOccurred())
	return text
}

// ShippedRules returns the rules. It fails on a field that it would drop.
func ShippedRules() Rules {
	ginkgo.GinkgoHelper()
	var object struct {
		APIVersion, Kind string
		Metadata         struct{ Name string }
		Spec             Rules
	}
	gomega.Expect(yaml.UnmarshalStrict(Read("config/prometheus/alerts.yaml"), &object)).To(gomega.Succeed())
	return object.Spec
}

// Alerts returns the rules of all groups.
func Alerts() (alerts []Rule) {
	ginkgo.GinkgoHelper()
	for _, group := range ShippedRules().Groups {
		alerts = append(alerts, group.Rules...)
	}
	gomega.Expect(alerts).NotTo(gomega.BeEmpty())
	return alerts
}

var labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)

// DashboardQueries returns the queries of the panels and the variables, as plain PromQL.
func DashboardQueries() (queries []string) {
	ginkgo.GinkgoHelper()
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	gomega.Expect(yaml.Unmarshal(Read("config/prometheus/dashboard.json"), &dashboard)).To(gomega.Succeed())
	gomega.Expect(dashboard.Panels).NotTo(gomega.BeEmpty())
	variables := strings.NewReplacer("$pool", ".*", "$__range", "6h")
	for _, panel := range dashboard.Panels {
		gomega.Expect(panel.Targets).NotTo(gomega.BeEmpty(), "panel %q", panel.Title)
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, labelValues.ReplaceAllString(variable.Query, "count by ($2) ($1)"))
		}
	}
	return queries
}

var (
	literals  = regexp.MustCompile(`"[^"]*"|\[[^\]]*\]`)
	labelSets = regexp.MustCompile(`\{([^}]*)\}|\b(?:by|without|on|ignoring) \(([^)]*)\)`)
	functions = regexp.MustCompile(`\w+ *\(`)
	words     = regexp.MustCompile(`\b[a-zA-Z_][\w:]*`)
)

// Names returns the metrics and the labels that a query uses. PromQL's own parser
// comes only with all of Prometheus. Here, a word that is not understood counts as
// a metric, so an oversight fails a test and does not pass it.
func Names(query string) (metrics, labels []string) {
	query = literals.ReplaceAllString(query, "")
	for _, set := range labelSets.FindAllStringSubmatch(query, -1) {
		labels = append(labels, words.FindAllString(set[1]+set[2], -1)...)
	}
	query = functions.ReplaceAllString(labelSets.ReplaceAllString(query, " "), "(")
	return slices.DeleteFunc(words.FindAllString(query, -1), func(word string) bool {
		return slices.Contains([]string{"and", "or", "unless"}, word)
	}), labels
}
