package protocol_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/protocol"
)

type node = protocol.Node

// The keys are spelt out: programs outside this repository depend on them.
var _ = It("reads the protocol's annotations", func() {
	Expect(protocol.Of(&corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Labels: map[string]string{"machinist.dev/exclude": "", "topology.kubernetes.io/zone": "z"},
		Annotations: map[string]string{
			"machineconfiguration.openshift.io/desiredConfig":    "b",
			"machineconfiguration.openshift.io/currentConfig":    "a",
			"machineconfiguration.openshift.io/state":            "Degraded",
			"machineconfiguration.openshift.io/reason":           "why",
			"machineconfiguration.openshift.io/desiredDrain":     "drain-b",
			"machineconfiguration.openshift.io/lastAppliedDrain": "uncordon-a",
			"machinist.dev/admission":                            "7",
			"machinist.dev/withdrawn":                            "garbled",
			"machinist.dev/cordoned":                             "true",
			"machinist.dev/drain-blocked":                        "pod",
			"machinist.dev/phase":                                "Draining",
			"machinist.dev/attempt":                              "7/b",
		},
	}})).To(And(HaveField("Answered()", true), Equal(node{
		Excluded: true, Zone: "z", Desired: "b", Current: "a", State: "Degraded", Reason: "why",
		Drain: protocol.Drain("b"), LastDrain: protocol.Uncordon("a"),
		Admission: 7, OwnCordon: true, DrainBlocked: "pod", Phase: "Draining", Attempt: "7/b",
	})))
})

var _ = DescribeTable("Health", func(kind corev1.NodeConditionType, status corev1.ConditionStatus, trouble string) {
	n := protocol.Of(&corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: kind, Status: status}}}})
	Expect(n.Trouble).To(Equal(trouble))
	Expect(n.Ready()).To(Equal(trouble == ""))
},
	Entry(nil, corev1.NodeReady, corev1.ConditionTrue, ""),
	Entry(nil, corev1.NodeReady, corev1.ConditionUnknown, "Ready=Unknown"),
	Entry(nil, corev1.NodeDiskPressure, corev1.ConditionFalse, ""),
	Entry(nil, corev1.NodeDiskPressure, corev1.ConditionTrue, "DiskPressure=True"),
	Entry(nil, corev1.NodeNetworkUnavailable, corev1.ConditionUnknown, "NetworkUnavailable=Unknown"),
	Entry(nil, corev1.NodeMemoryPressure, corev1.ConditionTrue, ""),
)

var _ = DescribeTable("A node", func(n node, midUpdate, unavailable bool) {
	Expect(n.MidUpdate()).To(Equal(midUpdate), "in mid-update")
	Expect(n.Unavailable()).To(Equal(unavailable), "unavailable")
},
	Entry("with no daemon", node{}, false, true),
	Entry("that is new", node{State: "Done"}, false, true),
	Entry("that is done", node{State: "Done", Current: "a", Desired: "a"}, false, false),
	Entry("that someone has cordoned", node{State: "Done", Current: "a", Desired: "a", Cordoned: true}, false, true),
	Entry("that has been told to start", node{State: "Done", Current: "a", Desired: "b"}, true, true),
	Entry("that is on its way back", node{State: "Working", Current: "a", Desired: "a"}, true, true),
	Entry("that has refused its config", node{State: "Unreconcilable", Current: "a", Desired: "b"}, true, false),
	Entry("that has failed where it stands", node{State: "Degraded", Current: "a", Desired: "a"}, false, true),
	Entry("whose cancelled drain has left our cordon",
		node{State: "Working", Current: "a", Desired: "a", Drain: "uncordon-a", LastDrain: "uncordon-a", Cordoned: true, OwnCordon: true},
		true, true),
	Entry("whose maintenance has left our cordon", node{State: "Done", Current: "a", Desired: "a", Cordoned: true, OwnCordon: true}, false, true),
	Entry("that has been told to reboot", node{State: "Done", Current: "a", Desired: "a", Reboot: "2", Rebooted: "1"}, true, false),
	Entry("that has declined its order",
		node{State: "Done", Current: "a", Desired: "b", Admission: 1, Attempt: "1/b", Phase: machinistv1.PhaseAwaitingConfigs}, false, true),
	Entry("that has declined, and been admitted again",
		node{State: "Done", Current: "a", Desired: "b", Admission: 2, Attempt: "1/b", Phase: machinistv1.PhaseAwaitingConfigs}, true, true),
)
