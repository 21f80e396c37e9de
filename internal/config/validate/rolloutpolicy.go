package validate

import (
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/field"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/config/render"
)

var (
	checkedUnit = regexp.MustCompile(`^[a-zA-Z0-9:_.\\-]+(@[a-zA-Z0-9:_.@\\-]+)?$`)
	program     = regexp.MustCompile(`^(/.+|[^/ ]+)$`)
)

// RolloutPolicy repeats the CRD's rules for use with no API server, and also checks
// the selector, which those rules cannot. A test keeps the two in agreement.
func RolloutPolicy(policy *v1alpha1.RolloutPolicy) Report {
	r, spec := Report{Errors: render.CheckMetadata(policy)}, policy.Spec
	r.checkDuration("spec.confirmTimeout", spec.ConfirmTimeout, 30*time.Second, 24*time.Hour, "from 30s to 24h, such as 90s or 1h30m")
	r.checkDuration("spec.soak", spec.Soak, 0, 720*time.Hour, "up to 720h, such as 90s or 1h30m")
	if spec.Canary != nil && (*spec.Canary < 0 || *spec.Canary > 500) {
		r.Errors.Addf("spec.canary", "must be from 0 to 500")
	}
	r.limitEntries("spec.healthChecks", len(spec.HealthChecks), 20)
	for i, check := range spec.HealthChecks {
		r.checkHealthCheck(field.Index("spec.healthChecks", i), check)
	}

	if spec.Drift.Action != "" {
		r.checkDriftAction("spec.drift.action", spec.Drift.Action)
	}
	r.limitEntries("spec.drift.paths", len(spec.Drift.Paths), 100)
	seen := map[string]bool{}
	for i, rule := range spec.Drift.Paths {
		at := field.Index("spec.drift.paths", i)
		r.checkPath(at+".path", rule.Path)
		r.checkUnique(at+".path", rule.Path, seen)
		r.checkDriftAction(at+".action", rule.Action)
	}

	if spec.TopologyKey != "" && len(content.IsLabelKey(spec.TopologyKey)) > 0 {
		r.Errors.Addf("spec.topologyKey", "must be the key of a label, such as topology.kubernetes.io/zone")
	}
	r.limitEntries("spec.windows", len(spec.Windows), 20)
	r.addError(poolspec.CheckWindows(spec.Windows))
	if selector, err := field.Selector("spec.waitForPods", spec.WaitForPods); err != nil {
		r.addError(err)
	} else if selector.Empty() {
		r.Warnings.Addf("spec.waitForPods", "is empty and so selects every pod: no drain will evict any")
	}
	r.checkDuration("spec.drainDelay", spec.DrainDelay, 0, time.Hour, "up to 1h, such as 30s or 2m")
	r.checkDuration("spec.drainTimeout", spec.DrainTimeout, time.Second, 720*time.Hour, "from 1s to 720h, such as 90s or 1h30m")
	if spec.DrainDelay != nil && spec.DrainTimeout != nil && spec.DrainDelay.Duration >= spec.DrainTimeout.Duration {
		r.Errors.Addf("spec.drainDelay", "must be shorter than drainTimeout, which includes it")
	}
	return r
}

func (r *Report) checkDuration(at string, d *metav1.Duration, least, most time.Duration, allowed string) {
	if d != nil && (d.Duration < least || d.Duration > most || d.Duration%time.Second != 0) {
		r.Errors.Addf(at, "must be whole seconds %s", allowed)
	}
}

func (r *Report) checkHealthCheck(at string, check v1alpha1.HealthCheck) {
	given := 0
	r.limitText(at+".name", check.Name, 63)
	if check.Unit != "" {
		given++
		if len(check.Unit) > 255 || !checkedUnit.MatchString(check.Unit) {
			r.Errors.Addf(at+".unit", "must be the name of a unit, such as chronyd.service")
		}
	}
	if check.Command != nil {
		given++
		if len(check.Command) == 0 || !program.MatchString(check.Command[0]) {
			r.Errors.Addf(at+".command", "the first item must be a program's name or absolute path; there is no shell, so write [sh, -c, ...] for one")
		}
		r.limitEntries(at+".command", len(check.Command), 64)
		for i, word := range check.Command {
			r.limitText(field.Index(at+".command", i), word, 4096)
		}
	}
	if c := check.NodeCondition; c != nil {
		given++
		if c.Type == "" {
			r.Errors.Addf(at+".nodeCondition.type", "is missing")
		}
		r.limitText(at+".nodeCondition.type", string(c.Type), 316)
		if !slices.Contains([]corev1.ConditionStatus{"", corev1.ConditionTrue, corev1.ConditionFalse}, c.Status) {
			r.Errors.Addf(at+".nodeCondition.status", `must be "True" or "False", in quotes`)
		}
	}
	if given != 1 {
		r.Errors.Addf(at, "give exactly one of unit, command and nodeCondition")
	}
}

func (r *Report) checkDriftAction(at string, action v1alpha1.DriftAction) {
	if action != v1alpha1.DriftReport && action != v1alpha1.DriftRepair && action != v1alpha1.DriftIgnore {
		r.Errors.Addf(at, "must be Report, Repair or Ignore")
	}
}
