// Package webhook validates objects at admission, and protects rendered configs.
//
// It only gives early feedback: the render controller checks everything again. So any
// failure here lets the request through, and neither stops nor delays the manager.
package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes"
	ctrl "sigs.k8s.io/controller-runtime"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// The names that config/webhook and the manager have to agree on.
const (
	ConfigurationName = "machinist"
	ServiceName       = "machinist-webhook"
	SecretName        = "machinist-webhook"
	Path              = "/validate"
)

const (
	// maxReviews bounds the memory that requests can take from the controllers.
	maxReviews = 4
	// maxTimeout is the longest that an API server waits for any webhook.
	maxTimeout = 30 * time.Second
)

// Setup serves the webhook at address on every replica, not only on the leader.
func Setup(mgr ctrl.Manager, namespace, address string) error {
	log := mgr.GetLogger().WithName("webhook")
	clientset, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	handler, err := admission.StandaloneWebhook(
		&admission.Webhook{Handler: &reviewer{cached: mgr.GetClient(), live: mgr.GetAPIReader()}},
		admission.StandaloneOptions{Logger: log, MetricsPath: Path},
	)
	if err != nil {
		return err
	}
	return mgr.Add(&server{address: address, handler: handler, keeper: &keeper{client: clientset, namespace: namespace}, log: log})
}

// server replaces controller-runtime's, which stops the manager if it cannot
// listen, and delays the release of the lease while it closes connections.
type server struct {
	address string
	handler http.Handler
	keeper  *keeper
	log     logr.Logger
}

func (*server) NeedLeaderElection() bool { return false }

func (s *server) Start(ctx context.Context) error {
	if err := s.serve(logf.IntoContext(ctx, s.log)); !errors.Is(err, http.ErrServerClosed) {
		s.log.Error(err, "Cannot serve the webhook; continuing without it")
	}
	return nil
}

func (s *server) serve(ctx context.Context) error {
	listener, err := tls.Listen("tcp", s.address, &tls.Config{MinVersion: tls.VersionTLS13, GetCertificate: s.keeper.certificate})
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("POST "+Path, bounded(s.handler))
	web := &http.Server{
		Handler:     mux,
		ReadTimeout: maxTimeout,
		IdleTimeout: 2 * time.Minute,
		// Any port scan fails a handshake.
		ErrorLog: slog.NewLogLogger(logr.ToSlogHandler(s.log.V(1)), slog.LevelInfo),
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		s.keeper.run(ctx)
		_ = web.Close()
	}()
	err = web.Serve(listener)
	cancel()
	<-stopped
	return err
}

// bounded lets few requests in at a time, and cancels their reads at half of the
// API server's timeout, so that an answer that needs no reads still arrives.
func bounded(next http.Handler) http.Handler {
	places := make(chan struct{}, maxReviews)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		timeout, err := time.ParseDuration(r.URL.Query().Get("timeout"))
		if err != nil {
			timeout = maxTimeout
		}
		ctx, cancel := context.WithTimeout(r.Context(), min(timeout, maxTimeout)/2)
		defer cancel()
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
			next.ServeHTTP(w, r.WithContext(ctx))
		case <-ctx.Done():
			http.Error(w, "too many requests", http.StatusServiceUnavailable)
		}
	})
}
