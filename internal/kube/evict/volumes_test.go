package evict

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

var _ = Describe("The volumes that have yet to detach", func() {
	const one, two = "kubernetes.io/csi/disk^one", "kubernetes.io/csi/disk^two"
	var (
		evictor Evictor
		node    *corev1.Node
	)
	claim := func(name string) corev1.VolumeSource {
		return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
	}
	agentWith := func(source corev1.VolumeSource) []*corev1.Pod {
		return []*corev1.Pod{{
			ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "agent"},
			Spec:       corev1.PodSpec{Volumes: []corev1.Volume{{Name: "scratch", VolumeSource: source}}},
		}}
	}

	BeforeEach(func() {
		boundTo := func(volume string) any {
			return corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{VolumeName: volume}}
		}
		backedBy := func(source corev1.PersistentVolumeSource) any {
			return corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{PersistentVolumeSource: source}}
		}
		objects := map[string]any{
			"data": boundTo("csi"), "agent-scratch": boundTo("csi"), "old": boundTo("ebs"), "shared": boundTo("nfs"), "unbound": boundTo(""),
			"csi": backedBy(corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disk", VolumeHandle: "one"}}),
			"ebs": backedBy(corev1.PersistentVolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{}}),
			"nfs": backedBy(corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{}}),
		}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			switch name := path.Base(r.URL.Path); {
			case name == "forbidden":
				w.WriteHeader(http.StatusForbidden)
			case objects[name] == nil:
				w.WriteHeader(http.StatusNotFound)
			default:
				_ = json.NewEncoder(w).Encode(objects[name])
			}
		}))
		DeferCleanup(server.Close)
		evictor = Evictor{Client: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})}
		node = nodeThatIs(corev1.ConditionTrue)
		node.Status.VolumesInUse = []corev1.UniqueVolumeName{one}
	})

	DescribeTable("are those that no staying pod uses", func(ctx SpecContext, source corev1.VolumeSource, want ...string) {
		Expect(evictor.Detaching(ctx, node, agentWith(source))).To(HaveExactElements(want))
	},
		Entry("by a claim", claim("data")),
		Entry("as a generic ephemeral volume", corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}),
		Entry("through an in-tree plugin", claim("old")),
		Entry("inline", corev1.VolumeSource{ISCSI: &corev1.ISCSIVolumeSource{}}),
		Entry("where it has a volume that is never attached", claim("shared"), one),
		Entry("where it has a host path", corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}, one),
		Entry("where its claim is unbound", claim("unbound"), one),
		Entry("where its claim is missing", claim("missing"), one),
	)

	It("include one that is unmounted and still attached", func(ctx SpecContext) {
		node.Status.VolumesAttached = []corev1.AttachedVolume{{Name: one}, {Name: two}}
		Expect(evictor.Detaching(ctx, node, agentWith(claim("data")))).To(ConsistOf(two))
	})

	It("are none with no kubelet", func(ctx SpecContext) {
		node.Status.Conditions[0].Status = corev1.ConditionUnknown
		Expect(evictor.Detaching(ctx, node, nil)).To(BeEmpty())
	})

	It("are all, if a claim cannot be read", func(ctx SpecContext) {
		volumes, err := evictor.Detaching(ctx, node, agentWith(claim("forbidden")))
		Expect(err).To(MatchError(ContainSubstring("pod a/agent")))
		Expect(volumes).To(ConsistOf(one))
	})
})
