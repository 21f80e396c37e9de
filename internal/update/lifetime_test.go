package update

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/update/store"
	"github.com/machinist-dev/machinist/test/simhost"
)

var _ = Describe("The state directory", func() {
	var dir string
	BeforeEach(func() { dir = scratch() })

	target := config("image", file("/var/motd", "hello"))
	parents := []string{"/var", "/var/lib"}
	anything := change.Plan{Actions: change.Actions{{Type: change.Reboot}}}
	offline := func(before func(host.Op) error) *Engine {
		h, err := host.New(dir, nil, before)
		Expect(err).NotTo(HaveOccurred())
		return New(h).Offline()
	}
	sound := func() *Engine { return offline(func(host.Op) error { return nil }) }
	revert := func(e *Engine) error {
		ctx := GinkgoT().Context()
		had, err := e.HasState()
		if had {
			err = e.Apply(ctx, Target{}, anything)
		}
		if err == nil {
			_, err = e.Forget(ctx)
		}
		return err
	}
	cycle := func(e *Engine) error {
		if err := e.Apply(GinkgoT().Context(), target, anything); err != nil {
			return err
		}
		return revert(e)
	}
	listing := func() (names []string) {
		Expect(filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
			if name != dir {
				names = append(names, strings.TrimPrefix(name, dir))
			}
			return err
		})).To(Succeed())
		return names
	}

	DescribeTable("goes, and leaves only its empty parents, whichever operation is the last", func(kill bool) {
		for n := 1; ; n += simhost.Stride() {
			writes := 0
			_ = cycle(offline(func(op host.Op) error {
				if op.Kind != host.OpRead {
					writes++
				}
				if writes == n || (kill && writes > n) {
					return syscall.EIO
				}
				return nil
			}))
			if n%2 == 0 {
				Expect(cycle(sound())).To(Succeed())
			} else {
				Expect(revert(sound())).To(Succeed())
			}
			Expect(listing()).To(Or(BeEmpty(), HaveEach(BeElementOf(parents))), "after a fault at operation %d", n)
			if writes < n {
				Expect(n).To(BeNumerically(">", 50))
				return
			}
		}
	},
		Entry("when the engine is killed", true),
		Entry("when it fails", false),
	)

	It("leaves an empty parent that was there", func() {
		Expect(os.Mkdir(dir+"/var", 0o755)).To(Succeed())
		Expect(cycle(sound())).To(Succeed())
		Expect(listing()).To(Equal(parents))
	})

	It("leaves a parent that somebody has come to use", func(ctx SpecContext) {
		Expect(sound().Apply(ctx, target, anything)).To(Succeed())
		Expect(os.Mkdir(dir+"/var/log", 0o755)).To(Succeed())
		Expect(revert(sound())).To(Succeed())
		Expect(listing()).To(Equal([]string{"/var", "/var/lib", "/var/log"}))
	})

	It("is read and removed when an earlier release has noted the parents that it made", func(ctx SpecContext) {
		Expect(os.MkdirAll(dir+change.StateDir, 0o700)).To(Succeed())
		Expect(os.WriteFile(dir+change.StateDir+"/"+stateFile, []byte(`{"version":1,"serial":2,"createdBelow":"/"}`), 0o600)).To(Succeed())
		Expect(sound().Status(ctx)).To(HaveField("Serial", uint64(2)))
		Expect(revert(sound())).To(Succeed())
		Expect(listing()).To(Equal(parents))
	})

	It("is only emptied where a symlink leads to it", func() {
		Expect(os.MkdirAll(dir+"/var/lib", 0o755)).To(Succeed())
		Expect(os.Mkdir(dir+"/data", 0o700)).To(Succeed())
		Expect(os.Symlink("/data", dir+change.StateDir)).To(Succeed())
		before := listing()
		Expect(cycle(sound())).To(Succeed())
		Expect(listing()).To(Equal(before))
	})

	It("stays for a config, a pending reboot, and a file that is not ours", func(ctx SpecContext) {
		m := newMachine()
		m.update(target)
		Expect(m.Forget(ctx)).To(ConsistOf("the config image", "the record of paths"))
		Expect(m.open(Target{})).To(Succeed())
		Expect(m.Forget(ctx)).To(ContainElement("an update that is not yet committed"))
		Expect(m.finish()).To(Succeed())
		m.write(change.StateDir+"/notes", "", 0o600)
		Expect(m.Forget(ctx)).To(ConsistOf(ContainSubstring("notes")))
		Expect(os.Remove(m.Path(change.StateDir + "/notes"))).To(Succeed())
		Expect(m.Forget(ctx)).To(BeEmpty())
		Expect(os.ReadDir(m.Path("/var/lib"))).To(BeEmpty())
	})

	It("is not touched by a preview, which cannot see past an interrupted update", func(ctx SpecContext) {
		m := newMachine()
		m.SetHook(func(op host.Op) error {
			if op == (host.Op{Kind: host.OpRename, Path: "/var/motd"}) {
				return simhost.ErrKilled
			}
			return nil
		})
		Expect(m.open(target)).To(MatchError(simhost.ErrKilled))
		m.Heal()
		Expect(m.Preview(ctx, target)).Error().To(MatchError(ErrInterrupted))
		Expect(m.Path(change.StateDir + "/" + journalFile)).To(BeAnExistingFile())
	})

	DescribeTable("keeps engines apart when it is removed under one that waits for it", func(ctx SpecContext, recreate bool) {
		m := machineIn(dir, Default)
		m.update(Target{})
		unlock, err := m.Host.Host().Lock(ctx, change.StateDir)
		Expect(err).NotTo(HaveOccurred())
		s, err := store.Open(m.Host.Host())
		Expect(err).NotTo(HaveOccurred())

		var unguarded []host.Op
		m.SetHook(func(op host.Op) error {
			if op.Kind == host.OpRename {
				probe, err := os.Open(s.Root() + s.Dir)
				if err != nil || syscall.Flock(int(probe.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
					unguarded = append(unguarded, op)
				}
				_ = probe.Close()
			}
			return nil
		})
		done := make(chan error, 1)
		go func() { done <- m.Apply(ctx, target, anything) }()
		By("waiting until the engine, too, has the directory open")
		Eventually(ctx, func() []string {
			descriptors, _ := filepath.Glob("/proc/self/fd/*")
			return slices.DeleteFunc(descriptors, func(fd string) bool {
				name, _ := os.Readlink(fd)
				return name != m.Path(change.StateDir)
			})
		}).WithTimeout(time.Minute).Should(HaveLen(2))

		Expect(s.Destroy()).To(Succeed())
		if recreate {
			Expect(s.Init()).To(Succeed())
		}
		unlock()
		Expect(<-done).To(Succeed())
		Expect(unguarded).To(BeEmpty())
		Expect(m.status().Trial.Target.Name).To(Equal("image"))
	},
		Entry("and stays away", false),
		Entry("and another takes its place", true),
	)

	It("is gone after rivals have applied and reverted", func() {
		var rivals sync.WaitGroup
		for i := range 4 {
			rivals.Go(func() {
				defer GinkgoRecover()
				for round := range 1 + 24/simhost.Stride() {
					Expect(cycle(sound())).To(Succeed(), "rival %d, round %d", i, round)
				}
			})
		}
		rivals.Wait()
		Expect(listing()).To(Equal(parents))
	})
})
