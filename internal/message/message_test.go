package message_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/message"
)

var _ = It("lists names in order, counts those past the tenth, and leaves its input alone", func() {
	names := strings.Split("lkjihgfedcba", "")
	Expect(message.List(names, ", ")).To(Equal("a, b, c, d, e, f, g, h, i, j, and 2 more"))
	Expect(names[0]).To(Equal("l"))
})

var _ = DescribeTable("Clip", func(text, want string) {
	Expect(message.Clip(text, 8)).To(Equal(want))
},
	Entry("keeps what fits", "12345678", "12345678"),
	Entry("marks a cut", "123456789", "12345..."),
	Entry("splits no character", "ääääää", "ää..."),
)
