package update

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/coreos/ignition/v2/config/v3_5/types"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/host/users"
)

// accounts is the part that manages users, groups, passwords and SSH keys.
type accounts struct{ host *host.Host }

type (
	accountsRecord = users.Record
	accountsLog    = users.Log
)

func (a accounts) plan(ctx context.Context, in planInput, out *change.Plan) (step, error) {
	if p := in.config.Ignition.Passwd; len(p.Users)+len(p.Groups) == 0 && in.records.Accounts.Empty() {
		return nil, nil
	}
	update, err := users.Plan(ctx, a.host, users.Request{
		Config: in.config.Ignition, Record: in.records.Accounts, Paths: in.records.Paths,
		Leaves: in.IgnoreDrift, Now: time.Now(), Offline: in.Offline, PackagesAhead: in.ahead.Packages,
		CheckHome: func(dir string) error {
			// A home may be wherever a config could put a directory.
			tree, err := change.NewTree(disk{a.host, in.store}, nil)
			if err != nil {
				return err
			}
			return tree.Put(change.Entry{Path: dir, Kind: change.Directory})
		},
	})
	if err != nil {
		return nil, err
	}
	out.Released = append(out.Released, update.Released...)
	if len(update.Settings) > 0 {
		out.Settings = append(out.Settings, update.Settings...)
		out.Actions = out.Actions.With(in.Policy.Passwd()...)
	}
	in.ahead.Accounts = append(in.ahead.Accounts, update.Created...)
	in.ahead.Files = in.ahead.Files || len(update.Settings)+len(update.Bequeathed) > 0
	in.ahead.Originals = update.Bequeathed
	return accountsStep{update: update, store: in.store}, a.costFollowUps(in, update, out)
}

// costFollowUps adds the cost of what the paths will find to do only after this
// part: a file that matches until then, or a directory that is not empty until then.
func (a accounts) costFollowUps(in planInput, update *users.Update, out *change.Plan) error {
	var changes []change.Change
	storage := in.config.Ignition.Storage
	for dir, original := range update.Bequeathed {
		origin := in.records.Paths[dir].Origin
		stays := slices.ContainsFunc(storage.Directories, func(d types.Directory) bool { return d.Path == origin.Entry })
		if original.Kind == change.Absent && !stays {
			changes = append(changes, change.Change{Origin: origin, Path: dir})
		}
	}
	for _, file := range storage.Files {
		if slices.ContainsFunc(update.Log().Changes, func(c users.Change) bool { return c.Path == file.Path }) {
			changes = append(changes, change.Change{Origin: change.Origin{Entry: file.Path}, Path: file.Path})
		}
	}
	if len(changes) == 0 {
		return nil
	}
	asIs, err := change.NewTree(disk{a.host, in.store}, nil)
	if err != nil {
		return err
	}
	cost, err := in.Policy.Cost(changes, asIs, asIs)
	out.Actions = out.Actions.With(cost...)
	return err
}

func (a accounts) undo(ctx context.Context, store *store, log undoLog) error {
	return users.Undo(ctx, a.host, log.Accounts, store.dir)
}

func (a accounts) watched(records records) []string { return users.Watched(a.host, records.Accounts) }

func (a accounts) inspect(records records) ([]change.Drift, error) {
	return users.Inspect(a.host, records.Accounts)
}

type accountsStep struct {
	update *users.Update
	store  *store
}

func (s accountsStep) prepare(_ context.Context, next *records, log *undoLog) error {
	next.Accounts, log.Accounts = s.update.Record, s.update.Log()
	if s.update.Record.Empty() {
		next.Accounts = accountsRecord{}
	}
	next.Paths = withOriginals(next.Paths, s.update.Bequeathed)
	return nil
}

// withOriginals returns the managed paths with other originals for some
// directories, so that the paths put back what accounts can no longer.
func withOriginals(paths map[string]change.Managed, originals map[string]change.Node) map[string]change.Managed {
	all := map[string]change.Managed{}
	maps.Copy(all, paths)
	for dir, original := range originals {
		managed := all[dir]
		managed.Original, managed.Wanted.Kind = original, change.Directory
		all[dir] = managed
	}
	return all
}

func (s accountsStep) apply(ctx context.Context) error { return s.update.Apply(ctx, s.store.dir) }
