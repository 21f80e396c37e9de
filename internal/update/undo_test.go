package update

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/machinist-dev/machinist/internal/config/change"
)

// The generators draw from few names, so that configs and trees collide often.

func drawPath(t *rapid.T) string {
	elements := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 1, 3).Draw(t, "path")
	return "/opt/" + strings.Join(elements, "/")
}

func drawText(t *rapid.T) string {
	return rapid.SampledFrom([]string{"", "x", "\x00\xff"}).Draw(t, "text")
}

func drawLinkTarget(t *rapid.T) string {
	return rapid.SampledFrom([]string{"a", "../b", "/opt/c", "/opt/a/b", "/nowhere", "/home"}).Draw(t, "target")
}

func drawUnit(t *rapid.T) types.Unit {
	u := types.Unit{
		Name:    rapid.SampledFrom([]string{"ssh.service", "chrony.service", "getty@tty2.service", "a.service"}).Draw(t, "unit"),
		Enabled: rapid.Ptr(rapid.Bool(), true).Draw(t, "enabled"),
		Mask:    rapid.Ptr(rapid.Bool(), true).Draw(t, "mask"),
	}
	u.Contents = rapid.Ptr(rapid.SampledFrom([]string{"", service, service + "RequiredBy=a.target\n"}), true).Draw(t, "contents")
	if rapid.Bool().Draw(t, "dropin") {
		u.Dropins = []types.Dropin{{Name: "a.conf", Contents: u.Contents}}
	}
	return u
}

func drawConfig(t *rapid.T) Target {
	var items []item
	for _, name := range rapid.SliceOfNDistinct(rapid.Custom(drawPath), 0, 3, rapid.ID).Draw(t, "entries") {
		bits := rapid.SampledFrom([]int{0o700, 0o755}).Draw(t, "mode")
		user := "root"
		if os.Geteuid() == 0 && rapid.Bool().Draw(t, "owned") {
			user = "core"
		}
		items = append(items, []item{
			file(name, drawText(t), mode(bits), owner(user)),
			directory(name, bits, rapid.Bool().Draw(t, "overwrite")),
			link(name, drawLinkTarget(t)),
		}[rapid.IntRange(0, 2).Draw(t, "kind")])
	}
	for _, u := range rapid.SliceOfNDistinct(rapid.Custom(drawUnit), 0, 2, types.Unit.Key).Draw(t, "units") {
		items = append(items, unit(u))
	}
	return config("drawn", items...)
}

// plant adds a random node to the same place on several hosts, if it fits there.
func plant(t *rapid.T, machines ...machine) {
	name, kind, text, target := drawPath(t), rapid.IntRange(0, 2).Draw(t, "kind"), drawText(t), drawLinkTarget(t)
	bits := rapid.SampledFrom([]fs.FileMode{0o700, 0o755, 0o755 | fs.ModeSetgid}).Draw(t, "mode")
	id, xattr := rapid.SampledFrom([]int{0, 0, 7}).Draw(t, "owner"), rapid.Bool().Draw(t, "xattr")
	for _, m := range machines {
		full := m.Path(name)
		// Never go through a link: out here, an absolute one leaves the root.
		for dir := range change.Parents(name) {
			if info, err := os.Lstat(m.Path(dir)); err == nil && !info.IsDir() {
				return
			}
		}
		if _, err := os.Lstat(full); err == nil {
			return
		}
		m.Expect(os.MkdirAll(path.Dir(full), 0o755)).To(Succeed())
		switch kind {
		case 0:
			m.symlink(name, target)
		case 1:
			m.write(name, text, 0o600)
		default:
			m.Expect(os.Mkdir(full, 0o700)).To(Succeed())
		}
		if os.Geteuid() == 0 {
			m.Expect(os.Lchown(full, id, id)).To(Succeed())
		}
		if kind != 0 {
			m.Expect(os.Chmod(full, bits)).To(Succeed())
		}
		if kind != 0 && xattr {
			m.Expect(unix.Setxattr(full, "user.note", []byte(text), 0)).To(Or(Succeed(), MatchError(unix.ENOTSUP)))
		}
	}
}

var _ = Describe("Any sequence of configs", func() {
	It("ends where the last one alone would, and is undone exactly", func() {
		dir, applied := scratch(), 0
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			g := NewGomega(func(message string, _ ...int) { t.Fatal(message) })
			g.Expect(os.RemoveAll(dir)).To(Succeed())
			m, direct := machineIn(filepath.Join(dir, "m"), g), machineIn(filepath.Join(dir, "direct"), g)
			for range rapid.IntRange(0, 8).Draw(t, "nodes") {
				plant(t, m, direct)
			}
			pristine := m.snapshot()

			for i := range rapid.IntRange(1, 6).Draw(t, "configs") {
				target := drawConfig(t)
				target.Name = fmt.Sprint("config-", i)
				err, directErr := m.open(target), direct.open(target)
				if _, refused := errors.AsType[*change.RefusedError](directErr); refused {
					g.Expect(err).To(MatchError(directErr))
					continue
				}
				g.Expect(errors.Join(err, directErr)).To(Succeed())
				applied++
				g.Expect(m.planFor(target).Changes).To(BeEmpty())
				g.Expect(withoutXattrs(m.snapshot())).To(Equal(withoutXattrs(direct.snapshot())))
				direct.update(Target{})
				if rapid.Bool().Draw(t, "commit") {
					g.Expect(m.finish()).To(Succeed())
				}
			}

			m.update(Target{})
			g.Expect(m.snapshot()).To(Equal(pristine))
			g.Expect(direct.snapshot()).To(Equal(pristine))
		})
		Expect(applied).To(BeNumerically(">", 50), "too many of the configs were refused")
	})
})

// withoutXattrs drops what no config describes: a file that happens to match keeps them.
func withoutXattrs(snapshot map[string]string) map[string]string {
	for name, description := range snapshot {
		snapshot[name] = description[:strings.LastIndex(description, " [")]
	}
	return snapshot
}
