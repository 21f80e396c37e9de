// This suite takes KubeletConfigs and ContainerRuntimeConfigs through a whole
// manager, to a pool's target and on to simulated hosts.
package generated_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
)

// pastSettling is long enough for a render that should not happen to happen.
const pastSettling = 1500 * time.Millisecond

var cluster = NewCluster()

func TestGenerated(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Generated configs")
}

func target(pool string) func() string {
	return func() string { return cluster.Pool(pool).Spec.Configuration.Name }
}

// nextTarget waits until a pool has left a target.
func nextTarget(pool, previous string) string {
	GinkgoHelper()
	Eventually(target(pool)).ShouldNot(Equal(previous))
	return target(pool)()
}

// renders counts the rendered configs of the pool worker.
func renders() (count int) {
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

func read[T any, P interface {
	*T
	client.Object
}](named P) func() (P, error) {
	return func() (P, error) { return fixture.Read[T](cluster.Ctx, cluster.Client, named) }
}

func patch(object client.Object, body string) {
	GinkgoHelper()
	Expect(cluster.Client.Patch(cluster.Ctx, object, client.RawPatch(types.MergePatchType, []byte(body)))).To(Succeed())
}

// beAccepted matches a source whose last condition agrees, as OpenShift's clients expect.
func beAccepted(accepted bool, parts ...string) OmegaMatcher {
	last := map[bool]mcfgv1.ConditionType{true: mcfgv1.SourceSuccess, false: mcfgv1.SourceFailure}
	return HaveField("Status", And(
		HaveCondition(mcfgv1.SourceAccepted, accepted, parts...), HaveCondition(last[accepted], true, parts...), Not(HaveCondition(last[!accepted], true)),
		HaveField("Conditions", WithTransform(func(all mcfgv1.Conditions) mcfgv1.ConditionType { return all[len(all)-1].Type }, Equal(last[accepted])))))
}

// stallGenerator holds back a manager's writes of generated configs. A creation
// does not show its name, so it takes the first for one.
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
