package nodestatus

import "fmt"

// request is an item of the queue: one node, or all of them.
type request struct {
	scope scope
	// node is set exactly if the scope is oneNode.
	node string
}

type scope string

const (
	oneNode  scope = "one node"
	allNodes scope = "all nodes"
)

// forNode is for a node whose Node or MachineConfigNode has changed.
func forNode(name string) request { return request{scope: oneNode, node: name} }

// forAllNodes names no object, and does not say which change caused it. So
// equal requests merge in the queue, and a retry is as good as the first try.
func forAllNodes() request { return request{scope: allNodes} }

func (r request) validate() error {
	if r == forAllNodes() || (r.scope == oneNode && r.node != "") {
		return nil
	}
	return fmt.Errorf("malformed request: scope %q, node %q", r.scope, r.node)
}
