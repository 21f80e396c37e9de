package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestImage(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Image builder")
}

// program writes an ELF file with one segment, and returns its path.
func program(machine elf.Machine, segment elf.ProgType) string {
	GinkgoHelper()
	var file bytes.Buffer
	Expect(binary.Write(&file, binary.LittleEndian, struct {
		elf.Header64
		elf.Prog64
	}{
		elf.Header64{
			Ident:   [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
			Machine: uint16(machine), Version: uint32(elf.EV_CURRENT), Phoff: 64, Phentsize: 56, Phnum: 1,
		},
		elf.Prog64{Type: uint32(segment)},
	})).To(Succeed())
	path := filepath.Join(GinkgoT().TempDir(), "program")
	Expect(os.WriteFile(path, file.Bytes(), 0o600)).To(Succeed())
	return path
}

func expectImageOf(image v1.Image, arch, program string) {
	GinkgoHelper()
	Expect(validate.Image(image)).To(Succeed())
	Expect(image.ConfigFile()).To(And(
		HaveField("OS", "linux"),
		HaveField("Architecture", arch),
		HaveField("Config.Entrypoint", ConsistOf("/machinist")),
		HaveField("Config.User", "65532:65532"),
		HaveField("Config.Labels", HaveKeyWithValue("org.opencontainers.image.version", "v1.2.3")),
	))
	want, err := os.ReadFile(program)
	Expect(err).NotTo(HaveOccurred())
	files := tar.NewReader(mutate.Extract(image))
	Expect(files.Next()).To(And(HaveField("Name", "machinist"), HaveField("Mode", int64(0o755))))
	Expect(io.ReadAll(files)).To(Equal(want))
	Expect(files.Next()).Error().To(MatchError(io.EOF))
}

var _ = Describe("The image builder", func() {
	var amd64, output string

	BeforeEach(func() {
		amd64 = program(elf.EM_X86_64, elf.PT_LOAD)
		output = filepath.Join(GinkgoT().TempDir(), "image.tar")
		GinkgoT().Setenv("DOCKER_CONFIG", GinkgoT().TempDir())
	})

	DescribeTable("writes an archive under the name that it was given", func(ctx SpecContext, tag, want string) {
		Expect(run(ctx, []string{"--tag", tag, "--version", "v1.2.3", "--output", output, amd64}, GinkgoWriter)).To(Succeed())

		Expect(tarball.LoadManifest(func() (io.ReadCloser, error) { return os.Open(output) })).
			To(ConsistOf(HaveField("RepoTags", ConsistOf(want))))
		image, err := tarball.ImageFromPath(output, nil)
		Expect(err).NotTo(HaveOccurred())
		expectImageOf(image, "amd64", amd64)
	},
		Entry("short", "machinist:dev", "machinist:dev"),
		Entry("with a registry", "example.com:5000/infra/machinist:v1", "example.com:5000/infra/machinist:v1"),
		Entry("with no tag", "example.com/machinist", "example.com/machinist:latest"),
	)

	It("pushes an index from which each architecture pulls its own binary", func(ctx SpecContext) {
		server := httptest.NewServer(registry.New(registry.Logger(log.New(GinkgoWriter, "", 0))))
		DeferCleanup(server.Close)
		tag := server.Listener.Addr().String() + "/machinist:v1.2.3"
		arm64 := program(elf.EM_AARCH64, elf.PT_LOAD)

		Expect(run(ctx, []string{"--tag", tag, "--version", "v1.2.3", "--push", amd64, arm64}, GinkgoWriter)).To(Succeed())

		ref, err := name.NewTag(tag)
		Expect(err).NotTo(HaveOccurred())
		for arch, program := range map[string]string{"amd64": amd64, "arm64": arm64} {
			image, err := remote.Image(ref, remote.WithContext(ctx), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
			Expect(err).NotTo(HaveOccurred())
			expectImageOf(image, arch, program)
		}
	})

	It("refuses to guess a registry", func(ctx SpecContext) {
		Expect(run(ctx, []string{"--tag", "machinist:dev", "--push", "no-such-binary"}, GinkgoWriter)).
			To(MatchError(ContainSubstring("names no registry")))
	})

	DescribeTable("refuses a binary that could not start in the image",
		func(ctx SpecContext, machine elf.Machine, segment elf.ProgType, cause string) {
			Expect(run(ctx, []string{"--tag", "machinist:dev", "--output", output, program(machine, segment)}, GinkgoWriter)).
				To(MatchError(ContainSubstring(cause)))
			Expect(output).NotTo(BeAnExistingFile())
		},
		Entry("dynamically linked", elf.EM_X86_64, elf.PT_INTERP, "CGO_ENABLED=0"),
		Entry("for another architecture", elf.EM_S390, elf.PT_LOAD, "EM_S390"),
	)
})
