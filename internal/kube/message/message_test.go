package message_test

import (
	"errors"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/kube/message"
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

var _ = DescribeTable("LastLines", func(text, want string) {
	Expect(message.LastLines(text, 8)).To(Equal(want))
},
	Entry("keeps what fits", "123\n5678", "123\n5678"),
	Entry("drops whole lines", "a=12345\nb\nc", "b\nc"),
	Entry("keeps the start of a long last line", "a\nkey=12345", "key=1..."),
)

var _ = DescribeTable("MaskLogins", func(text, want string) {
	Expect(message.MaskLogins(text)).To(Equal(want))
},
	Entry("masks a login", "cannot reach http://me:pw@proxy:3128 now", "cannot reach http://<masked>@proxy:3128 now"),
	Entry("masks one that is not escaped", "http://me:p@/w@proxy", "http://<masked>@proxy"),
	Entry("leaves an image's digest", "docker://r.example/os@sha256:00", "docker://r.example/os@sha256:00"),
	Entry("masks a login before a digest", "docker://me:pw@r.example/os@sha256:00", "docker://<masked>@r.example/os@sha256:00"),
	Entry("leaves other text", "http://proxy getty@tty1.service", "http://proxy getty@tty1.service"),
)
