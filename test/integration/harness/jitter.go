package harness

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"time"

	"k8s.io/client-go/rest"
)

const (
	// Most steps are not delayed, or both sides of a race would just be slow.
	stallOneIn = 6
	maxStall   = 300 * time.Millisecond
)

// addJitter makes one side stall now and then, as it would on a busy machine, so that a
// spec that counts on winning a race fails often instead of rarely. JITTER names the side.
func addJitter(controllers, specs *rest.Config) error {
	stalling := func(next http.RoundTripper) http.RoundTripper { return stallingTransport{next} }
	switch side := os.Getenv("JITTER"); side {
	case "":
	case "controllers":
		controllers.Wrap(stalling)
	case "specs":
		specs.Wrap(stalling)
	default:
		return fmt.Errorf("JITTER is %q, but must be controllers or specs", side)
	}
	return nil
}

// stallingTransport delays requests, answers and the events of watches.
type stallingTransport struct{ next http.RoundTripper }

func (t stallingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	stall(req.Context())
	resp, err := t.next.RoundTrip(req)
	stall(req.Context())
	if err == nil && req.URL.Query().Has("watch") {
		resp.Body = &stallingWatch{ReadCloser: resp.Body, ctx: req.Context()}
	}
	return resp, err
}

type stallingWatch struct {
	io.ReadCloser
	ctx context.Context
	// notBefore keeps a busy watch from falling further and further behind.
	notBefore time.Time
}

func (w *stallingWatch) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	if time.Now().After(w.notBefore) {
		stall(w.ctx)
		w.notBefore = time.Now().Add(maxStall / 10)
	}
	return n, err
}

func stall(ctx context.Context) {
	if rand.N(stallOneIn) != 0 {
		return
	}
	select {
	case <-time.After(rand.N(maxStall)):
	case <-ctx.Done():
	}
}
