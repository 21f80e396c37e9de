package metrics

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/monitoring"
)

func TestMetrics(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Metrics")
}

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

type notes = map[string]string

// node returns a member of the pool worker.
func node(name string, annotations notes) *corev1.Node {
	n := fixture.Node(name, "worker")
	n.UID, n.Annotations = types.UID(name), annotations
	return n
}

func pool(name string) *mcfgv1.MachineConfigPool {
	p := fixture.Pool(name)
	p.UID, p.Spec.Configuration.Name = types.UID(name), "a"
	return p
}

func ago(d time.Duration) metav1.Time { return metav1.NewTime(noon.Add(-d)) }

// gather returns the series whose names start with a prefix.
func gather(report func(sink), prefix string) monitoring.Series {
	GinkgoHelper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { report(out) }))
	families, err := registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	return monitoring.Flatten(families).Where(func(name string) bool { return strings.HasPrefix(name, prefix) })
}
