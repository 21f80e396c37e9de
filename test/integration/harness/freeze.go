package harness

import (
	"net/http"
	"sync"

	"github.com/onsi/ginkgo/v2"

	"github.com/machinist-dev/machinist/test/fixture"
)

// Freeze stops a client just before it sends a request.
type Freeze struct {
	// Reached is closed when the client has come to the request.
	Reached chan struct{}
	// Answered receives the HTTP status of the first request that was held.
	Answered chan int
	// Thaw lets the client go on.
	Thaw func()
}

// FreezeAt holds every request with that verb and resource until it is thawed.
func FreezeAt(link *fixture.Link, verb, resource string) *Freeze {
	return freezeAt(link, func(r fixture.Request) bool { return r.Verb == verb && r.Resource == resource })
}

// FreezeAtNode holds every patch of one Node until it is thawed. A manager taints the
// nodes that wait while it starts the first, so any of those patches may come first.
func FreezeAtNode(link *fixture.Link, name string) *Freeze {
	return freezeAt(link, func(r fixture.Request) bool { return r.Verb == "patch" && r.Resource == "nodes" && r.Name == name })
}

func freezeAt(link *fixture.Link, holds func(fixture.Request) bool) *Freeze {
	gate := make(chan struct{})
	f := &Freeze{Reached: make(chan struct{}), Answered: make(chan int, 1), Thaw: sync.OnceFunc(func() { close(gate) })}
	var once sync.Once
	link.Intercept(func(r fixture.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if !holds(r) {
			return send()
		}
		first := false
		once.Do(func() { first = true; close(f.Reached) })
		select {
		case <-gate:
		case <-r.Cancelled:
		}
		resp, err := send()
		if first && err == nil {
			f.Answered <- resp.StatusCode
		}
		return resp, err
	})
	ginkgo.DeferCleanup(f.Thaw)
	return f
}
