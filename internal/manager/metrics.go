package manager

import (
	"cmp"
	"crypto/tls"
	"net/http"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// metricsOff is the address at which controller-runtime serves nothing.
const metricsOff = "0"

// metricsOptions serves this manager's own metrics beside controller-runtime's. The library's
// registry is shared by all managers of a process, and a filter is the only way to have
// its server gather from a second registry.
func (o Options) metricsOptions(own prometheus.Gatherer) metricsserver.Options {
	handler := promhttp.HandlerFor(prometheus.Gatherers{ctrlmetrics.Registry, own}, promhttp.HandlerOpts{})
	return metricsserver.Options{
		BindAddress:   cmp.Or(o.MetricsBindAddress, metricsOff),
		SecureServing: o.MetricsSecure,
		// A scraper gains nothing from HTTP/2, whose streams a client can flood before it is authenticated.
		TLSOpts: []func(*tls.Config){func(c *tls.Config) { c.NextProtos = []string{"http/1.1"} }},
		FilterProvider: func(config *rest.Config, httpClient *http.Client) (metricsserver.Filter, error) {
			if !o.MetricsSecure {
				return func(logr.Logger, http.Handler) (http.Handler, error) { return handler, nil }, nil
			}
			c, err := client.New(config, client.Options{HTTPClient: httpClient})
			return func(log logr.Logger, _ http.Handler) (http.Handler, error) {
				return authorizeScrapers(c, log, handler), nil
			}, err
		},
	}
}
