package render_test

import (
	"encoding/json"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/test/fixture"
)

var _ = It("quotes no secret of a malformed config in a pool's status, an event or the log", func() {
	var objects []*mcfgv1.MachineConfig
	for i, input := range fixture.MalformedObjects() {
		config := &mcfgv1.MachineConfig{}
		Expect(yaml.Unmarshal([]byte(input.Text), config)).To(Succeed())
		if config.Name = fmt.Sprint("50-", i); config.Kind == "MachineConfig" && len(config.Labels) == 1 && len(config.Annotations) == 0 {
			objects = append(objects, config)
		}
	}
	Expect(objects).NotTo(BeEmpty())
	for _, config := range objects {
		cluster.Create(config)
	}
	cluster.Create(fixture.Pool("worker"), noSettings())
	startTemplate()
	renders := startRender()

	told := func(g Gomega) []string {
		var events corev1.EventList
		g.Expect(cluster.Client.List(cluster.Ctx, &events)).To(Succeed())
		status, err := json.Marshal(cluster.Pool("worker").Status)
		g.Expect(err).NotTo(HaveOccurred())
		return []string{string(status), events.String(), fmt.Sprint(renders.Lines())}
	}
	Eventually(told).Should(HaveEach(And(ContainSubstring("spec.kernelArguments[0]"), Not(ContainSubstring(fixture.Secret)))))
})
