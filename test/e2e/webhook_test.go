//go:build e2e && linux

package e2e_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	"github.com/machinist-dev/machinist/internal/manager/webhook"
	"github.com/machinist-dev/machinist/test/fixture"
)

// webhookSpecs change no node. They ask until they are refused, and in dry runs,
// because on a busy machine a call may time out and let the request through.
func webhookSpecs(c *cluster) {
	caBundle := func(ctx context.Context) []byte {
		GinkgoHelper()
		var configuration admissionv1.ValidatingWebhookConfiguration
		Expect(c.Get(ctx, client.ObjectKey{Name: webhook.ConfigurationName}, &configuration)).To(Succeed())
		return configuration.Webhooks[0].ClientConfig.CABundle
	}
	tryRelativePath := func(ctx context.Context) error {
		return c.Create(ctx, fixture.MachineConfig("50-relative", mcfgv1.MasterPool, fixture.File("etc/motd", "")), client.DryRunAll)
	}
	beRefused := MatchError(ContainSubstring(`MachineConfig "50-relative": spec.config.storage.files[0].path`))

	It("refuses a bad config, is served by both managers, and outlasts another make deploy", func(ctx SpecContext) {
		Eventually(ctx, tryRelativePath).Should(beRefused)
		bundle, roots := caBundle(ctx), x509.NewCertPool()
		Expect(roots.AppendCertsFromPEM(bundle)).To(BeTrue())
		Eventually(ctx, func(g Gomega) {
			managers, err := c.pods("manager")(ctx)
			g.Expect(managers, err).To(HaveLen(2))
			for _, pod := range managers {
				conn, err := c.Dial(ctx, "tcp", net.JoinHostPort(pod.Status.PodIP, "9443"))
				g.Expect(err).NotTo(HaveOccurred())
				DeferCleanup(conn.Close)
				trust := &tls.Config{RootCAs: roots, ServerName: webhook.ServiceName + "." + fixture.Namespace + ".svc"}
				g.Expect(tls.Client(conn, trust).HandshakeContext(ctx)).To(Succeed())
			}
		}).Should(Succeed())

		c.deploy(ctx)
		Expect(caBundle(ctx)).To(Equal(bundle))
		Eventually(ctx, tryRelativePath).Should(beRefused)
	})

	DescribeTable("keeps a rendered config from all but the garbage collector", func(ctx SpecContext, cascade string) {
		Expect(c.Create(ctx, fixture.Pool("spare"))).To(Succeed())
		Eventually(ctx, c.pool).WithArguments("spare").Should(HaveField("Spec.Configuration.Name", Not(BeEmpty())))
		pool, err := c.pool(ctx, "spare")
		Expect(err).NotTo(HaveOccurred())
		rendered := &mcfgv1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: pool.Spec.Configuration.Name}}
		Eventually(ctx, func() error { return c.Delete(ctx, rendered, client.DryRunAll) }).
			Should(MatchError(ContainSubstring("is in use by pool spare")))

		c.kubectl(ctx, "delete", "machineconfigpool", "spare", "--timeout=5m", "--cascade="+cascade)
		Eventually(ctx, func() error { return c.Get(ctx, client.ObjectKeyFromObject(rendered), rendered) }).
			Should(Satisfy(apierrors.IsNotFound))
	},
		Entry("in the background", "background"),
		Entry("in the foreground", "foreground"),
	)
}
