package cli

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"time"

	sddaemon "github.com/coreos/go-systemd/v22/daemon"
	"github.com/go-logr/logr"
	"github.com/spf13/cobra"

	"github.com/machinist-dev/machinist/internal/cli/command"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/update/guard"
)

// maxBootDelay is how long the guard may hold up a boot. It is within the unit's
// TimeoutStartSec, after which systemd would kill a rollback.
const maxBootDelay = 3 * time.Minute

func guardCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "guard",
		Short:  "Undo a change that is not confirmed in time; machinist-guard.service runs this",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: command.Action(func(cmd *cobra.Command) error {
			if os.Getenv("NOTIFY_SOCKET") == "" {
				return errors.New("the guard runs only under systemd: use `systemctl restart machinist-guard`")
			}
			h, err := host.Open("/")
			if err != nil {
				return err
			}
			log := logr.FromSlogHandler(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			ready := sync.OnceFunc(func() {
				if _, err := sddaemon.SdNotify(false, sddaemon.SdNotifyReady); err != nil {
					log.Error(err, "Cannot tell systemd to go on")
				}
			})
			defer time.AfterFunc(maxBootDelay, ready).Stop()
			guard.Run(logr.NewContext(cmd.Context(), log), guard.Options{Host: h, Ready: ready})
			return nil
		}),
	}
}

// ownProgram opens the running binary, even if its file has been replaced.
func ownProgram() (io.ReadCloser, error) { return os.Open("/proc/self/exe") }
