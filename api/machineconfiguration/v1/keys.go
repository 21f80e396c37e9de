package v1

// Node annotations. They are the whole protocol between the manager and a
// node's daemon, and each has one writer.
const (
	// DesiredConfigAnnotation names the rendered config that the node is to
	// move to. The manager writes it.
	DesiredConfigAnnotation = GroupName + "/desiredConfig"
	// CurrentConfigAnnotation names the rendered config that is fully in force.
	// The daemon writes it, together with NodeDone.
	CurrentConfigAnnotation = GroupName + "/currentConfig"
	// StateAnnotation holds a NodeState. The daemon writes it.
	StateAnnotation = GroupName + "/state"
	// ReasonAnnotation says why the node failed, and is empty otherwise. The
	// daemon writes it.
	ReasonAnnotation = GroupName + "/reason"
	// DesiredDrainAnnotation is the daemon's request: "drain-<config>" or
	// "uncordon-<config>".
	DesiredDrainAnnotation = GroupName + "/desiredDrain"
	// LastAppliedDrainAnnotation repeats the last request that the manager has
	// carried out.
	LastAppliedDrainAnnotation = GroupName + "/lastAppliedDrain"
	// PostConfigActionAnnotation is PostConfigRebooting from just before a
	// reboot until the node is back, and empty otherwise. The daemon writes it.
	PostConfigActionAnnotation = GroupName + "/post-config-action"
)

// PostConfigRebooting is the one value of PostConfigActionAnnotation.
const PostConfigRebooting = "Rebooting"

// NodeState is a value of StateAnnotation.
type NodeState string

const (
	// NodeDone means that the daemon has nothing under way.
	NodeDone NodeState = "Done"
	// NodeWorking means that the daemon is moving the node to its desired config.
	NodeWorking NodeState = "Working"
	// NodeDegraded means that an update failed and is being retried.
	NodeDegraded NodeState = "Degraded"
	// NodeUnreconcilable means that the desired config was refused before any
	// drain or write.
	NodeUnreconcilable NodeState = "Unreconcilable"
)

// Labels and annotations of configs and pools.
const (
	// RoleLabel says which pools a MachineConfig is meant for.
	RoleLabel = GroupName + "/role"
	// BuiltInPoolLabel marks the pools master and worker.
	BuiltInPoolLabel = GroupName + "/mco-built-in"
	// PoolNameLabelPrefix, followed by a pool's name, is a label that selects
	// that pool.
	PoolNameLabelPrefix = "pools.operator." + GroupName + "/"
	// RequiredForUpgradeLabel marks the pool master.
	RequiredForUpgradeLabel = "operator." + GroupName + "/required-for-upgrade"

	// GeneratedByControllerVersionAnnotation marks a MachineConfig that the
	// manager made, with the manager's version.
	GeneratedByControllerVersionAnnotation = GroupName + "/generated-by-controller-version"
	// ReleaseImageVersionAnnotation is copied from the ControllerConfig to
	// rendered configs.
	ReleaseImageVersionAnnotation = GroupName + "/release-image-version"
	// OSImageURLOverriddenAnnotation is "true" on a rendered config whose inputs
	// name an OS image.
	OSImageURLOverriddenAnnotation = GroupName + "/os-image-url-overridden"
)

// Names of the objects that a new installation creates.
const (
	// MasterPool is the pool of control-plane nodes, and their role.
	MasterPool = "master"
	// WorkerPool is the pool of the nodes that no other pool takes, and their role.
	WorkerPool = "worker"
	// ControllerConfigName is the name of the one ControllerConfig.
	ControllerConfigName = "machine-config-controller"
)
