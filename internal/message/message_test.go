package message_test

import (
	"errors"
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

var _ = DescribeTable("WithoutOutput", func(text, want string) {
	Expect(message.WithoutOutput(text)).To(Equal(want))
},
	Entry("drops what WithOutput has added",
		"run /bin/x: "+message.WithOutput(errors.New("signal: killed"), "a \"b\"; \\\nc").Error()+"; and more", "run /bin/x: signal: killed; and more"),
	Entry("drops each", `run /a: exit status 1: "x"; run /b: exit status 2: "y"`, "run /a: exit status 1; run /b: exit status 2"),
	Entry("drops one that was clipped", `run /a: exit status 1: "secr...`, "run /a: exit status 1"),
	Entry("drops one that was clipped in an escape", `run /a: exit status 1: "secr\`, "run /a: exit status 1"),
	Entry("keeps other quotations", `run /a: exit status 1; check "b" lacks: "c"`, `run /a: exit status 1; check "b" lacks: "c"`),
)
