package v1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Proof is what a pool has learnt about its targets by trying them.
type Proof struct {
	// proved are the last ten targets that canaries have confirmed or that every
	// node has reached, the newest first. Going back to one needs no canary.
	// +optional
	// +listType=atomic
	Proved []string `json:"proved,omitempty"`

	// trying is the target that the canaries try.
	// +optional
	Trying string `json:"trying,omitempty"`

	// canaries are the nodes that get that target before the others.
	// +optional
	// +listType=map
	// +listMapKey=node
	Canaries []Canary `json:"canaries,omitempty"`

	// soakingSince is since when the canaries have been confirmed and healthy.
	// +optional
	SoakingSince *metav1.Time `json:"soakingSince,omitempty"`

	// halts are the last ten targets that were rolled back, the newest first.
	// While one of them is the pool's target, no node is sent to it.
	// +optional
	// +listType=map
	// +listMapKey=config
	Halts []Halt `json:"halts,omitempty"`

	// forgiven are the IDs of rollbacks that a retry has set aside, until their
	// nodes have been told so.
	// +optional
	// +listType=atomic
	Forgiven []string `json:"forgiven,omitempty"`
}

// HaltOf returns the halt of a rendered config, or nil if it has none.
func (p Proof) HaltOf(config string) *Halt {
	if i := slices.IndexFunc(p.Halts, func(h Halt) bool { return h.Config == config }); i >= 0 {
		return &p.Halts[i]
	}
	return nil
}

// Canary is a node that tries a target before the others.
type Canary struct {
	// node is the name of the Node.
	// +required
	Node string `json:"node"`

	// nodeUID tells the Node from a later one of the same name.
	// +required
	NodeUID types.UID `json:"nodeUID"`

	// lastGood is the config that the node had before.
	// +optional
	LastGood string `json:"lastGood,omitempty"`

	// stage is Chosen; Activating, once the node has reported that it changes
	// its host; or Confirmed.
	// +required
	Stage CanaryStage `json:"stage"`
}

// CanaryStage says how far a canary has come.
type CanaryStage string

const (
	// CanaryChosen means that the node has not been seen to change its host.
	CanaryChosen CanaryStage = "Chosen"
	// CanaryActivating means that it has, so that its deletion counts as a rollback.
	CanaryActivating CanaryStage = "Activating"
	// CanaryConfirmed means that the node has been seen healthy at the target.
	CanaryConfirmed CanaryStage = "Confirmed"
)

// Halt is the rollback that stopped a target.
type Halt struct {
	// config is the rendered config that was rolled back.
	// +required
	Config string `json:"config"`

	// id tells this halt from any other. Setting the pool's annotation
	// machinist.dev/retry to it lifts the halt, as `machinist retry` does.
	// +required
	ID string `json:"id"`

	// node is the node that rolled back.
	// +required
	Node string `json:"node"`

	// reason says why.
	// +required
	Reason string `json:"reason"`

	// lastGood is the config that the node had before.
	// +optional
	LastGood string `json:"lastGood,omitempty"`

	// changes names the MachineConfigs that were added, removed or edited between
	// lastGood and config, if that is known.
	// +optional
	Changes string `json:"changes,omitempty"`

	// since is when the pool learnt of the rollback.
	// +required
	Since metav1.Time `json:"since"`
}
