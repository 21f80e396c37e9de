package client_test

import (
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/manager"
	"github.com/machinist-dev/machinist/test/monitoring"
)

var _ = Describe("The endpoint", func() {
	It("answers only those who have the reader's role", func() {
		m := serveMetrics()
		Eventually(m.own).Should(haveSeries("mco_machine_count{pool=worker}", 0))
		as := func(token string) endpoint { return endpoint{url: m.url, token: token} }
		Expect(as(tokenOf(scraperAccount)).status()).To(Equal(http.StatusOK))
		Expect(as("").status()).To(Equal(http.StatusUnauthorized))
		Expect(as(tokenOf("machinist-daemon")).status()).To(Equal(http.StatusForbidden))
		Expect(as("expired").status()).To(Equal(http.StatusUnauthorized))
	})

	It("answers anyone over HTTP, if told to", func() {
		m := serveMetrics(func(o *manager.Options) { o.MetricsSecure = false })
		Eventually(m.own).Should(haveSeries("mco_machine_count{pool=worker}", 0))
	})

	It("has Machinist's metrics on the leader alone", func() {
		elect := func(o *manager.Options) { o.LeaderElect = true }
		cluster.AddNodes("w", 2)
		leader := serveMetrics(elect)
		Eventually(leader.own).Should(haveSeries("mco_machine_count{pool=worker}", 2))
		standby := serveMetrics(elect)
		Expect(standby.scrape().With("go_goroutines")).NotTo(BeEmpty())
		cluster.UntilIdle(standby.own).Should(BeEmpty())

		leader.stop()
		Eventually(standby.own).Should(haveSeries("mco_machine_count{pool=worker}", 2))
	})

	It("has a monitor and a dashboard that kustomize can build", func() {
		Expect(cluster.Kubectl("", "kustomize", monitoring.Path("config/prometheus"))).To(And(
			ContainSubstring("kind: ServiceMonitor"), ContainSubstring("kind: PrometheusRule"), ContainSubstring("machinist.json"),
		))
	})
})
