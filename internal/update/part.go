package update

import (
	"context"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
)

// partsOf returns the parts in the order in which they are planned and applied.
// They are undone in reverse. Files come after the packages and accounts that
// they may replace or belong to, and go before a package of theirs is removed.
func partsOf(h *host.Host) []part {
	return []part{
		osImage{host: h, downloaded: &downloaded{}},
		packageInstall{host: h, downloaded: &downloaded{}},
		accounts{host: h},
		paths{host: h},
		packageRemoval{host: h},
		kernelArguments{host: h},
	}
}

// A part is one kind of thing that a config manages. Each has a field of its own
// in records and in undoLog.
type part interface {
	// plan compares a config with the host, and refuses what cannot be done. It
	// adds its changes, releases and actions to p, and writes nothing. The step
	// is nil if there is nothing to change and nothing to record.
	plan(ctx context.Context, in planInput, p *change.Plan) (step, error)
	// undo takes the host back from any point of the step that wrote the log,
	// including a point before its start, or inside an earlier undo.
	undo(ctx context.Context, store *store, log undoLog) error
}

// planInput is what a part plans from.
type planInput struct {
	Options
	config  change.Config
	records records
	store   *store
	// serial is the one that the state will have after the update.
	serial uint64
	// onTrial says that the records are of a config that is not yet committed.
	onTrial bool
	// repairing says that the target is the config that the host has already.
	repairing bool
	// returning says that the target is the last good config, or none at all.
	returning bool
	// ahead is where a part notes what it will have brought to the host by the
	// time that paths are written.
	ahead *change.Ahead
}

// A step is one part's share of an update.
type step interface {
	// prepare saves what undo will need, and fills in the part's fields of the
	// next records and of the log. It writes nowhere but in the store.
	prepare(ctx context.Context, next *records, log *undoLog) error
	// apply changes the host. The log is on the disk by then.
	apply(ctx context.Context) error
}

// A downloader is a step that can fetch things ahead of the drain. Its apply
// must work without that too.
type downloader interface {
	download(ctx context.Context) error
}

// A verifier is a part whose effect can be seen only after activation. A trial
// is not committed until it agrees.
type verifier interface {
	verify(ctx context.Context, records records) error
}

// A finisher is a part that holds something back until its trial is confirmed.
// Commit saves the records afterwards, so finish must bear being repeated.
type finisher interface {
	finish(ctx context.Context, store *store, records *records) error
}

// An inspector is a part that can tell, by reading files alone, where the host
// no longer is as the part left it. Its plan puts that right, except at the
// paths that Options.IgnoreDrift spares.
type inspector interface {
	// watched returns the files whose change can make or end a drift, with no
	// symlink among their parents.
	watched(records records) []string
	inspect(records records) ([]change.Drift, error)
}

// records is what each part remembers about the config that is on the disk.
type records struct {
	Paths           map[string]change.Managed `json:"paths,omitempty"`
	Accounts        accountsRecord            `json:"accounts,omitzero"`
	Packages        packagesRecord            `json:"packages,omitzero"`
	OSImage         osImageRecord             `json:"osImage,omitzero"`
	KernelArguments kernelArgumentsRecord     `json:"kernelArguments,omitzero"`
	// Displaced lists the copies in DisplacedDir.
	Displaced Copies `json:"displaced,omitempty"`
	// StaleTrust says that anchors have changed on an offline root. Unlike any
	// other action, a refresh of the trust store is not made up for by a boot.
	StaleTrust bool `json:"staleTrust,omitempty"`
	// PendingUndo is what an offline root could not undo of an interrupted update.
	PendingUndo pendingUndo `json:"pendingUndo,omitzero"`
}

// undoLog is what each part needs to take back an unfinished update.
type undoLog struct {
	Paths           pathsLog           `json:"paths,omitzero"`
	Accounts        accountsLog        `json:"accounts,omitzero"`
	Packages        packagesLog        `json:"packages,omitzero"`
	OSImage         osImageLog         `json:"osImage,omitzero"`
	KernelArguments kernelArgumentsLog `json:"kernelArguments,omitzero"`
}
