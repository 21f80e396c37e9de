package preview

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
	"github.com/machinist-dev/machinist/internal/config/pipeline"
	"github.com/machinist-dev/machinist/internal/config/poolspec"
	"github.com/machinist-dev/machinist/internal/config/render"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/rollout/status"
)

// schedule adds a pool's waves and estimate, and notes what would keep it from them.
func (p previewer) schedule(pool *PoolPlan, object *mcfgv1.MachineConfigPool, members []member, to config) {
	policy := ptr.Deref(pipeline.Find(p.after.RolloutPolicies, pool.Name), machinistv1.RolloutPolicy{}).Spec
	pool.noteNodes("Left alone, because of the label "+machinistv1.ExcludeLabel, members, func(m member) bool { return m.Excluded })
	members = slices.DeleteFunc(slices.Clone(members), func(m member) bool { return m.Excluded })
	pool.noteNodes("Left out, because no daemon has announced itself", members, func(m member) bool { return !m.Announced() })
	if len(pool.Groups) == 0 {
		return
	}
	p.noteHolds(pool, object, policy)

	limit, err := poolspec.LimitOf(object, len(members))
	if err != nil {
		pool.notef("No node starts: %v", err)
		return
	}
	var rollout status.Work
	if object.Status.Canary.NeedsCanary(pool.To) {
		rollout.Canaries = int(ptr.Deref(policy.Canary, machinistv1.DefaultCanary))
	}
	// A new node takes no budget if the target asks nothing of it, or if it runs no workload.
	// The latter gets the target at once only if that needs no more proof.
	empty := !to.lost && render.IsEmpty(to.spec)
	exempt := func(m member) bool {
		return (empty && m.HasNoConfig() && m.Healthy()) || (m.unconfigured(pool.Name) && m.Ready() && rollout.Canaries == 0)
	}
	free := slices.DeleteFunc(slices.Clone(members), func(m member) bool { return !exempt(m) })
	members = slices.DeleteFunc(members, exempt)

	pool.noteNodes("New and not ready, so in no wave", members, func(m member) bool { return m.out() && m.unconfigured(pool.Name) })
	out := pool.noteNodes("Not ready or cordoned, so using up the budget and in no wave", members,
		func(m member) bool { return m.out() && !m.unconfigured(pool.Name) })
	domains := jobsByDomain(pool.Groups, slices.DeleteFunc(members, member.out), policy.TopologyKey)
	if out >= limit.Nodes && (len(domains) > 0 || len(free) == 0) {
		pool.notef("No node starts until one of those is back: at most %d may be out.", limit.Nodes)
	}
	rollout.Limit = max(limit.Nodes-out, 1)
	pool.estimate(rollout, domains, ptr.Deref(policy.Soak, metav1.Duration{}).Duration, object.Status.Pace)
	pool.alongside(slices.Concat(jobsByDomain(pool.Groups, free, "")...), object.Status.Pace)
}

// unconfigured reports whether the node is taken to run no workload. In the control plane, etcd runs whatever the taints.
func (m member) unconfigured(pool string) bool {
	return m.IsNew() && pool != mcfgv1.MasterPool && !m.Roles.Any()
}

// out reports whether a node is away for some other cause than its update.
func (m member) out() bool { return !m.Ready() && !m.MidUpdate() }

// jobsByDomain has a list for each value of the topology key, and last one for the nodes that lack it.
func jobsByDomain(groups []Group, members []member, key string) (domains [][]status.Job) {
	actions := map[string]Action{}
	for _, group := range groups {
		for _, node := range group.Nodes {
			actions[node] = group.Action
		}
	}
	jobs := map[string][]status.Job{}
	for _, m := range members {
		if action, behind := actions[m.Name]; behind {
			jobs[m.labels[key]] = append(jobs[m.labels[key]], status.Job{Drained: action.AtLeast(Drain)})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(jobs)) {
		domains = append(domains, jobs[name])
	}
	if len(jobs[""]) > 0 {
		domains = append(domains[1:], domains[0])
	}
	return domains
}

// estimate goes through the domains one after the other, as a rollout does.
func (pool *PoolPlan) estimate(rollout status.Work, domains [][]status.Job, soak time.Duration, timings mcfgv1.Pace) {
	if len(domains) == 0 {
		return
	}
	var total time.Duration
	if rollout.Canaries > 0 && len(slices.Concat(domains...)) > rollout.Canaries {
		total = soak
	}
	measured := true
	for _, rollout.Jobs = range domains {
		took, known := rollout.Remaining(timings)
		total, measured = total+took, measured && known
		pool.Waves = append(pool.Waves, rollout.Waves()...)
		rollout.Canaries = max(rollout.Canaries-len(rollout.Jobs), 0)
	}
	pool.Estimate = &Estimate{Seconds: int64(total / time.Second), Measured: measured}
}

// alongside adds jobs that wait for no budget, and so start with the first wave.
func (pool *PoolPlan) alongside(jobs []status.Job, timings mcfgv1.Pace) {
	if len(jobs) == 0 {
		return
	}
	if pool.Estimate == nil {
		pool.Waves, pool.Estimate = []int{0}, &Estimate{Measured: true}
	}
	took, measured := status.Work{Jobs: jobs, Limit: len(jobs)}.Remaining(timings)
	pool.Waves[0] += len(jobs)
	pool.Estimate = &Estimate{Seconds: max(pool.Estimate.Seconds, int64(took/time.Second)), Measured: pool.Estimate.Measured && measured}
}

func (p previewer) noteHolds(pool *PoolPlan, object *mcfgv1.MachineConfigPool, policy machinistv1.RolloutPolicySpec) {
	if object.Spec.Paused {
		pool.notef("The pool is paused: no node starts until spec.paused is false.")
	}
	if halt := object.Status.Canary.HaltOf(pool.To); halt != nil {
		pool.notef("Node %s has rolled this very config back, so no node starts until `machinist retry %s`: %s", halt.Node, pool.Name, halt.Reason)
	}
	if len(policy.Windows) > 0 && pool.Action.AtLeast(Drain) {
		pool.notef("Drains start only within the windows of RolloutPolicy %s. The estimate leaves that wait out.", pool.Name)
	}
	if metav1.HasAnnotation(object.ObjectMeta, machinistv1.AllowRemovalAnnotation) {
		return
	}
	for _, group := range pool.Groups {
		if former, rendered := render.PoolOf(group.From); rendered && pipeline.Find(p.after.Pools, former) == nil {
			pool.notef("Waiting for the annotation %s on this pool, because their own pool %s is deleted: %s",
				machinistv1.AllowRemovalAnnotation, former, message.List(group.Nodes, ", "))
		}
	}
}

// noteNodes names the members that match, if any do, and counts them.
func (pool *PoolPlan) noteNodes(text string, members []member, match func(member) bool) int {
	var names []string
	for _, m := range members {
		if match(m) {
			names = append(names, m.Name)
		}
	}
	if len(names) > 0 {
		pool.notef("%s: %s", text, message.List(names, ", "))
	}
	return len(names)
}
