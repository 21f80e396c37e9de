package client_test

import (
	"context"
	"crypto/tls"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/machinist-dev/machinist/internal/manager"
	"github.com/machinist-dev/machinist/test/fixture"
	. "github.com/machinist-dev/machinist/test/integration/harness"
	"github.com/machinist-dev/machinist/test/monitoring"
	"github.com/machinist-dev/machinist/test/process"
)

const scraperAccount = "machinist-metrics-reader"

var scraper = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}

// installRoles gives the manager the roles of config/rbac, and the scraper that of config/prometheus.
var installRoles = sync.OnceFunc(func() {
	cluster.Kubectl("", "apply", "--server-side", "--kustomize", monitoring.Path("config/rbac"))
	cluster.Kubectl("", "apply", "--namespace", fixture.Namespace, "--filename", monitoring.Path("config/prometheus/scraper.yaml"))
	// The authorizer learns of bindings in order, and a manager remembers a refusal.
	Eventually(func() error {
		_, err := cluster.Exec("", KubectlPath(), "auth", "can-i", "get", "/metrics", "--as", serviceAccount(scraperAccount))
		return err
	}).Should(Succeed())
})

func serviceAccount(name string) string {
	return "system:serviceaccount:" + fixture.Namespace + ":" + name
}

func tokenOf(name string) string {
	GinkgoHelper()
	account, request := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: fixture.Namespace, Name: name}}, &authenticationv1.TokenRequest{}
	Expect(cluster.Client.SubResource("token").Create(cluster.Ctx, account, request)).To(Succeed())
	return request.Status.Token
}

// endpoint is a running manager.
type endpoint struct {
	url, token string
	stop       func()
}

func serveMetrics(edits ...func(*manager.Options)) endpoint {
	GinkgoHelper()
	installRoles()
	address, err := process.FreeAddress(cluster.Ctx)
	Expect(err).NotTo(HaveOccurred())

	opts := manager.Options{Namespace: fixture.Namespace, MetricsBindAddress: address, MetricsSecure: true, Logger: GinkgoLogr, Timings: cluster.Timings}
	for _, edit := range edits {
		edit(&opts)
	}
	t := endpoint{url: "https://" + opts.MetricsBindAddress + "/metrics", token: tokenOf(scraperAccount)}
	if !opts.MetricsSecure {
		t.url, t.token = strings.Replace(t.url, "https", "http", 1), ""
	}
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = serviceAccount("machinist-manager")
	t.stop = cluster.Go(func(ctx context.Context) error { return manager.Run(ctx, config, opts) })
	return t
}

func (t endpoint) get() (status int, series monitoring.Series, err error) {
	request, err := http.NewRequestWithContext(cluster.Ctx, http.MethodGet, t.url, nil)
	Expect(err).NotTo(HaveOccurred())
	if t.token != "" {
		request.Header.Set("Authorization", "Bearer "+t.token)
	}
	response, err := scraper.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return response.StatusCode, nil, nil
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(response.Body)
	return response.StatusCode, monitoring.Flatten(slices.Collect(maps.Values(families))), err
}

func (t endpoint) status() (int, error) {
	status, _, err := t.get()
	return status, err
}

// scrape returns the series, once the manager answers.
func (t endpoint) scrape() (series monitoring.Series) {
	GinkgoHelper()
	Eventually(func() (status int, err error) {
		status, series, err = t.get()
		return status, err
	}).Should(Equal(http.StatusOK))
	return series
}

// own returns the series that are Machinist's.
func (t endpoint) own() monitoring.Series {
	GinkgoHelper()
	return t.scrape().Where(func(name string) bool {
		prefix, _, _ := strings.Cut(name, "_")
		return slices.Contains([]string{"machinist", "mco", "mcc", "mcd"}, prefix)
	})
}

// haveSeries matches series that include one with a value.
func haveSeries(name string, value float64) OmegaMatcher { return HaveKeyWithValue(name, value) }
