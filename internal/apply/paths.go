package apply

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/host/kubelet"
	"github.com/machinist-dev/machinist/internal/host/systemd"
	"github.com/machinist-dev/machinist/internal/plan"
)

// paths is the part that manages files, directories, links and units.
type paths struct {
	host *host.Host
}

// pathsLog is the undo log of paths.
type pathsLog struct {
	// Staging is the name of the update's temporary directories.
	Staging string `json:"staging,omitempty"`
	// Before is what was at each path that the update changes.
	Before map[string]plan.Node `json:"before,omitempty"`
}

// disk is the plan.Disk of a host and its store.
type disk struct {
	*host.Host
	store *store
}

func (d disk) ReadOriginal(digest string) ([]byte, error) {
	return d.ReadFile(d.store.original(digest))
}

func (p paths) plan(ctx context.Context, in planInput, out *plan.Plan) (step, error) {
	tree, err := p.tree(ctx, in, out)
	if err != nil {
		return nil, err
	}
	diff, err := tree.Diff()
	if err != nil {
		return nil, err
	}
	step := &pathsStep{
		diff: diff, had: in.records.Paths,
		writer: writer{host: p.host, store: in.store, contents: diff.Contents, staging: plan.TempPrefix + rand.Text()},
	}
	for _, change := range diff.Changes {
		if err := p.host.CheckChange(change); err != nil {
			return nil, plan.RefuseHost(fmt.Sprintf("path %q", change.Path), "it cannot be changed: %v", err)
		}
	}
	if len(diff.Changes) > 0 {
		if step.selinux, err = p.host.SELinux(); err != nil {
			return nil, plan.RefuseHost("SELinux", "files cannot be labelled: %v", err)
		}
	}
	asIs, err := plan.NewTree(disk{p.host, in.store}, nil)
	if err != nil {
		return nil, err
	}
	// An image has no guard yet, and the way back has to be open whatever it changes.
	if !in.Offline && !in.returning {
		if err := tree.CheckMounts(asIs); err != nil {
			return nil, err
		}
	}
	actions, err := cost(in.Policy, diff.Changes, asIs, tree)
	if err != nil {
		return nil, err
	}
	if in.Offline {
		actions = step.takeReset(actions)
	}
	if in.Offline && len(diff.Changes) > 0 && p.host.BootsWithSELinux() {
		tree.Defer("relabel the files for SELinux, with setfiles or /.autorelabel")
	}
	out.Changes = diff.Changes
	out.Released = append(out.Released, diff.Released...)
	out.Actions = out.Actions.With(actions...)
	return step, nil
}

func (p paths) tree(ctx context.Context, in planInput, out *plan.Plan) (*plan.Tree, error) {
	entries, err := in.config.StorageEntries()
	if err != nil {
		return nil, err
	}
	tree, err := plan.NewTree(disk{p.host, in.store}, withOriginals(in.records.Paths, in.ahead.Originals))
	if err != nil {
		return nil, err
	}
	tree.Ahead, tree.Leaves = *in.ahead, in.Leaves
	tree.Repairing = in.repairing
	if in.Offline {
		// An image that is being built may get a unit after its config.
		tree.Defer = func(work string) {
			if !slices.Contains(out.Deferred, work) {
				out.Deferred = append(out.Deferred, work)
			}
		}
	}
	if err := tree.Put(entries...); err != nil {
		return nil, err
	}
	if err := systemd.PutUnits(tree, in.config.Ignition.Systemd.Units); err != nil {
		return nil, err
	}
	if err := putCRIO(tree, entries); err != nil {
		return nil, err
	}
	return tree, p.putKubelet(ctx, in, tree, entries)
}

func (paths) watched(records records) []string {
	var names []string
	for name, m := range records.Paths {
		if m.Entry != "" {
			names = append(names, name)
		}
	}
	return names
}

func (p paths) inspect(records records) ([]plan.Drift, error) {
	var drifts []plan.Drift
	for _, name := range p.watched(records) {
		now, err := p.host.Inspect(name)
		if err != nil {
			return nil, err
		}
		if m := records.Paths[name].Given(now); !now.Matches(m.Wanted) {
			drifts = append(drifts, plan.Drift{Path: m.Entry, Problem: now.Mismatch(m.Wanted)})
		}
	}
	return drifts, nil
}

func (p paths) undo(_ context.Context, store *store, log undoLog) error {
	before := log.Paths.Before
	names := slices.Sorted(maps.Keys(before))
	w := writer{host: p.host, store: store, staging: log.Paths.Staging}
	if err := w.sweep(names); err != nil {
		return err
	}
	var changes []plan.Change
	returning := map[string]bool{}
	for _, name := range names {
		// An earlier undo may have died before it made its work durable.
		if err := p.host.SyncDir(path.Dir(name)); err != nil {
			return err
		}
		now, err := p.host.Inspect(name)
		if err != nil {
			return err
		}
		parent, err := p.host.Lstat(path.Dir(name))
		if err != nil {
			return err
		}
		// If somebody has taken the directory away since, insisting on the path
		// would block the engine for good.
		if !now.Restores(before[name]) && (parent.Kind == plan.Directory || returning[path.Dir(name)]) {
			changes = append(changes, plan.Change{Path: name, From: now, To: before[name]})
			returning[name] = before[name].Kind == plan.Directory
		}
	}
	return w.write(changes)
}

type pathsStep struct {
	diff    plan.Diff
	had     map[string]plan.Managed
	writer  writer
	selinux bool
	// checkpointDir, if set, is to lose the kubelet's checkpoints.
	checkpointDir string
}

func (s *pathsStep) prepare(ctx context.Context, next *records, log *undoLog) error {
	// A file that already matches is saved too: it may not match for ever.
	for _, name := range slices.Sorted(maps.Keys(s.diff.Managed)) {
		if had, known := s.had[name]; !known || had.Original.Digest != s.diff.Managed[name].Original.Digest {
			if err := s.writer.store.keep(name, s.diff.Managed[name].Original); err != nil {
				return err
			}
		}
	}
	before := map[string]plan.Node{}
	for i, change := range s.diff.Changes {
		before[change.Path] = change.From
		err := s.writer.store.keep(change.Path, change.From)
		if err == nil && s.selinux {
			s.diff.Changes[i].To, err = s.writer.host.Label(ctx, change.Path, change.To)
		}
		if err != nil {
			return err
		}
	}
	next.Paths = s.diff.Managed
	log.Paths = pathsLog{Staging: s.writer.staging, Before: before}
	return nil
}

func (s *pathsStep) apply(context.Context) error {
	if err := s.writer.write(s.diff.Changes); err != nil || s.checkpointDir == "" {
		return err
	}
	return kubelet.RemoveCheckpoints(s.writer.host, s.checkpointDir)
}
