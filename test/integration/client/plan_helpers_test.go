package client_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/cli"
	"github.com/machinist-dev/machinist/internal/rollout/preview"
	"github.com/machinist-dev/machinist/test/integration/harness"
)

const (
	reader = "reader"
	head   = "---\napiVersion: machineconfiguration.openshift.io/v1\n"
)

var grantReader = sync.OnceFunc(func() { grant(reader, documentedRole()) })

func documentedRole() string {
	return regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(harness.RepositoryFile("docs/guides/plan.md"))[1]
}

// grant returns once the authorizer knows of the role.
func grant(user, role string) {
	GinkgoHelper()
	cluster.Kubectl(strings.Replace(role, "machinist-plan", user, 1), "apply", "-f", "-")
	cluster.Kubectl("", "create", "clusterrolebinding", user, "--clusterrole", user, "--user", user)
	Eventually(func() string { _, _, err := machinistPlan("", "--delete", "nothing", "--as", user); return err }).Should(ContainSubstring("has no object"))
}

func apply(manifests string, flags ...string) {
	GinkgoHelper()
	cluster.Kubectl(manifests, append([]string{"apply", "--validate=false", "-f", "-"}, flags...)...)
}

func machinistPlan(manifests string, flags ...string) (status int, stdout, stderr string) {
	args := append([]string{"plan", "--kubeconfig", cluster.KubeconfigFile(), "--as", reader}, flags...)
	if manifests != "" {
		args = append(args, "-f", "-")
	}
	var out, err strings.Builder
	status = cli.Run(cluster.Ctx, args, cli.Streams{In: strings.NewReader(manifests), Out: &out, Err: &err})
	return status, out.String(), err.String()
}

func plan(manifests string, flags ...string) (report preview.Report) {
	GinkgoHelper()
	status, out, err := machinistPlan(manifests, append(flags, "-o", "json")...)
	Expect(status).To(BeZero(), err)
	Expect(json.Unmarshal([]byte(out), &report)).To(Succeed())
	return report
}

func poolOf(report preview.Report, name string) preview.PoolPlan {
	GinkgoHelper()
	Expect(report.Pools).To(ContainElement(HaveField("Name", name)))
	return report.Pools[slices.IndexFunc(report.Pools, func(p preview.PoolPlan) bool { return p.Name == name })]
}

// awaitTargets waits until every pool has the target that a plan has named.
func awaitTargets(report preview.Report) {
	GinkgoHelper()
	for _, pool := range report.Pools {
		Eventually(func() string { return cluster.Pool(pool.Name).Spec.Configuration.Name }).Should(Equal(pool.To))
	}
}

func configYAML(name, role, spec string) string {
	return head + "kind: MachineConfig\nmetadata: {name: " + name + ", labels: {" + mcfgv1.RoleLabel + ": " + role + "}}\nspec: {" + spec + "}\n"
}

func fileYAML(name, role, path string) string {
	return configYAML(name, role, "config: {ignition: {version: 3.5.0}, storage: {files: [{path: "+path+", contents: {source: 'data:,%23'}}]}}")
}

const gpuPool = head + `kind: MachineConfigPool
metadata: {name: gpu}
spec:
  nodeSelector: {matchLabels: {kubernetes.io/hostname: w2}}
  machineConfigSelector: {matchExpressions: [{key: machineconfiguration.openshift.io/role, operator: In, values: [worker, gpu]}]}
`
