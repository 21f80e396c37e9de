package harness

import (
	"net/http"
	"sync"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/test/fixture"
)

// Tries are the times at which a client has sent some request.
type Tries struct {
	mu    sync.Mutex
	times []time.Time
}

// RecordTimes records when the requests that match are sent, and has answer deal with them if it is not nil.
func RecordTimes(link *fixture.Link, matches func(fixture.Request) bool, answer fixture.Interceptor) *Tries {
	t := &Tries{}
	link.Intercept(func(r fixture.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if !matches(r) {
			return send()
		}
		t.mu.Lock()
		t.times = append(t.times, time.Now())
		t.mu.Unlock()
		if answer == nil {
			return send()
		}
		return answer(r, send)
	})
	return t
}

// Span waits for that many tries, and returns the time from the first to the last of them.
func (t *Tries) Span(tries int) time.Duration {
	ginkgo.GinkgoHelper()
	var times []time.Time
	gomega.Eventually(func() int {
		t.mu.Lock()
		defer t.mu.Unlock()
		times = t.times
		return len(times)
	}).Should(gomega.BeNumerically(">=", tries))
	return times[tries-1].Sub(times[0])
}
