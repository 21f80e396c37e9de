package status

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	operatorv1 "github.com/machinist-dev/machinist/api/operator/v1"
	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/protocol"
)

// ErrNoPool is the error for a pool that does not exist.
var ErrNoPool = errors.New("there is no pool")

// Cluster is all that a report is made from. Nothing in it is changed.
type Cluster struct {
	Pools    []mcfgv1.MachineConfigPool
	Nodes    []corev1.Node
	Configs  []mcfgv1.MachineConfig
	Kubelets []mcfgv1.KubeletConfig
	Runtimes []mcfgv1.ContainerRuntimeConfig
	Policies []machinistv1.RolloutPolicy
	// Rollbacks are the contents of the RollbackReports by node, if those have been read.
	Rollbacks map[string]machinistv1.Rollback
	// ControllerConfig is nil if there is none, and Disruption empty.
	ControllerConfig *mcfgv1.ControllerConfig
	Disruption       operatorv1.MachineConfiguration
}

// config returns nil for a MachineConfig that does not exist.
func (c *Cluster) config(name string) *mcfgv1.MachineConfig {
	if i := slices.IndexFunc(c.Configs, func(config mcfgv1.MachineConfig) bool { return config.Name == name }); i >= 0 {
		return &c.Configs[i]
	}
	return nil
}

// rollbackOf leaves out a RollbackReport that the node has moved on from.
func (c *Cluster) rollbackOf(n protocol.Node) *machinistv1.Rollback {
	if rollback, found := c.Rollbacks[n.Name]; found && rollback.ID == n.Rollback.ID {
		return &rollback
	}
	return nil
}

// Reporter makes reports. It remembers what is dear to work out, so that a watch
// does not parse every config again for each step of a node.
type Reporter struct {
	forecasts change.ForecastMemo
	// renders are by pool, and hold for the inputs with that fingerprint.
	renders     map[string]nextRender
	fingerprint string
}

// NewReporter returns a Reporter that remembers nothing yet.
func NewReporter() *Reporter { return &Reporter{forecasts: change.NewForecastMemo()} }

// Report reports on one pool, or on all if only is empty.
func (r *Reporter) Report(c *Cluster, only string, now time.Time) (Report, error) {
	pools, configured := c.expectedPools()
	for i := range c.Pools {
		pools[c.Pools[i].Name] = &c.Pools[i]
	}
	names := slices.Sorted(maps.Keys(pools))
	if only != "" {
		if !slices.Contains(names, only) {
			return Report{}, fmt.Errorf("%w %q; the pools are %s", ErrNoPool, only, message.List(names, ", "))
		}
		names = []string{only}
	}
	if fingerprint := c.fingerprint(); fingerprint != r.fingerprint || r.renders == nil {
		r.fingerprint, r.renders = fingerprint, map[string]nextRender{}
	}

	views := map[string]*view{}
	for _, name := range names {
		if pool := pools[name]; pool != nil {
			if _, known := r.renders[name]; !known {
				r.renders[name] = c.render(pool)
			}
			views[name] = newView(c, pool, r.renders[name])
		}
	}
	report := Report{Nodes: placeNodes(c, views, only)}
	for _, name := range names {
		if v := views[name]; v != nil {
			report.Pools = append(report.Pools, v.report(r.forecasts, now))
		} else {
			report.Pools = append(report.Pools, PoolReport{Name: name, State: Waiting, Notices: []Notice{missingPool(configured)}})
		}
	}
	return report, nil
}

// expectedPools has the names of the pools whose absence is something to wait for:
// those that nodes wait for, and on a new installation the two that the manager creates.
func (c *Cluster) expectedPools() (pools map[string]*mcfgv1.MachineConfigPool, configured bool) {
	pools = map[string]*mcfgv1.MachineConfigPool{}
	resolver := poolspec.NewResolver(c.Pools)
	for i := range c.Nodes {
		n := protocol.Of(&c.Nodes[i])
		configured = configured || n.Current != "" || n.Desired != ""
		if last := poolspec.LastPool(&c.Nodes[i]); last != "" && !n.Excluded && resolver.Assign(&c.Nodes[i]).Pool == "" {
			pools[last] = nil
		}
	}
	if !configured || len(c.Pools) == 0 {
		pools[mcfgv1.MasterPool], pools[mcfgv1.WorkerPool] = nil, nil
	}
	return pools, configured
}

func missingPool(configured bool) Notice {
	if !configured {
		return Notice{Reason: PoolMissing, Message: "The manager has not created this pool yet. " + checkManager}
	}
	return Notice{Reason: PoolMissing, Message: "The pool does not exist, and its nodes are left as they are. Apply it again. " +
		"The manager creates no default once nodes have been configured; config/samples/defaults.yaml has them."}
}

// placeNodes gives each view its nodes, and returns those to report.
func placeNodes(c *Cluster, views map[string]*view, only string) []NodeReport {
	nodes, resolver := []NodeReport{}, poolspec.NewResolver(c.Pools)
	for i := range c.Nodes {
		at := resolver.Assign(&c.Nodes[i])
		if only != "" && at.Pool != only && !slices.Contains(at.Rivals, only) {
			continue
		}
		facts, v := NodeFacts{Node: protocol.Of(&c.Nodes[i]), Rivals: at.Rivals, Next: at.Next}, views[at.Pool]
		if v != nil {
			facts.Pool = v.ahead
		}
		in := facts.State()
		if v != nil {
			v.add(member{facts, in})
		}
		for _, rival := range at.Rivals {
			if views[rival] != nil {
				views[rival].addContested(member{facts, in})
			}
		}
		nodes = append(nodes, NodeReport{
			Name: facts.Node.Name, Pool: at.Pool, Phase: in.Phase, Assessment: in.Assessment, Message: in.Message,
			CurrentConfig: facts.Node.Current, DesiredConfig: facts.Node.Desired, Rollback: c.rollbackOf(facts.Node),
		})
	}
	assessments := []mcfgv1.Assessment{
		mcfgv1.AssessmentDegraded, mcfgv1.AssessmentUnavailable, mcfgv1.AssessmentProgressing,
		mcfgv1.AssessmentExcluded, mcfgv1.AssessmentOutdated, mcfgv1.AssessmentCompleted,
	}
	slices.SortFunc(nodes, func(a, b NodeReport) int {
		return cmp.Or(
			slices.Index(assessments, a.Assessment)-slices.Index(assessments, b.Assessment),
			slices.Index(Phases, a.Phase)-slices.Index(Phases, b.Phase),
			cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Name, b.Name),
		)
	})
	return nodes
}
