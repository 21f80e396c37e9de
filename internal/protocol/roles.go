package protocol

// The labels by which distributions mark the nodes that run etcd or the control plane.
const (
	// ControlPlaneLabel is that of kubeadm, k3s and RKE2.
	ControlPlaneLabel = "node-role.kubernetes.io/control-plane"
	// masterLabel is its older name, which long-lived nodes still have.
	masterLabel = "node-role.kubernetes.io/master"
	// etcdLabel is the only role of a dedicated etcd server of k3s or RKE2.
	etcdLabel     = "node-role.kubernetes.io/etcd"
	microK8sLabel = "node.kubernetes.io/microk8s-controlplane"
)

// RoleLabels returns the labels that give a node Roles.
func RoleLabels() []string { return []string{ControlPlaneLabel, masterLabel, etcdLabel, microK8sLabel} }

// Roles says which parts of the control plane a node's labels name.
type Roles struct {
	// Etcd is set only by distributions that can run etcd apart from the API server.
	Etcd         bool
	ControlPlane bool
	// MicroK8s comes with ControlPlane.
	MicroK8s bool
}

// RolesOf reads a Node's labels. Their values differ among distributions, and do not count.
func RolesOf(labels map[string]string) Roles {
	has := func(key string) bool {
		_, found := labels[key]
		return found
	}
	microK8s := has(microK8sLabel)
	return Roles{Etcd: has(etcdLabel), ControlPlane: has(ControlPlaneLabel) || has(masterLabel) || microK8s, MicroK8s: microK8s}
}

// Any reports whether the node runs etcd or the control plane.
func (r Roles) Any() bool { return r != Roles{} }
