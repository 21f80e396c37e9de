package observer_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/soak/observer"
)

func TestObserver(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Observer")
}

const file = observer.Dear + "a"

// history is that of pool worker, with a budget of one, and its idle nodes a and b.
type history struct {
	changes []observer.Change
	pool    *mcfgv1.MachineConfigPool
	nodes   map[string]*corev1.Node
	host    observer.Host
}

func (h *history) store(object client.Object) {
	h.changes = append(h.changes, observer.Change{Revision: int64(len(h.changes) + 1), Object: object.DeepCopyObject().(client.Object)})
}

func (h *history) note(node, key, value string) {
	metav1.SetMetaDataAnnotation(&h.nodes[node].ObjectMeta, key, value)
	h.store(h.nodes[node])
}

func (h *history) cordon(node string, cordoned bool) {
	h.nodes[node].Spec.Unschedulable = cordoned
	h.store(h.nodes[node])
}

func (h *history) start(node string) {
	h.store(h.pool)
	h.pool.Status.Slots = append(h.pool.Status.Slots, mcfgv1.Slot{Node: node, NodeUID: types.UID(node)})
	h.store(h.pool)
	h.note(node, mcfgv1.DesiredConfigAnnotation, "new")
}

// act has node a's host write the file, or reboot.
func (h *history) act(path string) {
	h.host.Acts = append(h.host.Acts, observer.Act{Revision: int64(len(h.changes)), Path: path, Files: h.host.Files})
	h.host.Files = observer.Files{file: "x"}
}

func (h *history) update() {
	h.start("a")
	h.cordon("a", true)
	h.act(file)
	h.act("")
}

func (h *history) request() {
	h.store(&machinistv1.NodeMaintenance{
		ObjectMeta: metav1.ObjectMeta{UID: "request"}, Spec: machinistv1.NodeMaintenanceSpec{Action: machinistv1.MaintenanceReboot},
	})
	h.note("a", machinistv1.ReportAnnotation, `{"rebootStarted":{"request":"request","bootID":"boot"}}`)
}

func (h *history) finish() { h.note("a", mcfgv1.CurrentConfigAnnotation, "new") }

var _ = DescribeTable("The observer finds", func(violation string, play func(*history)) {
	h := &history{pool: fixture.Pool(mcfgv1.WorkerPool), nodes: map[string]*corev1.Node{}, host: observer.Host{Node: "a"}}
	h.pool.UID = "pool"
	h.store(h.pool)
	h.store(fixture.MachineConfig("new", "", fixture.File(file, "x")))
	for _, name := range []string{"a", "b"} {
		h.nodes[name] = fixture.Node(name)
		h.nodes[name].UID = types.UID(name)
		h.note(name, mcfgv1.StateAnnotation, string(mcfgv1.NodeDone))
	}
	play(h)
	if found := observer.Judge(h.changes, []observer.Host{h.host}).Violations; violation == "" {
		Expect(found).To(BeEmpty())
	} else {
		Expect(found).To(HaveEach(ContainSubstring(violation)))
	}
},
	Entry("nothing in a good update", "", func(h *history) { h.update(); h.finish() }),
	Entry("two nodes started", "past its budget", func(h *history) { h.start("a"); h.start("b") }),
	Entry("a start beside a cordon", "past its budget", func(h *history) { h.cordon("b", true); h.start("a") }),
	Entry("a start with no slot", "no slot", func(h *history) { h.note("a", mcfgv1.DesiredConfigAnnotation, "new") }),
	Entry("a start under a pause", "paused", func(h *history) { h.pool.Spec.Paused = true; h.start("a") }),
	Entry("a write with no cordon", "without a drain", func(h *history) { h.start("a"); h.act(file) }),
	Entry("a write beside a pod", "without a drain", func(h *history) {
		h.store(&corev1.Pod{Spec: corev1.PodSpec{NodeName: "a"}})
		h.cordon("a", true)
		h.act(file)
	}),
	Entry("a false Done", "says Done", func(h *history) { h.start("a"); h.finish() }),
	Entry("a second reboot", "no change or request", func(h *history) { h.update(); h.act("") }),
	Entry("a Done with no reboot", "not been rebooted", func(h *history) { h.start("a"); h.cordon("a", true); h.act(file); h.finish() }),
	Entry("nothing in a requested reboot", "", func(h *history) { h.update(); h.request(); h.act("") }),
	Entry("two reboots for one request", "no change or request", func(h *history) { h.update(); h.request(); h.act(""); h.act("") }),
	Entry("a start under an old slot", "no slot", func(h *history) {
		h.update()
		h.finish()
		h.nodes["a"].Annotations[machinistv1.SequenceAnnotation] = "1"
		h.note("a", mcfgv1.DesiredConfigAnnotation, "newer")
	}),
	Entry("a lifted cordon", "was lifted", func(h *history) {
		h.cordon("a", true)
		h.note("a", observer.ForeignCordon, "true")
		h.cordon("a", false)
	}),
)
