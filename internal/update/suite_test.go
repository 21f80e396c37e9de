package update

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/config/ignition"
	"github.com/machinist-dev/machinist/test/simhost"
)

func TestUpdate(t *testing.T) {
	RegisterFailHandler(Fail)
	// The property tests draw the same cases each time, unless -rapid.seed asks for others.
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		NewWithT(t).Expect(flag.Set("rapid.seed", "1")).To(Succeed())
	}
	if testing.Short() {
		// rapid runs a fifth of these.
		NewWithT(t).Expect(flag.Set("rapid.checks", "150")).To(Succeed())
	}
	NewWithT(t).Expect(flag.Set("rapid.nofailfile", "true")).To(Succeed())
	RunSpecs(t, "Update")
}

// machine is a simulated host with its engine.
type machine struct {
	*simhost.Host
	*Engine
	Gomega
	ctx context.Context
}

// scratch prefers memory to a disk, because the engine syncs at every step.
func scratch() string {
	dir, err := os.MkdirTemp("/dev/shm", "machinist-test-")
	if err != nil {
		return GinkgoT().TempDir()
	}
	DeferCleanup(os.RemoveAll, dir)
	return dir
}

func newMachine() machine { return machineIn(scratch(), Default) }

func machineIn(dir string, g Gomega) machine {
	sim, err := simhost.New(dir)
	g.Expect(err).NotTo(HaveOccurred())
	return machine{Host: sim, Engine: New(sim.Host()), Gomega: g, ctx: GinkgoT().Context()}
}

// open plans and applies a target.
func (m machine) open(target Target) error {
	p, err := m.Plan(m.ctx, target)
	if err != nil {
		return err
	}
	return m.Apply(m.ctx, target, p)
}

// finish activates and commits the open trial.
func (m machine) finish() error {
	rebooting, err := m.Activate(m.ctx)
	if err == nil && rebooting {
		err = m.Boot()
	}
	if err != nil {
		return err
	}
	return m.Commit(m.ctx)
}

func (m machine) update(target Target) {
	GinkgoHelper()
	m.Expect(m.open(target)).To(Succeed())
	m.Expect(m.finish()).To(Succeed())
}

func (m machine) planFor(target Target) change.Plan {
	GinkgoHelper()
	p, err := m.Plan(m.ctx, target)
	m.Expect(err).NotTo(HaveOccurred())
	return p
}

func (m machine) status() Status {
	GinkgoHelper()
	status, err := m.Status(m.ctx)
	m.Expect(err).NotTo(HaveOccurred())
	return status
}

// refusal returns why a target is refused, having checked that nothing changed.
func (m machine) refusal(target Target) *change.RefusedError {
	GinkgoHelper()
	before := m.snapshot()
	_, err := m.Plan(m.ctx, target)
	refused, ok := errors.AsType[*change.RefusedError](err)
	m.Expect(ok).To(BeTrue(), "want a refusal, got %v", err)
	m.Expect(m.Apply(m.ctx, target, change.Plan{Actions: change.Actions{{Type: change.Reboot}}})).To(MatchError(refused))
	m.Expect(m.snapshot()).To(Equal(before))
	return refused
}

func (m machine) snapshot() map[string]string {
	GinkgoHelper()
	snapshot, err := m.Snapshot()
	m.Expect(err).NotTo(HaveOccurred())
	return snapshot
}

func (m machine) read(name string) string {
	GinkgoHelper()
	data, err := os.ReadFile(m.Path(name))
	m.Expect(err).NotTo(HaveOccurred())
	return string(data)
}

func (m machine) write(name, contents string, mode fs.FileMode) {
	GinkgoHelper()
	m.Expect(os.MkdirAll(filepath.Dir(m.Path(name)), 0o755)).To(Succeed())
	m.Expect(os.WriteFile(m.Path(name), []byte(contents), 0o600)).To(Succeed())
	m.Expect(os.Chmod(m.Path(name), mode)).To(Succeed())
}

func (m machine) symlink(name, target string) {
	GinkgoHelper()
	m.Expect(os.MkdirAll(filepath.Dir(m.Path(name)), 0o755)).To(Succeed())
	m.Expect(os.Symlink(target, m.Path(name))).To(Succeed())
}

func needRoot() {
	if os.Geteuid() != 0 {
		Skip("only root can give files away")
	}
}

// item adds something to a config.
type item func(*types.Config)

func config(name string, items ...item) Target {
	ign := ignition.Empty()
	for _, add := range items {
		add(&ign)
	}
	raw, err := json.Marshal(ign)
	if err != nil {
		panic(err)
	}
	target := Target{Name: name, Pool: Pool{Name: "worker", UID: "1234"}}
	target.Spec.Config.Raw = raw
	return target
}

func file(name, contents string, edits ...func(*types.File)) item {
	f := types.File{Node: types.Node{Path: name}}
	f.Contents = ignition.Inline([]byte(contents))
	for _, edit := range edits {
		edit(&f)
	}
	return func(c *types.Config) { c.Storage.Files = append(c.Storage.Files, f) }
}

func mode(bits int) func(*types.File) { return func(f *types.File) { f.Mode = &bits } }

func owner(name string) func(*types.File) {
	return func(f *types.File) { f.User.Name, f.Group.Name = &name, &name }
}

func directory(name string, bits int, overwrite bool) item {
	d := types.Directory{Node: types.Node{Path: name, Overwrite: &overwrite}}
	d.Mode = &bits
	return func(c *types.Config) { c.Storage.Directories = append(c.Storage.Directories, d) }
}

func link(name, target string) item {
	l := types.Link{Node: types.Node{Path: name}}
	l.Target = &target
	return func(c *types.Config) { c.Storage.Links = append(c.Storage.Links, l) }
}

func unit(u types.Unit) item {
	return func(c *types.Config) { c.Systemd.Units = append(c.Systemd.Units, u) }
}

const (
	unitDir  = "/etc/systemd/system/"
	wantsDir = unitDir + "multi-user.target.wants/"
	anchor   = "/usr/local/share/ca-certificates/corp.crt"
	service  = "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n"
)
