package apply

import (
	"context"

	"github.com/machinist-dev/machinist/internal/plan"
)

// A part is one kind of thing that a config manages. Parts are applied in the
// order of Engine.parts and undone in reverse. A new one gets a field of its own
// in records and in undoLog, and its fields leave the list in plan.Parse.
type part interface {
	// plan compares a config with the host, and refuses what cannot be done. It
	// adds its changes, releases and actions to p, and writes nothing.
	plan(ctx context.Context, in planInput, p *plan.Plan) (step, error)
	// undo takes the host back from any point of the step that wrote the log,
	// including a point inside an earlier undo.
	undo(ctx context.Context, store *store, log undoLog) error
}

// planInput is what a part plans from.
type planInput struct {
	config  plan.Config
	records records
	store   *store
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

// records is what each part remembers about the config that is on the disk.
type records struct {
	Paths map[string]plan.Managed `json:"paths,omitempty"`
}

// undoLog is what each part needs to take back an unfinished update.
type undoLog struct {
	Paths pathsLog `json:"paths,omitzero"`
}
