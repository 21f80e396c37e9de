package update

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/host/kubelet"
	"github.com/machinist-dev/machinist/internal/host/systemd"
)

// paths is the part that manages files, directories, links and units.
type paths struct {
	host *host.Host
}

// disk is the change.Disk of a host and its store.
type disk struct {
	*host.Host
	store *store
}

func (d disk) ReadOriginal(digest string) ([]byte, error) {
	return d.ReadFile(d.store.original(digest))
}

func (d disk) PredatesOriginal(name, digest string) (bool, error) {
	saved, err := d.Inspect(d.store.original(digest))
	if err != nil {
		return false, err
	}
	// A package's files bear the time of its build, so their modification time says nothing.
	changed, err := d.ChangeTime(name)
	return changed.Before(saved.ModTime), err
}

func (p paths) plan(ctx context.Context, in planInput, out *change.Plan) (step, error) {
	tree, err := p.tree(ctx, in, out)
	if err != nil {
		return nil, err
	}
	diff, err := tree.Diff()
	if err != nil {
		return nil, err
	}
	step := &pathsStep{
		diff: diff, had: in.records.Paths, serial: in.serial,
		writer: writer{host: p.host, store: in.store, contents: diff.Contents, staging: change.TempPrefix + rand.Text()},
	}
	for _, c := range diff.Changes {
		if err := p.host.CheckChange(c); err != nil {
			return nil, change.RefuseHost(fmt.Sprintf("path %q", c.Path), "it cannot be changed: %v", err)
		}
	}
	if len(diff.Changes) > 0 {
		if step.selinux, err = p.host.SELinux(); err != nil {
			return nil, change.RefuseHost("SELinux", "files cannot be labelled: %v", err)
		}
	}
	asIs, err := change.NewTree(disk{p.host, in.store}, nil)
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
	out.Changes, out.Displaced = diff.Changes, nil
	for _, displaced := range diff.Displaced {
		out.Displaced = append(out.Displaced, displaced.Path)
	}
	out.Displaced = sortedUnion(out.Displaced)
	out.Released = append(out.Released, diff.Released...)
	out.Actions = out.Actions.With(actions...)
	return step, nil
}

func (p paths) tree(ctx context.Context, in planInput, out *change.Plan) (*change.Tree, error) {
	entries, err := in.config.StorageEntries()
	if err != nil {
		return nil, err
	}
	tree, err := change.NewTree(disk{p.host, in.store}, withOriginals(in.records.Paths, in.ahead.Originals))
	if err != nil {
		return nil, err
	}
	tree.Ahead, tree.Leaves = *in.ahead, in.IgnoreDrift
	tree.Repairing, tree.Returning = in.repairing, in.returning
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

func (p paths) inspect(records records) ([]change.Drift, error) {
	var drifts []change.Drift
	for _, name := range p.watched(records) {
		m := records.Paths[name]
		problem, err := p.problemAt(name, m)
		if err != nil {
			return nil, err
		}
		if problem != "" {
			drifts = append(drifts, change.Drift{Path: m.Entry, Problem: problem})
		}
	}
	return drifts, nil
}

// problemAt says how a managed path has drifted, if it has.
func (p paths) problemAt(name string, m change.Managed) (_ string, err error) {
	look, wanted := p.host.Inspect, m.Wanted
	if m.KeepsContents {
		// What counts is the file that the entry's path leads to now.
		look, wanted = p.host.Lstat, wanted.Attributes()
		name, err = change.Resolve(p.host, m.Entry)
	} else {
		name, err = change.Follow(p.host, name, wanted.Kind)
	}
	if blocked, ok := errors.AsType[*change.BlockedError](err); ok {
		return blocked.Error(), nil
	} else if err != nil {
		return "", err
	}
	now, err := look(name)
	if err != nil || now.Matches(wanted) {
		return "", err
	}
	return now.Mismatch(wanted), nil
}

type pathsStep struct {
	diff    change.Diff
	had     map[string]change.Managed
	serial  uint64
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
	before, after := map[string]change.Node{}, map[string]change.Node{}
	for i, change := range s.diff.Changes {
		before[change.Path], after[change.Path] = change.From, s.written(change)
		err := s.writer.store.keep(change.Path, change.From)
		if err == nil && s.selinux && !change.To.AttributesOnly() {
			s.diff.Changes[i].To, err = s.writer.host.Label(ctx, change.Path, change.To)
		}
		if err != nil {
			return err
		}
	}
	next.Paths = s.diff.Managed
	log.Paths = pathsLog{Staging: s.writer.staging, Before: before, After: after}
	return s.writer.store.displace(next, s.serial, s.diff.Displaced...)
}

// written returns the pathsLog.After of a change. A file that is made empty is the host's to fill.
func (s *pathsStep) written(c change.Change) change.Node {
	node := c.To.Attributes()
	if c.From.Kind != change.Absent || c.To.Digest != change.Digest(nil) || !s.diff.Managed[c.Path].KeepsContents {
		node.Digest, node.Target = c.To.Digest, c.To.Target
	}
	return node
}

func (s *pathsStep) apply(context.Context) error {
	if err := s.writer.write(s.diff.Changes); err != nil || s.checkpointDir == "" {
		return err
	}
	return kubelet.RemoveCheckpoints(s.writer.host, s.checkpointDir)
}
