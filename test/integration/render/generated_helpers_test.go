package render_test

import (
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
)

func targetOf(pool string) func() string {
	return func() string { return cluster.Pool(pool).Spec.Configuration.Name }
}

// nextTargetOf waits until a pool has left a target.
func nextTargetOf(pool, previous string) string {
	GinkgoHelper()
	Eventually(targetOf(pool)).ShouldNot(Equal(previous))
	return targetOf(pool)()
}

// renderedCount counts the rendered configs of the pool worker.
func renderedCount() (count int) {
	GinkgoHelper()
	var configs mcfgv1.MachineConfigList
	Expect(cluster.Client.List(cluster.Ctx, &configs)).To(Succeed())
	for _, config := range configs.Items {
		if pool, _ := render.PoolOf(config.Name); pool == mcfgv1.WorkerPool {
			count++
		}
	}
	return count
}

// beAccepted matches a source whose last condition agrees, as OpenShift's clients expect.
func beAccepted(accepted bool, parts ...string) OmegaMatcher {
	last := map[bool]mcfgv1.ConditionType{true: mcfgv1.SourceSuccess, false: mcfgv1.SourceFailure}
	return HaveField("Status", And(
		HaveCondition(mcfgv1.SourceAccepted, accepted, parts...), HaveCondition(last[accepted], true, parts...), Not(HaveCondition(last[!accepted], true)),
		HaveField("Conditions", WithTransform(func(all mcfgv1.Conditions) mcfgv1.ConditionType { return all[len(all)-1].Type }, Equal(last[accepted])))))
}

// stallGenerator holds back a manager's writes of generated configs. A create request
// does not show the name, so the first one is taken to be the generator's.
func stallGenerator(m *Manager, verb string) (resume func()) {
	resumed, first := make(chan struct{}), make(chan struct{}, 1)
	first <- struct{}{}
	m.Intercept(func(r fixture.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if r.Verb != verb || r.Resource != "machineconfigs" || (r.Name != "" && !strings.Contains(r.Name, "-generated-")) {
			return send()
		}
		select {
		case <-first:
			select {
			case <-resumed:
			case <-r.Cancelled:
			}
		default:
		}
		return send()
	})
	return func() { close(resumed) }
}
