package health

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// Pod is a pod that belongs to the node, and so stays through a drain.
type Pod struct {
	Namespace string `json:"namespace"`
	// DaemonSet is set for a DaemonSet's pod, which may come back under another name.
	DaemonSet string `json:"daemonSet,omitempty"`
	// Static is the name of a static pod, without the node's.
	Static string `json:"static,omitempty"`
	// Manifest is a static pod's file, if the change touches that.
	Manifest string `json:"manifest,omitempty"`
	// Containers are the IDs that its containers had in the boot BootID.
	Containers []string `json:"containers,omitempty"`
	BootID     string   `json:"bootID,omitempty"`
}

func (p Pod) is(other Pod) bool {
	return p.Namespace == other.Namespace && p.DaemonSet == other.DaemonSet && p.Static == other.Static
}

// String names the pod.
func (p Pod) String() string {
	if p.Static != "" {
		return "the static pod " + p.Namespace + "/" + p.Static
	}
	return "the pod of DaemonSet " + p.Namespace + "/" + p.DaemonSet
}

// ReadyPods returns Baseline.Pods. Manifests are the files that the change touches,
// as StaticPod read them.
func ReadyPods(pods []corev1.Pod, manifests []Pod, bootID string) []Pod {
	var ready []Pod
	for i := range pods {
		pod := identify(&pods[i])
		if pod.DaemonSet+pod.Static == "" || !isReady(&pods[i]) || metav1.HasAnnotation(pods[i].ObjectMeta, machinistv1.IgnoreInTrialAnnotation) {
			continue
		}
		pod.BootID = bootID
		if j := slices.IndexFunc(manifests, pod.is); j >= 0 {
			pod.Manifest = manifests[j].Manifest
		}
		ready = append(ready, pod)
	}
	return ready
}

// StaticPod reads the manifest at a path, if that is what the contents are.
func StaticPod(path string, contents []byte) (Pod, bool) {
	var object metav1.PartialObjectMetadata
	if yaml.Unmarshal(contents, &object) != nil || object.Kind != "Pod" || object.Name == "" {
		return Pod{}, false
	}
	return Pod{Namespace: cmp.Or(object.Namespace, metav1.NamespaceDefault), Static: object.Name, Manifest: path}, true
}

// ReplacedBy reports whether the pod's manifest now describes another pod. One
// that describes no pod is broken, so its pod still has to come back.
func (p Pod) ReplacedBy(contents []byte) bool {
	other, ok := StaticPod(p.Manifest, contents)
	return ok && !p.is(other)
}

func identify(pod *corev1.Pod) Pod {
	p := Pod{Namespace: pod.Namespace}
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		p.Static = strings.TrimSuffix(pod.Name, "-"+pod.Spec.NodeName)
	} else if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "DaemonSet" {
		p.DaemonSet = owner.Name
	}
	for _, status := range pod.Status.ContainerStatuses {
		if status.ContainerID != "" {
			p.Containers = append(p.Containers, status.ContainerID)
		}
	}
	return p
}

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (b Baseline) missingPod(now Evidence) string {
	for _, was := range b.Pods {
		if !slices.Contains(now.Retired, was.Manifest) && !was.isBack(now) {
			return was.String() + " is not Ready again"
		}
	}
	return ""
}

func (p Pod) isBack(now Evidence) bool {
	exists := false
	for i := range now.Pods {
		pod := identify(&now.Pods[i])
		if !p.is(pod) {
			continue
		}
		exists = true
		// No container outlives a boot, so a status that still has one is from before
		// it. An edited manifest may or may not come to replace its containers.
		old := len(p.Containers) > 0 && slices.Equal(pod.Containers, p.Containers)
		stale := old && (p.BootID != now.BootID || (p.Manifest != "" && now.tooEarly()))
		if isReady(&now.Pods[i]) && !stale {
			return true
		}
	}
	// A DaemonSet's controller puts a pod on a Ready node at once, if it is to have one.
	return !exists && p.DaemonSet != "" && !now.tooEarly()
}
