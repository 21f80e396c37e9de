package kubelet_test

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/config/kubelet"
)

func TestKubeletConfig(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "KubeletConfig")
}

func settings(text string) kubelet.Settings {
	GinkgoHelper()
	s, err := kubelet.Parse([]byte(text))
	Expect(err).NotTo(HaveOccurred())
	return s
}

var _ = DescribeTable("The settings of a spec", func(text, want string) {
	var spec mcfgv1.KubeletConfigSpec
	Expect(yaml.UnmarshalStrict([]byte(text), &spec)).To(Succeed())
	s, err := kubelet.Of(spec)
	Expect(err).NotTo(HaveOccurred())
	Expect(json.Marshal(s)).To(MatchJSON(want))
},
	Entry("keep false, 0 and empty values", `kubeletConfig: {failSwapOn: false, readOnlyPort: 0, resolvConf: "", enforceNodeAllocatable: []}`,
		`{"failSwapOn":false,"readOnlyPort":0,"resolvConf":"","enforceNodeAllocatable":[]}`),
	Entry("drop what would take a node's own value away", `kubeletConfig: {maxPods: null, logging: {format: null}, staticPodPath: "", kind: KubeletConfiguration}`,
		`{"logging":{}}`),
	Entry("take logLevel", `{logLevel: 0, kubeletConfig: {logging: {verbosity: 3, format: json}}}`, `{"logging":{"verbosity":0,"format":"json"}}`),
	Entry("take a TLS profile", `tlsSecurityProfile: {type: Modern, modern: {}}`, `{"tlsMinVersion":"VersionTLS13"}`),
	Entry("translate ciphers, and prefer the kubelet's own fields",
		`{kubeletConfig: {tlsMinVersion: VersionTLS12}, tlsSecurityProfile: {type: Custom, custom: {minTLSVersion: VersionTLS11, `+
			`ciphers: [ECDHE-RSA-CHACHA20-POLY1305, DHE-RSA-AES128-GCM-SHA256, AES128-SHA, DES-CBC3-SHA]}}}`,
		`{"tlsMinVersion":"VersionTLS12","tlsCipherSuites":`+
			`["TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256","TLS_RSA_WITH_AES_128_CBC_SHA","TLS_RSA_WITH_3DES_EDE_CBC_SHA"]}`),
)

var _ = It("knows every cipher of the profile Old", func() {
	Expect(kubelet.Of(mcfgv1.KubeletConfigSpec{TLSSecurityProfile: &mcfgv1.TLSSecurityProfile{Type: "Old"}})).
		To(HaveKeyWithValue("tlsCipherSuites", HaveLen(18)))
})

var _ = DescribeTable("A flag overrides", func(args, text, want string) {
	_, path := kubelet.ParseFlags(strings.Fields(args)).Override(settings(text))
	Expect(path).To(Equal(want))
},
	Entry("its setting", "--kube-api-qps 5", "kubeAPIQPS: 9", "kubeAPIQPS"),
	Entry("also with underscores", "--max_pods=5", "maxPods: 9", "maxPods"),
	Entry("a setting of another name", "--anonymous-auth", "authentication: {anonymous: {enabled: false}}", "authentication.anonymous.enabled"),
	Entry("in its short form", "-v2", "logging: {verbosity: 4}", "logging.verbosity"),
	Entry("a whole map", "--system-reserved=cpu=1", "systemReserved: {memory: 1Gi}", "systemReserved"),
	Entry("a gate that it names", "--feature-gates=A=true --feature-gates=B=true", "featureGates: {A: false}", "featureGates.A"),
	Entry("no other gate", "--feature-gates=A=true", "featureGates: {B: false}", ""),
	Entry("no setting of its own value", "--max-pods=5 --max-pods=1000000", "maxPods: 1000000", ""),
	Entry("no neighbour", "--v=2 --oom-score-adj -999 --node-ip=x", "{logging: {format: json}, oomScoreAdj: -999}", ""),
)

var _ = DescribeTable("A change of settings", func(before, after string, want kubelet.Disruption) {
	Expect(kubelet.Disrupts(settings(before), settings(after))).To(Equal(want))
	Expect(kubelet.Disrupts(settings(after), settings(before))).To(Equal(want))
},
	Entry(nil, "", "{maxPods: 9, systemReserved: {cpu: '1'}}", kubelet.Harmless),
	Entry(nil, "", "{cpuManagerPolicy: none, memoryManagerPolicy: None, featureGates: {}}", kubelet.Harmless),
	Entry(nil, "", "{podPidsLimit: -1, seccompDefault: false}", kubelet.Harmless),
	Entry(nil, "", "podPidsLimit: 4096", kubelet.NewPods),
	Entry(nil, "", "topologyManagerPolicy: restricted", kubelet.NewPods),
	Entry(nil, "", "memoryManagerPolicy: Static", kubelet.NewCheckpoints),
	Entry(nil, "{memoryManagerPolicy: Static, reservedMemory: [{numaNode: 0}]}", "{memoryManagerPolicy: Static, reservedMemory: [{numaNode: 1}]}", kubelet.NewCheckpoints),
	Entry(nil, "{cpuManagerPolicy: static, reservedSystemCPUs: '0'}", "{cpuManagerPolicy: static, reservedSystemCPUs: '0,1'}", kubelet.NewCheckpoints),
)

var _ = DescribeTable("A kubelet's whole settings", func(all string, lacks OmegaMatcher) {
	Expect(settings(all).Lacks()).To(lacks)
},
	Entry(nil, "imageGCHighThresholdPercent: 75", ContainSubstring("80 by default")),
	Entry(nil, "{imageGCHighThresholdPercent: 75, imageGCLowThresholdPercent: 0}", BeEmpty()),
	Entry(nil, "evictionSoft: {memory.available: 1Gi}", ContainSubstring("evictionSoftGracePeriod")),
	Entry(nil, "{evictionSoft: {memory.available: 1Gi}, evictionSoftGracePeriod: {memory.available: 1m}}", BeEmpty()),
)
