package cli

import (
	"fmt"

	"github.com/machinist-dev/machinist/internal/cli/command"
	"github.com/machinist-dev/machinist/internal/config/change"
)

func printChanges(p command.Printer, heading string, changes change.Plan) {
	var lines []string
	for _, change := range changes.Changes {
		lines = append(lines, describe(change))
	}
	if lines = append(lines, changes.Settings...); len(lines) == 0 {
		p.Linef("No changes.")
	}
	p.List(heading, lines)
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
