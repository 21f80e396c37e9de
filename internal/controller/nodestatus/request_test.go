package nodestatus

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var _ = DescribeTable("A malformed request is reported, and not retried", func(ctx SpecContext, req request) {
	result, err := new(reconciler).Reconcile(ctx, req)
	Expect(err).To(And(MatchError(reconcile.TerminalError(nil)), MatchError(ContainSubstring("malformed request"))))
	Expect(result).To(BeZero())
},
	Entry("an empty one", request{}),
	Entry("for one node, with no name", request{scope: oneNode}),
	Entry("for all nodes, with a name", request{scope: allNodes, node: "w1"}),
	Entry("with an unknown scope", request{scope: "some nodes"}),
)
