package v1alpha1

// Keys that administrators set. Only their presence counts.
const (
	// ExcludeLabel on a Node keeps Machinist away from it.
	ExcludeLabel = GroupName + "/exclude"
	// AllowRemovalAnnotation on a pool says that a lost pool or MachineConfig will not
	// come back, so that nodes may give up what it put on them. The manager removes
	// the annotation when the pool has finished its next rollout.
	AllowRemovalAnnotation = GroupName + "/allow-removal"
	// AllControlPlaneLabelsAnnotation on a pool has its nodeSelector treat every node that runs
	// etcd or the control plane as if it had the label node-role.kubernetes.io/control-plane.
	// A label selector cannot say "any of these labels".
	AllControlPlaneLabelsAnnotation = GroupName + "/all-control-plane-labels"
	// IgnoreInTrialAnnotation on a static or DaemonSet pod lets a node confirm a
	// change while that pod is not Ready.
	IgnoreInTrialAnnotation = GroupName + "/ignore-in-trial"
)

// EtcdNodesAnnotation on a pool is the number of members that etcd has been shrunk to on
// purpose. Without it, a deleted etcd node counts as out until another joins.
const EtcdNodesAnnotation = GroupName + "/etcd-nodes"

// UnconfiguredTaint has a node that registers with it, and with the effect NoSchedule,
// configured outside the budget. It is removed once the node is.
const UnconfiguredTaint = GroupName + "/unconfigured"

// RetryAnnotation lets a config that was rolled back be tried again. On a pool,
// `machinist retry` writes it, with the ID of the halt. On a Node the manager
// does, with the ID of the node's Rollback: the node then takes that config under
// its next admission.
const RetryAnnotation = GroupName + "/retry"

// Node annotations that the manager writes.
const (
	// AdmissionAnnotation is the number of the last slot under which the node
	// was told to start. It only grows, so a view of the Node that shows it is
	// newer than that admission.
	AdmissionAnnotation = GroupName + "/admission"
	// WithdrawnAnnotation is the number of the last slot that was taken back unused,
	// or did not concern the daemon. Writing it keeps a former leader from using that slot.
	WithdrawnAnnotation = GroupName + "/withdrawn"
	// PoolAnnotation names the pool that a node has joined, until that pool first sends
	// it a config. From then on the name of its desired config tells the pool.
	PoolAnnotation = GroupName + "/pool"
	// CordonedAnnotation marks a cordon as Machinist's. No other is ever lifted.
	CordonedAnnotation = GroupName + "/cordoned"
	// DrainStartedAnnotation is when the present drain began, in RFC 3339 form.
	DrainStartedAnnotation = GroupName + "/drain-started"
	// DrainResumedAnnotation is when the node was cordoned again, if someone uncordoned it in mid-drain.
	DrainResumedAnnotation = GroupName + "/drain-resumed"
	// DrainBlockedAnnotation names the pods that cannot be evicted, and why.
	DrainBlockedAnnotation = GroupName + "/drain-blocked"
	// DrainWaitingAnnotation names what a slow drain waits for, and should end by itself.
	DrainWaitingAnnotation = GroupName + "/drain-waiting"
	// DrainDetachingAnnotation is since when a slow drain has waited only for volumes, in RFC 3339 form.
	DrainDetachingAnnotation = GroupName + "/drain-detaching"
	// OutOfLoadBalancersAnnotation marks the label
	// node.kubernetes.io/exclude-from-external-load-balancers as Machinist's.
	OutOfLoadBalancersAnnotation = GroupName + "/out-of-load-balancers"
	// DrainedForAnnotation is the last admission under which the node was drained for its daemon.
	DrainedForAnnotation = GroupName + "/drained-for"
	// ProtectedAnnotation lists the autoscalers' annotations that Machinist has put
	// on the node for as long as it holds a slot. No others are ever removed.
	ProtectedAnnotation = GroupName + "/protected"
	// TaintedAnnotation marks the taint UpdateInProgress as Machinist's.
	TaintedAnnotation = GroupName + "/tainted"
	// DeferredAnnotation holds a Deferral, until the node is next sent to a new config.
	DeferredAnnotation = GroupName + "/deferred"
	// PolicyAnnotation changes, on a drifted node, whenever its pool's
	// RolloutPolicy does.
	PolicyAnnotation = GroupName + "/policy"
)

// Node annotations that the manager writes for NodeMaintenances.
const (
	// MaintenanceAnnotation keeps a node drained, whatever its daemon asks for. Its
	// value is new for each such stay.
	MaintenanceAnnotation = GroupName + "/maintenance"
	// MaintenanceDrainedAnnotation is the value of MaintenanceAnnotation for which
	// the node has been emptied.
	MaintenanceDrainedAnnotation = GroupName + "/maintenance-drained"
	// HoldAnnotation is "<name>/<UID>" of the request that the node is lent to. While it
	// is there, the daemon starts no change, repair or reboot.
	HoldAnnotation = GroupName + "/hold"
	// RebootAnnotation asks the daemon for one reboot, along with its desired config.
	// It lists the UIDs of the requests that it serves, and comes with a new admission.
	RebootAnnotation = GroupName + "/reboot"
	// RebootRequiredIgnoredAnnotation says that RebootRequiredAnnotation has survived
	// the reboot that was made for it, and brings no other until it has gone.
	RebootRequiredIgnoredAnnotation = GroupName + "/reboot-required-ignored"
)

// Node annotations that the daemon writes for NodeMaintenances.
const (
	// TrialAnnotation names the config that is on trial, for as long as the host's
	// guard may act on it. The node is not lent out meanwhile.
	TrialAnnotation = GroupName + "/trial"
	// RebootingAnnotation is "<boot ID>/<RebootAnnotation>", from the moment that the
	// daemon sets that reboot going until it is over.
	RebootingAnnotation = GroupName + "/rebooting"
	// RebootedAnnotation is the last RebootAnnotation that has been carried out, and
	// after which the node was Ready again.
	RebootedAnnotation = GroupName + "/rebooted"
	// RebootRequiredAnnotation is present while the distribution's own flag says that
	// the host needs a reboot. Its value is the ID of the present boot.
	RebootRequiredAnnotation = GroupName + "/reboot-required"
)

// Node annotations that the daemon writes.
const (
	// PhaseAnnotation holds a Phase, and is absent on an idle node.
	PhaseAnnotation = GroupName + "/phase"
	// OutcomeAnnotation holds the Outcome of the node's last update.
	OutcomeAnnotation = GroupName + "/outcome"
	// AttemptAnnotation is "<admission>/<desired config>": the order that the
	// node's state, reason and phase answer.
	AttemptAnnotation = GroupName + "/attempt"
	// RollbackAnnotation holds the node's last Rollback, from the moment that the
	// daemon knows of it until the node reaches another config. Its journal, and
	// the output of programs, are only in the node's RollbackReport.
	RollbackAnnotation = GroupName + "/rollback"
	// UnconfirmedAnnotation says, during PhaseConfirming, which proof is lacking.
	UnconfirmedAnnotation = GroupName + "/unconfirmed"
	// ReappliedAnnotation is the last attempt whose config was applied a second
	// time, because a boot had lost part of it.
	ReappliedAnnotation = GroupName + "/reapplied"
	// AbandonedAnnotation is the last attempt that was refused only after the
	// host had been changed, and that is not made again.
	AbandonedAnnotation = GroupName + "/abandoned"
	// DisplacedAnnotation says where the host keeps copies of the files that others had
	// written, and that the last update to meet any replaced or removed.
	DisplacedAnnotation = GroupName + "/displaced"
	// DriftAnnotation is present while an idle node has drifted, and holds the
	// DriftAction that is taken.
	DriftAnnotation = GroupName + "/drift"
	// InPlaceAnnotation is present, during PhaseAwaitingSlot, if the repair needs no drain.
	InPlaceAnnotation = GroupName + "/in-place"
	// RepairsAnnotation lists the times of recent repairs that needed no drain.
	RepairsAnnotation = GroupName + "/repairs"
	// DrainedRepairsAnnotation lists the times of recent repairs that needed one.
	DrainedRepairsAnnotation = GroupName + "/drained-repairs"
)

// Phase says what a node's daemon is doing or waiting for. More may be added.
type Phase string

const (
	// PhaseDraining means that the daemon waits for the node to be drained.
	PhaseDraining Phase = "Draining"
	// PhaseApplying means that the daemon is changing the host.
	PhaseApplying Phase = "Applying"
	// PhaseRebooting means that the daemon has asked for a reboot.
	PhaseRebooting Phase = "Rebooting"
	// PhaseConfirming means that the daemon waits for proof that the node is healthy.
	PhaseConfirming Phase = "Confirming"
	// PhaseUncordoning means that the daemon waits for its cordon to be lifted.
	PhaseUncordoning Phase = "Uncordoning"
	// PhaseAwaitingSlot means that the host needs work that nobody has ordered,
	// and that the daemon will do none before the node is admitted.
	PhaseAwaitingSlot Phase = "AwaitingSlot"
	// PhaseAwaitingConfigs means that the daemon has declined its desired
	// config, which lacks things that a vanished pool put on the host.
	PhaseAwaitingConfigs Phase = "AwaitingConfigs"
	// PhaseRolledBack means that the node has undone its desired config, is healthy
	// at its current one, and will not try again unless it is told to.
	PhaseRolledBack Phase = "RolledBack"
)

// Outcome says how an update ended. More may be added.
type Outcome string

const (
	// OutcomeMatched means that the host already was as the config asks.
	OutcomeMatched Outcome = "Matched"
	// OutcomeApplied means that the host was changed.
	OutcomeApplied Outcome = "Applied"
	// OutcomeRolledBack means that the change was undone.
	OutcomeRolledBack Outcome = "RolledBack"
)

// Annotations that the manager writes on the MachineConfigs that it makes.
const (
	// GeneratedFromAnnotation is "<UID>/<generation>" of the object that a
	// generated config was made from.
	GeneratedFromAnnotation = GroupName + "/generated-from"
	// SourceAnnotation is "<kind>/<name>" of the KubeletConfig or
	// ContainerRuntimeConfig that a config was generated from.
	SourceAnnotation = GroupName + "/source"
	// ForPoolAnnotation names the pool that such a config was generated for.
	ForPoolAnnotation = GroupName + "/for-pool"
	// MergeAsAnnotation is the name by which such a config is sorted in a merge.
	// Its own name has a suffix that depends on the order of creation.
	MergeAsAnnotation = GroupName + "/merge-as"
	// DigestAnnotation is the digest of a generated config's spec as it was made.
	DigestAnnotation = GroupName + "/digest"
	// RenderedForAnnotation is the UID of the last pool whose inputs gave this
	// rendered config. Its owner may merely have inherited it.
	RenderedForAnnotation = GroupName + "/rendered-for"
	// SourcesAnnotation has, as JSON, a digest of each MachineConfig that a
	// rendered config was last made from.
	SourcesAnnotation = GroupName + "/sources"
	// CRDsAnnotation has, as JSON, the UIDs that the CRDs of a rendered config's
	// sources had when it was last made.
	CRDsAnnotation = GroupName + "/crds"
	// RevisionAnnotation orders a pool's rendered configs by when each last
	// became the target. The highest number is the latest.
	RevisionAnnotation = GroupName + "/revision"
)
