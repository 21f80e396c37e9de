package render_test

import (
	"os"
	"path/filepath"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/machinist-dev/machinist/internal/config/manifest"
)

var _ = It("accepts the corpus's objects of both kinds, but for the malformed ones", func() {
	files, _ := filepath.Glob("../../../../shared/corpus/*/*.yaml")
	if len(files) == 0 {
		Skip("there is no corpus beside the repository")
	}
	refused, accepted := map[string]string{}, 0
	for _, file := range files {
		data, err := os.ReadFile(file)
		Expect(err).NotTo(HaveOccurred())
		for _, document := range regexp.MustCompile(`(?m)^---.*$`).Split(string(data), -1) {
			// The API server has to see what a typed object would drop.
			object := &unstructured.Unstructured{}
			if yaml.Unmarshal([]byte(document), object) != nil || (object.GetKind() != "KubeletConfig" && object.GetKind() != "ContainerRuntimeConfig") {
				continue
			}
			var inputs manifest.Set
			offline := inputs.Add(file, []byte(document))
			if offline == nil {
				offline = inputs.Validate().Err()
			}
			online := cluster.Client.Create(cluster.Ctx, object, client.DryRunAll, client.FieldValidation("Strict"))
			Expect(online == nil).To(Equal(offline == nil), "%s: %v, but offline %v", file, online, offline)
			if offline != nil {
				refused[filepath.Base(file)] = offline.Error()
			} else {
				accepted++
			}
		}
	}
	Expect(accepted).To(BeNumerically(">", len(refused)))
	Expect(refused).To(HaveEach(MatchRegexp(`metadata.name: is missing|matchExpressions: must be a list|spec.pidsLimit: `)))
})
