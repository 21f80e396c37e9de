package systemd

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/host/health"
	"github.com/machinist-dev/machinist/internal/kube/message"
)

// Activator carries out the actions of one update.
type Activator struct {
	Host *host.Host
	// done has each unit under its own name, so that an alias does not restart it twice.
	done []change.Action
}

// Run carries out an action through systemd.
func (a *Activator) Run(ctx context.Context, action change.Action) (err error) {
	switch action.Type {
	case change.DaemonReload:
		_, err = a.Host.Run(ctx, "systemctl", "daemon-reload")
	case change.Sysctl:
		_, err = a.Host.Run(ctx, "systemd-sysctl", "--prefix=/"+action.Name)
		err = message.MaskError(err, maskSysctls)
	case change.LoadModules:
		err = a.service(ctx, change.Action{Type: change.Restart, Name: change.ModulesUnit})
	case change.Reload, change.TryRestart, change.Restart:
		err = a.service(ctx, action)
	default:
		err = fmt.Errorf("%s is not a systemd action", action.Type)
	}
	return err
}

func (a *Activator) service(ctx context.Context, action change.Action) error {
	if err := a.Host.Live(); err != nil {
		return err
	}
	unit, err := ShowOne(ctx, a.Host, action.Name)
	if err != nil {
		return err
	}
	verb := verbFor(action.Type, unit)
	canonical := change.Action{Type: action.Type, Name: unit.Name}
	if verb == "" || slices.Contains(a.done, canonical) {
		return nil
	}
	if unit.Failed() || unit.Unsteady() || unit.Active == "activating" {
		// A service that a bad config broke may have hit its start limit, or be one start short of it.
		if _, err := a.Host.Run(ctx, "systemctl", "reset-failed", "--", action.Name); err != nil {
			return err
		}
	}
	if _, err := a.Host.Run(ctx, "systemctl", verb, "--", action.Name); err != nil {
		return err
	}
	a.done = append(a.done, canonical)
	return nil
}

// These find a value, and a malformed line, in the quoted errors of systemd-sysctl.
var (
	sysctlValue = regexp.MustCompile(`(Couldn't write ').*?(' to '|$)`)
	sysctlLine  = regexp.MustCompile(`(Line is not an assignment)(?:[^\\"]|\\[^n])*`)
)

// maskSysctls is for parameters that are keys, such as net.ipv4.tcp_fastopen_key.
func maskSysctls(text string) string {
	return sysctlLine.ReplaceAllString(sysctlValue.ReplaceAllString(text, "${1}"+message.Mask+"${2}"), "${1}")
}

// verbFor returns what to ask of systemctl, if anything.
func verbFor(action change.ActionType, unit health.Unit) string {
	switch {
	case unit.Gone() && action == change.Restart && unit.Active != "inactive" && !unit.Failed():
		return "stop"
	case unit.Gone():
		return ""
	case action == change.Restart, unit.Failed():
		// The change may be the revert of what made the service fail.
		return "restart"
	case unit.Active == "inactive":
		return "" // It reads its configuration when it starts.
	case action == change.Reload:
		return "reload-or-restart"
	default:
		return "restart"
	}
}
