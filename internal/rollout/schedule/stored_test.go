package schedule_test

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/protocol"
	"github.com/machinist-dev/machinist/internal/rollout/schedule"
)

// In this status, x is a canary that is being drained for "b", and y is held for the request r.
// The config "c" is halted, and z may try "d" again.
const (
	storedSlots = `[
		{"node": "x", "nodeUID": "x", "purpose": "Update", "admission": 4, "since": "2026-03-02T11:59:00Z"},
		{"node": "y", "nodeUID": "y", "purpose": "Maintenance", "admission": 7, "since": "2026-03-02T11:00:00Z",
		 "maintenance": {"number": 7, "serving": {"name": "r", "uid": "R"}}}]`
	storedCanaryStatus = `{
		"proved": ["a"], "trying": "b", "forgiven": ["r-z"],
		"canaries": [{"node": "x", "nodeUID": "x", "lastGood": "a", "stage": "Chosen"}],
		"halts": [{"config": "c", "id": "r-x", "node": "x", "reason": "no kubelet", "lastGood": "a", "since": "2026-03-01T00:00:00Z"}]}`
)

var _ = Describe("What an earlier release stored in mid-rollout and mid-maintenance", func() {
	var p schedule.Pool

	BeforeEach(func() {
		const mco, ours = "machineconfiguration.openshift.io/", "machinist.dev/"
		stored := func(name, desired, state string, cordoned bool, annotations map[string]string) corev1.Node {
			annotations[mco+"currentConfig"], annotations[mco+"desiredConfig"], annotations[mco+"state"] = "a", desired, state
			return corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Annotations: annotations},
				Spec:       corev1.NodeSpec{Unschedulable: cordoned},
			}
		}
		nodes := []corev1.Node{
			stored("x", "b", "Working", true, map[string]string{
				ours + "admission": "4", ours + "cordoned": "true", ours + "attempt": "4/b", ours + "phase": "Draining", mco + "desiredDrain": "drain-b",
			}),
			stored("y", "a", "Done", true, map[string]string{
				ours + "withdrawn": "7", ours + "cordoned": "true", ours + "maintenance": "7", ours + "maintenance-drained": "7", ours + "hold": "r/R",
			}),
			stored("z", "a", "Done", false, map[string]string{ours + "rollback": `{"id": "r-z", "config": "d"}`}),
		}
		object := &mcfgv1.MachineConfigPool{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}
		Expect(json.Unmarshal([]byte(`{"slots": `+storedSlots+`, "proof": `+storedCanaryStatus+`}`), &object.Status)).To(Succeed())
		places := []poolspec.Assignment{{Pool: "worker"}, {Pool: "worker"}, {Pool: "worker"}}
		p = schedule.NewPool(object, nil, nodes, places, machinistv1.RolloutPolicySpec{})
		p.Target, p.Limit = "b", 3
	})

	It("is kept whole, and both drains go on with no write to a Node", func() {
		d := schedule.Decide(with(p, asks("r y")), noon)
		Expect(d.Orders).To(BeEmpty())
		Expect(json.Marshal(d.Slots)).To(MatchJSON(storedSlots))
		Expect(json.Marshal(d.Canary)).To(MatchJSON(storedCanaryStatus))
		Expect(schedule.MayDrain(d.Slots, p.Nodes[0].Node)).To(BeTrue())
		Expect(schedule.MayDrain(d.Slots, p.Nodes[1].Node)).To(BeTrue())
	})

	It("ends the session once the request is gone", func() {
		Expect(schedule.Decide(p, noon).Orders).To(ConsistOf(schedule.Order{Node: "y", Sequence: 8, Withdraw: true, Session: &schedule.Session{}}))
	})

	It("still halts its config", func() {
		Expect(schedule.Decide(with(p, asks("r y"), newTarget), noon).Orders).To(ConsistOf(schedule.Order{Node: "x", Sequence: 5, Revision: protocol.Revision{Config: "a"}}))
	})
})
