package update

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/coreos/ignition/v2/config/v3_5/types"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/test/simhost"
)

var _ = Describe("Accounts in a hostile home", func() {
	const secret, sshDir = "/vault/authorized_keys", "/home/core/.ssh"
	var m machine
	start := func(dir string) {
		Expect(os.RemoveAll(dir)).To(Succeed())
		m = acctMachine(dir, Default)
		m.write(secret, "top secret\n", 0o600)
	}
	// Each trap takes the place of whatever is there.
	inKeyFile := func(plant func(name string) error) func() {
		return func() {
			Expect(os.MkdirAll(m.Path(sshDir), 0o700)).To(Succeed())
			m.acctGive(sshDir)
			Expect(os.RemoveAll(m.Path(acctCoreKeys))).To(Succeed())
			Expect(plant(m.Path(acctCoreKeys))).To(Succeed())
		}
	}
	expectUnharmed := func() {
		GinkgoHelper()
		Expect(os.ReadDir(m.Path("/vault"))).To(HaveLen(1))
		if info, err := os.Lstat(m.Path(acctCoreKeys)); err == nil && info.Size() > 1<<20 {
			Expect(os.Remove(m.Path(acctCoreKeys))).To(Succeed())
		}
		tree := m.snapshot()
		Expect(tree[secret]).To(HavePrefix(`-rw------- 0:0 "top secret\n"`))
		Expect(tree["/vault"]).To(HavePrefix("drwxr-xr-x 0:0"))
		Expect(tree).NotTo(ContainElement(And(ContainSubstring("top secret"), Not(HavePrefix("-rw------- 0:0")))))
	}

	DescribeTableSubtree("with", func(trap func(), why string) {
		one, two := config("a", acctKeys("core", acctKeyA)), config("b", acctKeys("core", acctKeyB))
		BeforeEach(func() {
			needRoot()
			start(scratch())
		})

		It("adds no key, reports drift, and holds up no other update", func() {
			m.update(one)
			trap()
			Expect(m.acctDrifts()).To(ConsistOf(HaveField("Problem", ContainSubstring(why))))
			_, err := m.Plan(m.ctx, two)
			Expect(err).To(And(BeAssignableToTypeOf(&change.RefusedError{}), MatchError(ContainSubstring(why))))
			m.update(config("c", acctKeys("core", acctKeyA), file("/etc/motd", "")))
			m.update(Target{})
			expectUnharmed()
		})

		It("is safe whenever it is swapped in", func() {
			m.update(one)
			var moments []int
			first := m.Ops()
			m.SetHook(func(op host.Op) error {
				if strings.HasPrefix(op.Path, sshDir) {
					moments = append(moments, m.Ops()-first)
				}
				return nil
			})
			Expect(m.Apply(m.ctx, two, change.Plan{})).To(Succeed())
			Expect(len(moments)).To(BeNumerically(">", 8))
			for _, n := range moments {
				start(m.Root())
				m.update(one)
				at := m.Ops() + n
				m.SetHook(func(host.Op) error {
					if m.Ops() == at {
						trap()
					}
					return nil
				})
				_ = m.Apply(m.ctx, two, change.Plan{})
				m.update(Target{})
				expectUnharmed()
			}
		})
	},
		Entry("a symlink for authorized_keys", inKeyFile(func(name string) error { return os.Symlink("../../.."+secret, name) }), "a symlink"),
		Entry("a hard link", inKeyFile(func(name string) error { return os.Link(m.Path(secret), name) }), "hard link"),
		Entry("a hard link that has outlived its other name", inKeyFile(func(name string) error {
			return os.WriteFile(name, []byte("top secret\n"), 0o600)
		}), "private to another user"),
		Entry("a pipe", inKeyFile(func(name string) error { return unix.Mkfifo(name, 0o600) }), "pipe"),
		Entry("a huge file", inKeyFile(func(name string) error {
			Expect(os.WriteFile(name, nil, 0o600)).To(Succeed())
			m.acctGive(acctCoreKeys)
			return os.Truncate(name, 1<<40)
		}), "larger than"),
		Entry("a symlink for .ssh", func() {
			Expect(os.RemoveAll(m.Path(sshDir))).To(Succeed())
			m.symlink(sshDir, "../../vault")
		}, ".ssh is a symlink"),
	)

	It("does not give the user's own contents the setuid bit of an original", func() {
		needRoot()
		start(scratch())
		m.write(acctCoreKeys, "a program", 0o755|os.ModeSetuid)
		m.update(config("a", acctKeys("core", acctKeyA)))
		m.acctReplace(acctCoreKeys, "a program", "the user's program")
		m.update(Target{})
		Expect(m.snapshot()[acctCoreKeys]).To(HavePrefix("-rwxr-xr-x 0:0"))
	})

	It("does not give away a private directory that is renamed to .ssh", func() {
		needRoot()
		start(scratch())
		m.write("/home/core/private/file", "", 0o644)
		Expect(os.Chmod(m.Path("/home/core/private"), 0o700)).To(Succeed())
		m.SetHook(func(host.Op) error {
			if _, err := os.Stat(m.Path(sshDir)); err == nil {
				m.Heal()
				Expect(syscall.Rename(m.Path("/home/core/private"), m.Path(sshDir))).To(Succeed())
			}
			return nil
		})
		target := config("a", acctKeys("core", acctKeyA))
		Expect(m.open(target)).To(MatchError(host.ErrNotTheirs))
		Expect(m.snapshot()[sshDir]).To(HavePrefix("drwx------ 0:0"))
		Expect(m.refusal(target)).To(MatchError(ContainSubstring("private to another user")))
	})
})

var _ = Describe("Accounts in an interrupted update", func() {
	var (
		dir        string
		old, fresh map[string]string
		ops        []host.Op
	)
	before := config("old", acctKeys("core", acctKeyA), acctKeys("root", acctKeyA))
	after := config("new", file("/etc/motd", "new", owner("alice")), acctKeys("core", acctKeyB),
		acctUser(types.PasswdUser{Name: "alice", PasswordHash: new(acctHash), Groups: []types.Group{"adm"}}))
	start := func() machine {
		Expect(os.RemoveAll(dir)).To(Succeed())
		m := acctMachine(dir, Default)
		Expect(m.Apply(m.ctx, before, change.Plan{})).To(Succeed())
		return m
	}
	run := func(m machine) error { return m.Apply(m.ctx, after, change.Plan{}) }
	BeforeEach(func() {
		needRoot()
		dir, ops = scratch(), nil
		m := start()
		old = m.acctTree()
		m.SetHook(func(op host.Op) error { ops = append(ops, op); return nil })
		Expect(run(m)).To(Succeed())
		fresh = m.acctTree()
	})
	// atEveryOp keeps its host for as long as that ends up at the old config.
	atEveryOp := func(reads bool, try func(m machine, n int)) {
		Expect(len(ops)).To(BeNumerically(">", 100))
		m := start()
		for n, op := range simhost.FaultPoints(ops, reads) {
			By(fmt.Sprintf("operation %d: %v", n, op))
			try(m, n)
			m.Heal()
			Expect(m.Recover(m.ctx)).To(Succeed())
			name := m.status().Trial.Target.Name
			if tree, want := m.acctTree(), map[string]map[string]string{"old": old, "new": fresh}[name]; !maps.Equal(tree, want) {
				Expect(tree).To(BeComparableTo(want))
			}
			Expect(os.ReadDir(m.Path(change.StateDir))).To(HaveLen(2))
			if name == "new" {
				m = start()
			}
		}
	}
	killBeforeTheEnd := func(m machine) {
		m.KillAt(slices.Index(ops, host.Op{Kind: host.OpRename, Path: change.StateDir + "/" + stateFile}) + 1)
		Expect(run(m)).To(MatchError(simhost.ErrKilled))
		m.Heal()
	}

	It("end wholly old or new when any one operation fails", func() {
		atEveryOp(true, func(m machine, n int) {
			m.FailAt(n, syscall.EIO)
			if err := run(m); err != nil {
				Expect(err.Error()).NotTo(MatchRegexp("secret|AAAA"))
			}
		})
	})

	It("end wholly old or new when the engine is killed at any operation", func() {
		atEveryOp(false, func(m machine, n int) {
			m.KillAt(n)
			_ = run(m)
		})
	})

	It("need no space to go back when the disk fills at any operation", func() {
		atEveryOp(false, func(m machine, n int) {
			full := m.Ops() + n
			m.SetHook(func(op host.Op) error {
				// A directory that was removed has left the room that it needs to come back.
				if m.Ops() >= full && (op.Kind == host.OpWrite || op.Kind == host.OpCreate && op.Path != "/root/.ssh") {
					return syscall.ENOSPC
				}
				return nil
			})
			_ = run(m)
			Expect(m.Recover(m.ctx)).To(Succeed())
		})
	})

	It("survive being killed at any operation of the recovery", func() {
		m := start()
		for n, done := 1, false; !done; n += simhost.Stride() {
			killBeforeTheEnd(m)
			m.killAtWrite(n)
			done = m.Recover(m.ctx) == nil
			m.Heal()
			Expect(m.Recover(m.ctx)).To(Succeed())
			Expect(m.acctTree()).To(Equal(old))
		}
	})

	It("keep what others change between the crash and the recovery", func() {
		m := start()
		killBeforeTheEnd(m)
		m.acctAppend("/etc/passwd", "bob:x:1002:1002::/home/bob:/bin/sh")
		m.acctReplace("/etc/group", "adm:x:4:alice", "adm:x:4:alice,bob")
		m.acctAppend(acctCoreKeys, acctForeignKey)
		Expect(m.Recover(m.ctx)).To(Succeed())
		Expect(m.read("/etc/passwd")).To(HaveSuffix("/home/core:/bin/bash\nbob:x:1002:1002::/home/bob:/bin/sh\n"))
		Expect(m.read("/etc/group")).To(And(ContainSubstring("adm:x:4:bob\n"), Not(ContainSubstring("alice"))))
		Expect(m.read(acctCoreKeys)).To(Equal(acctForeignKey + "\n" + acctKeyA + "\n"))
	})

	It("go back when the state is on another file system", func() {
		m := start()
		killBeforeTheEnd(m)
		m.SetHook(func(op host.Op) error {
			if op == (host.Op{Kind: host.OpRename, Path: "/etc/passwd"}) {
				m.Heal()
				return syscall.EXDEV
			}
			return nil
		})
		Expect(m.Recover(m.ctx)).To(Succeed())
		Expect(m.acctTree()).To(Equal(old))
	})
})

func acctDrawHost(t *rapid.T, m machine) {
	for _, edit := range rapid.SliceOfNDistinct(rapid.IntRange(0, 7), 0, 8, rapid.ID).Draw(t, "oddities") {
		switch edit {
		case 0:
			m.acctReplace("/etc/passwd", "core:x:1000:1000:", "core:*:1000:1000:caf\xe9")
		case 1:
			m.acctReplace("/etc/shadow", "core:!:20000:0:99999:7:::\n", "")
		case 2:
			m.acctReplace("/etc/group", "adm:x:4:", "# comment\n\nadm:x:4:nobody,core")
		case 3:
			m.acctReplace("/etc/group", "core:x:1000:\n", "core:x:1000:\n+:::")
		case 4:
			m.Expect(os.Remove(m.Path("/etc/gshadow"))).To(Succeed())
		case 5:
			m.Expect(os.MkdirAll(m.Path("/root/.ssh"), 0o755)).To(Succeed())
		case 6:
			m.Expect(unix.Setxattr(m.Path("/etc/shadow"), "user.note", []byte("x"), 0)).To(Or(Succeed(), MatchError(unix.ENOTSUP)))
		default:
			keys := rapid.SampledFrom([]string{"", "\n", acctKeyA, acctKeyA + "\r\n", acctForeignKey + "\n#\xff"}).Draw(t, "keys")
			m.write(acctCoreKeys, keys, rapid.SampledFrom([]os.FileMode{0o600, 0o644}).Draw(t, "mode"))
			m.acctGive(acctCoreKeys)
		}
	}
}

func acctDrawConfig(t *rapid.T) Target {
	maybe := func(label string, values ...string) *string {
		return rapid.Ptr(rapid.SampledFrom(values), true).Draw(t, label)
	}
	var items []item
	groups := []string{"adm"}
	if rapid.Bool().Draw(t, "ops") {
		items, groups = append(items, acctGroup(types.PasswdGroup{Name: "ops", PasswordHash: maybe("hash", "$1", "$2")})), append(groups, "ops")
	}
	for _, name := range rapid.SliceOfDistinct(rapid.SampledFrom([]string{"root", "core", "nobody"}), rapid.ID).Draw(t, "users") {
		u := types.PasswdUser{
			Name: name, PasswordHash: maybe("hash", "$1", "*"), Gecos: maybe("gecos", "a", "b"), PrimaryGroup: maybe("primary", groups...),
			SSHAuthorizedKeys: rapid.SliceOfDistinct(rapid.SampledFrom([]types.SSHAuthorizedKey{acctKeyA, acctKeyB}), rapid.ID).Draw(t, "keys"),
		}
		if group := maybe("group", groups...); group != nil {
			u.Groups = []types.Group{types.Group(*group)}
		}
		items = append(items, acctUser(u))
	}
	if dir := maybe("file", "/home/core/.ssh", "/root/.ssh", "/nonexistent"); dir != nil {
		items = append(items, file(*dir+"/config", ""))
	}
	if dir := maybe("directory", "/home/core/.ssh", "/root/.ssh"); dir != nil {
		items = append(items, directory(*dir, rapid.SampledFrom([]int{0o700, 0o750}).Draw(t, "mode"), false))
	}
	return config("drawn", items...)
}

var _ = Describe("Accounts after any sequence of configs", func() {
	It("are undone exactly", func() {
		needRoot()
		dir := scratch()
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			story := "\nafter the configs"
			g := NewGomega(func(message string, _ ...int) { t.Fatal(message, story) })
			g.Expect(os.RemoveAll(dir)).To(Succeed())
			m := acctMachine(dir, g)
			acctDrawHost(t, m)
			pristine := m.snapshot()
			for range rapid.IntRange(1, 5).Draw(t, "configs") {
				target := acctDrawConfig(t)
				story += fmt.Sprintf("\n%s", target.Spec.Config.Raw)
				m.update(target)
				g.Expect(m.acctDrifts()).To(BeEmpty())
				g.Expect(m.planFor(target)).To(And(HaveField("Settings", BeEmpty()), HaveField("Changes", BeEmpty())))
			}
			m.update(Target{})
			g.Expect(m.snapshot()).To(BeComparableTo(pristine))
		})
	})
})
