package poolspec

import (
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
)

// Limit is how many of a pool's nodes may be out of service at once.
type Limit struct {
	// Nodes is the limit in force.
	Nodes int
	// Asked is maxUnavailable as a number. It exceeds Nodes where etcd's
	// quorum cannot spare that many.
	Asked int
}

// LimitOf computes the limit of a pool with that many members. Quorums can lower it
// further for single nodes, in any pool.
func LimitOf(pool *mcfgv1.MachineConfigPool, members int) (Limit, error) {
	// This is stricter than intstr's own scaling, which accepts "-5%" and "500%".
	value := ptr.Deref(pool.Spec.MaxUnavailable, intstr.FromInt32(1))
	asked := int(value.IntVal)
	digits, isPercent := strings.CutSuffix(value.StrVal, "%")
	if percent, err := strconv.Atoi(digits); isPercent && err == nil && percent >= 0 && percent <= 100 {
		asked = members * percent / 100
	} else if value.Type != intstr.Int || asked < 0 {
		return Limit{}, fmt.Errorf("spec.maxUnavailable: %q is neither a number of nodes, such as 2 (no quotes), nor a percentage up to 100%%",
			value.String())
	}
	limit := Limit{Nodes: max(asked, 1), Asked: max(asked, 1)}
	if pool.Name == mcfgv1.MasterPool {
		limit.Nodes = min(limit.Nodes, QuorumSpare(members))
	}
	return limit, nil
}

// QuorumSpare is how many of that many control-plane nodes may be out of service. It is at least one,
// or a control plane of one or two nodes could never be updated.
func QuorumSpare(nodes int) int { return max(1, (nodes-1)/2) }
