package soak_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/test/fixture"
	"github.com/machinist-dev/machinist/test/simhost"
	"github.com/machinist-dev/machinist/test/simnode"
	"github.com/machinist-dev/machinist/test/soak/observer"
)

var errDead = errors.New("the daemon was killed")

// machine is a node, with its host's record.
type machine struct {
	simnode.Node
	line
	uid      types.UID
	etcd     bool
	powerOff func()
	gone     atomic.Bool
	// fuse is how many more changes to the host the daemon lives to make, if it is above zero.
	fuse atomic.Int32
	// dead fails the host's operations until the next daemon starts. The guard's writes burn the
	// fuse too, even between two daemons, so dead is set before the kill and cannot outlast it.
	dead atomic.Bool

	mu   sync.Mutex
	acts []observer.Act
}

// join adds a machine to the cluster.
func (w *world) join(ctx context.Context, custom, etcd bool) error {
	w.mu.Lock()
	name := fmt.Sprint("node-", len(w.machines))
	w.mu.Unlock()
	h, err := simhost.New(filepath.Join(w.dir, name))
	if err != nil {
		return err
	}
	node := fixture.Node(name)
	if custom {
		node.Labels[observer.CustomLabel] = ""
	}
	if etcd {
		node.Labels[observer.EtcdLabel] = "true"
	}
	if err := insist(ctx, func() error {
		if err := client.IgnoreAlreadyExists(w.Create(ctx, node.DeepCopy())); err != nil {
			return err
		}
		return w.Get(ctx, client.ObjectKeyFromObject(node), node)
	}); err != nil {
		return err
	}

	log, m := w.log(name), &machine{uid: node.UID, etcd: etcd}
	m.Name, m.Host, m.Downtime, m.Kubelet = name, h, 300*time.Millisecond, w.Client
	m.Config, m.Logger = m.connect(w).Config(w.plane.Config), logr.FromSlogHandler(slog.NewTextHandler(log, nil))
	power, cut := context.WithCancel(ctx)
	m.Revive = func() { m.dead.Store(false) }
	h.SetHook(func(op host.Op) error { return m.before(power, w, op) })
	h.OnBoot(func() error { return m.note(power, w, "") })
	stopped := make(chan struct{})
	m.powerOff = func() { m.gone.Store(true); cut(); <-stopped }
	w.serve(func() error {
		defer close(stopped)
		defer log.Close()
		return m.Run(power)
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.machines = append(w.machines, m)
	return nil
}

// insist tries until it succeeds, or ctx ends.
func insist(ctx context.Context, try func() error) error {
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(context.Context) (bool, error) { return try() == nil, nil })
}

// living returns the machines that have not vanished.
func (w *world) living() []*machine {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.machines), func(m *machine) bool { return m.gone.Load() })
}

func (m *machine) before(ctx context.Context, w *world, op host.Op) error {
	if m.dead.Load() {
		return errDead
	}
	if op.Kind != host.OpRename && op.Kind != host.OpRemove {
		return nil
	}
	if m.fuse.Load() > 0 && m.fuse.Add(-1) == 0 {
		w.count("fault: daemon killed in mid-update")
		m.dead.Store(true)
		m.KillDaemon()
		return errDead
	}
	if !followed(op.Path) {
		return nil
	}
	return m.note(ctx, w, op.Path)
}

// followed leaves out the temporary files beside those of the configs.
func followed(path string) bool {
	dir, name := filepath.Split(path)
	return (dir == observer.Cheap || dir == observer.Dear) && strings.HasPrefix(name, configPrefix)
}

// note holds the host up until it has learnt the cluster's revision.
func (m *machine) note(ctx context.Context, w *world, path string) error {
	var nodes corev1.NodeList
	if err := insist(ctx, func() error { return w.List(ctx, &nodes, client.MatchingFields{"metadata.name": m.Name}) }); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.acts = append(m.acts, observer.Act{Revision: observer.Revision(nodes.ResourceVersion), Files: m.files(), Path: path})
	return nil
}

func (m *machine) files() observer.Files {
	files := observer.Files{}
	for _, dir := range []string{observer.Cheap, observer.Dear} {
		entries, _ := os.ReadDir(m.Host.Path(dir))
		for _, entry := range entries {
			if contents, err := os.ReadFile(m.Host.Path(dir + entry.Name())); err == nil && followed(dir+entry.Name()) {
				files[dir+entry.Name()] = string(contents)
			}
		}
	}
	return files
}

func (m *machine) record() observer.Host {
	m.mu.Lock()
	defer m.mu.Unlock()
	return observer.Host{Node: m.uid, Acts: slices.Clone(m.acts), Files: m.files()}
}
