package evict

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Detaching names the volumes in a node's status that none of the staying pods uses, and so
// have yet to detach. This needs no record of what was evicted. With an error, it names
// every volume that may be among them.
func (e Evictor) Detaching(ctx context.Context, node *corev1.Node, staying []*corev1.Pod) ([]string, error) {
	// Only the kubelet can report a volume unmounted, so without one nothing would change.
	if readiness(node) == corev1.ConditionUnknown || len(node.Status.VolumesInUse)+len(node.Status.VolumesAttached) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	kept := keptVolumes{csi: sets.New[string](), inTree: sets.New[string]()}
	for _, pod := range staying {
		for i := range pod.Spec.Volumes {
			// A claim that is missing has nothing attached.
			if err := e.keep(ctx, kept, pod, &pod.Spec.Volumes[i]); client.IgnoreNotFound(err) != nil {
				return kept.others(node), fmt.Errorf("looking up volume %s of %s: %w", pod.Spec.Volumes[i].Name, nameOf(pod), err)
			}
		}
	}
	return kept.others(node), nil
}

// keptVolumes are the attachable volumes of the pods that stay.
type keptVolumes struct {
	csi sets.Set[string]
	// inTree are only counted: their names in a Node's status depend on the
	// plugin, and on how it was migrated to CSI.
	inTree sets.Set[string]
}

// others returns the node's volumes that are not among these.
func (k keptVolumes) others(node *corev1.Node) []string {
	present := sets.New[string]()
	for _, name := range node.Status.VolumesInUse {
		present.Insert(string(name))
	}
	for _, volume := range node.Status.VolumesAttached {
		present.Insert(string(volume.Name))
	}
	if names := sets.List(present.Difference(k.csi)); len(names) > len(k.inTree) {
		return names
	}
	return nil
}

func (e Evictor) keep(ctx context.Context, kept keptVolumes, pod *corev1.Pod, v *corev1.Volume) error {
	// This is also the name of a generic ephemeral volume's claim.
	claimName := pod.Name + "-" + v.Name
	switch {
	case v.PersistentVolumeClaim != nil:
		claimName = v.PersistentVolumeClaim.ClaimName
	case v.ISCSI != nil, v.FC != nil, v.AWSElasticBlockStore != nil, v.GCEPersistentDisk != nil,
		v.AzureDisk != nil, v.Cinder != nil, v.VsphereVolume != nil:
		kept.inTree.Insert(pod.Namespace + "/" + claimName)
		return nil
	case v.Ephemeral == nil:
		return nil
	}
	claim, err := e.Client.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, claimName, metav1.GetOptions{})
	if err != nil || claim.Spec.VolumeName == "" {
		return err
	}
	volume, err := e.Client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	switch s := volume.Spec; {
	case s.CSI != nil:
		kept.csi.Insert("kubernetes.io/csi/" + s.CSI.Driver + "^" + s.CSI.VolumeHandle)
	case s.ISCSI != nil, s.FC != nil, s.AWSElasticBlockStore != nil, s.GCEPersistentDisk != nil,
		s.AzureDisk != nil, s.Cinder != nil, s.VsphereVolume != nil:
		kept.inTree.Insert(volume.Name)
	}
	return nil
}
