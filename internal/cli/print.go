package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/machinist-dev/machinist/internal/cli/screen"
	"github.com/machinist-dev/machinist/internal/config/change"
)

// printer writes for a person. A report that cannot be written is no reason to
// stop in the middle of an update, so it has no errors.
type printer struct{ out io.Writer }

func (p printer) linef(format string, args ...any) {
	_, _ = fmt.Fprintln(p.out, escape(fmt.Sprintf(format, args...)))
}

func (p printer) list(heading string, items []string) {
	if len(items) > 0 {
		p.linef("%s", heading)
	}
	for _, item := range items {
		p.linef("  %s", item)
	}
}

func (p printer) changes(heading string, changes change.Plan) {
	var lines []string
	for _, change := range changes.Changes {
		lines = append(lines, describe(change))
	}
	if lines = append(lines, changes.Settings...); len(lines) == 0 {
		p.linef("No changes.")
	}
	p.list(heading, lines)
}

func describe(c change.Change) string {
	if c.To.Kind == change.Absent {
		return fmt.Sprintf("remove %s %s", c.From.Kind, c.Path)
	}
	verb := "update"
	if c.From.Kind == change.Absent {
		verb = "create"
	}
	if c.To.AttributesOnly() {
		verb = "set the mode and owner of"
	}
	if c.To.Kind == change.Symlink {
		return fmt.Sprintf("%s symlink %s -> %s", verb, c.Path, c.To.Target)
	}
	return fmt.Sprintf("%s %s %s (%04o, %d:%d)", verb, c.To.Kind, c.Path, c.To.Mode, c.To.UID, c.To.GID)
}

func warn(cmd *cobra.Command, warnings ...string) {
	for _, text := range warnings {
		printer{cmd.ErrOrStderr()}.linef("machinist: warning: %s", text)
	}
}

// escape keeps text from a config or a host from steering the terminal.
func escape(text string) string { return screen.Escape(text) }
