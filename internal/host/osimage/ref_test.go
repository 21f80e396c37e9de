package osimage

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/config/change"
)

func TestOSImage(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "OS image")
}

var _ = DescribeTable("A new image is verified as the booted one is", func(booted, name, want string) {
	ref := parseOSTree(booted)
	Expect(ref.Name).To(Equal(name))
	Expect(parseOSTree(ref.ostree())).To(Equal(ref))
	Expect(ref.WithURL("example.com/new").ostree()).To(Equal(want + "docker://example.com/new"))
},
	Entry(nil, "ostree-unverified-registry:localhost:5000/os:1", "localhost:5000/os:1", "ostree-unverified-image:"),
	Entry(nil, "ostree-unverified-image:registry:example.com/os", "example.com/os", "ostree-unverified-image:"),
	Entry(nil, "ostree-unverified-image:oci:/srv/os.oci", "/srv/os.oci", "ostree-unverified-image:"),
	Entry(nil, "ostree-image-signed:docker://example.com/os:1", "example.com/os:1", "ostree-image-signed:"),
	Entry(nil, "ostree-remote-registry:os:example.com/os", "example.com/os", "ostree-remote-image:os:"),
	Entry(nil, "ostree-remote-image:os:docker://example.com/os", "example.com/os", "ostree-remote-image:os:"),
)

var _ = Describe("osImageURL", func() {
	It("is an image's name", func() {
		for _, url := range []string{"os", "localhost:5000/a/b_c:V1.2", "example.com/os:1@sha256:" + strings.Repeat("a", 64)} {
			Expect(change.CheckImageURL(url)).To(Succeed())
		}
	})

	It("is nothing else", func() {
		for _, url := range []string{"--apply", "os --apply", "os\n", "/srv/os", "oci:/srv/os", "docker://os", "me:secret@example.com/os"} {
			Expect(change.CheckImageURL(url)).To(MatchError(And(HavePrefix(Field), Not(ContainSubstring("secret")))), url)
		}
	})
})

var _ = It("refuses an unknown kernelType", func() {
	Expect(Requirements(false, "fast")).Error().To(MatchError(HavePrefix(`spec.kernelType: "fast"`)))
})
