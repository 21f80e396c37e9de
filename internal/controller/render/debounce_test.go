package render

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/kube/timing"
)

var _ = Describe("Debouncing", func() {
	var s debouncer
	at := func(ms int) time.Time { return time.Unix(1000, 0).Add(time.Duration(ms) * time.Millisecond) }

	BeforeEach(func() { s = debouncer{quiet: timing.Default().RenderQuiet} })

	It("waits a second from the last change, however often it is asked", func() {
		s.observe("a", at(0))
		s.observe("b", at(600))
		s.observe("b", at(1200))
		Expect(s.remaining(at(1200))).To(Equal(400 * time.Millisecond))
		Expect(s.remaining(at(1600))).To(BeZero())
	})

	It("waits ten seconds at most, and then starts again", func() {
		for ms := 0; ms <= 9500; ms += 500 {
			s.observe(fmt.Sprint(ms), at(ms))
		}
		Expect(s.remaining(at(9500))).To(Equal(500 * time.Millisecond))
		s.done()
		Expect(s.remaining(at(10000))).To(BeZero())
		s.observe("next", at(10100))
		Expect(s.remaining(at(10100))).To(Equal(time.Second))
	})

	It("does not count time spent waiting for generated configs against a later change", func() {
		s.observe("a", at(0))
		s.observe("b", at(60000))
		Expect(s.remaining(at(60000))).To(Equal(time.Second))
	})
})
