package render_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("Published manifests", func() {
	kinds := []string{"MachineConfigPool", "KubeletConfig", "ContainerRuntimeConfig"}

	It("are accepted by the CRDs, with no field dropped, unless they are malformed", func() {
		corpus := inRepository("../shared/corpus")
		if _, err := os.Stat(corpus); err != nil {
			Skip("there is no corpus beside the repository")
		}
		paths, err := filepath.Glob(filepath.Join(corpus, "*", "*"))
		Expect(err).NotTo(HaveOccurred())

		accepted, refused := map[string]int{}, map[string]string{}
		for _, path := range paths {
			for _, object := range objectsIn(path, kinds) {
				// As kubectl apply does.
				object.SetResourceVersion("")
				if err := cluster.Client.Create(cluster.Ctx, object, client.DryRunAll, client.FieldValidation("Strict")); err != nil {
					refused[filepath.Base(path)] = err.Error()
				} else {
					accepted[object.GetKind()]++
				}
			}
		}
		GinkgoWriter.Println("Accepted:", accepted)
		Expect(accepted).To(HaveLen(len(kinds)))

		const nameless, noList = "name or generateName is required", "matchExpressions"
		for file, cause := range map[string]string{
			"kubelet_enable_protect_kernel_defaults.yaml": nameless,
			"informDuValidator.1685c16.yaml":              nameless,
			"informDuValidator.yaml":                      nameless,
			"informDuValidatorMaster.yaml":                "spec: Required",
			"10_kubeletconfigs.d52fad4.yaml":              noList,
			"sctp_role.yaml":                              noList,
			"20_containerruntimeconfigs.ab6a6d2.yaml":     `unknown field "spec.pidsLimit"`,
			"etcd.machineconfigpool.3792c94.yaml":         `unknown field "spec.machineSelector"`,
			"master.machineconfigpool.yaml":               `unknown field "spec.machineSelector"`,
		} {
			Expect(refused).To(HaveKeyWithValue(file, ContainSubstring(cause)))
			delete(refused, file)
		}
		Expect(refused).To(BeEmpty())
	})
})

// objectsIn reads no Go type, which would hide what the API server is sent.
func objectsIn(path string, kinds []string) (objects []*unstructured.Unstructured) {
	GinkgoHelper()
	file, err := os.Open(path)
	Expect(err).NotTo(HaveOccurred())
	defer file.Close()
	add := func(item runtime.Object) error {
		if object := item.(*unstructured.Unstructured); slices.Contains(kinds, object.GetKind()) {
			objects = append(objects, object)
		}
		return nil
	}
	for decoder := yaml.NewYAMLOrJSONDecoder(file, 4096); ; {
		document := &unstructured.Unstructured{}
		switch err := decoder.Decode(&document.Object); {
		case errors.Is(err, io.EOF):
			return objects
		case err != nil:
			text, _ := os.ReadFile(path)
			for _, kind := range kinds {
				Expect(regexp.MustCompile(`kind: `+kind+`\b`).Match(text)).To(BeFalse(), "%s: %v", path, err)
			}
			return objects
		case document.IsList():
			Expect(document.EachListItem(add)).To(Succeed())
		default:
			Expect(add(document)).To(Succeed())
		}
	}
}
