// Package status is "machinist status". It reads a cluster, and lays out the report as text for a terminal or a pipe.
package status

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machinist-dev/machinist/internal/cli/command"
	"github.com/machinist-dev/machinist/internal/kube/message"
	"github.com/machinist-dev/machinist/internal/rollout/status"
)

// statusOptions are what the command line asks for.
type statusOptions struct {
	pool, output string
	watch, wait  bool
	timeout      time.Duration
}

// Command returns "machinist status".
func Command() *cobra.Command {
	var o statusOptions
	cmd := &cobra.Command{
		Use:   "status [POOL]",
		Short: "Show where each rollout is, what holds it up, and when it will end",
		Long: `Show where each pool's rollout is, what holds it up, and when it will end.

With --wait, the exit status is 0 once the nodes run the configs as they are now,
and 1 if the rollout is halted, a config is invalid, or the timeout passes.`,
		Example: `  machinist status
  machinist status worker --watch
  kubectl apply -f motd.yaml && machinist status --wait --timeout 1h`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 1 || (len(args) == 1 && args[0] == ""):
				return errors.New("give the name of one pool, such as worker, or none for all")
			case o.output != "text" && o.output != "json":
				return fmt.Errorf("--output is text or json, not %q", o.output)
			case o.timeout < 0:
				return errors.New("--timeout cannot be negative")
			case cmd.Flags().Changed("timeout") && !o.wait:
				return errors.New("--timeout needs --wait")
			}
			return nil
		},
	}
	cmd.Flags().StringVarP(&o.output, "output", "o", "text", "text or json")
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "show each change as it happens")
	cmd.Flags().BoolVar(&o.wait, "wait", false, "wait until the pools are updated, or one is halted")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 0, "how long to wait; 0 is for ever")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	command.OnCluster(cmd, func(c client.WithWatch) error {
		o.pool = cmd.Flags().Arg(0)
		s := &statusRun{statusOptions: o, client: c, reporter: status.NewReporter(), display: newDisplay(cmd, o)}
		return s.run(cmd.Context())
	})
	return cmd
}

// statusRun is one run of the command.
type statusRun struct {
	statusOptions
	client   client.WithWatch
	reporter *status.Reporter
	display  *display
	// last is the newest report, and lost why it may be out of date.
	last status.Report
	lost error
}

// Watches wake the loop at most once in a frame. The tick is for the clock alone.
const (
	statusFrame = 100 * time.Millisecond
	statusTick  = time.Second
)

func (s *statusRun) run(parent context.Context) error {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	if s.timeout > 0 {
		ctx, cancel = context.WithTimeout(ctx, s.timeout)
		defer cancel()
	}
	var err error
	if s.last, err = s.read(ctx); err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("timed out after %s, with no answer from the API server", s.timeout)
	} else if err != nil {
		return err
	}
	if (s.wait && !s.last.Over()) || (s.watch && !s.wait) {
		if err = s.follow(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
	if err := s.display.finish(s.last, s.lost); err != nil || !s.wait {
		return err
	}
	switch {
	case err == nil && len(s.last.Stopped()) > 0:
		return errors.New(describePools(s.last.Stopped()))
	case err == nil:
		return nil
	case parent.Err() != nil:
		return errors.New("interrupted while waiting")
	case s.lost != nil:
		return fmt.Errorf("timed out after %s: %w", s.timeout, s.lost)
	default:
		return fmt.Errorf("timed out after %s: %s", s.timeout, describePools(s.last.Unfinished()))
	}
}

// read reports on the API server's own word.
func (s *statusRun) read(ctx context.Context) (status.Report, error) {
	cluster, err := command.UnlessDone(ctx, func() (*status.Cluster, error) {
		cluster, err := readOverview(ctx, s.client)
		// The output of --wait and --watch ends up in the logs of CI jobs, where journal lines do not belong.
		if err == nil && !s.wait && !s.watch {
			cluster.Rollbacks, err = readRollbacks(ctx, s.client)
		}
		return cluster, err
	})
	if err != nil {
		return status.Report{}, err
	}
	return s.reporter.Report(cluster, s.pool, time.Now())
}

// follow shows each change. It returns nil when a wait is over, with that report in s.last.
func (s *statusRun) follow(ctx context.Context) error {
	m := startMirror(ctx, s.client)
	frames, ticks := time.NewTicker(statusFrame), time.NewTicker(statusTick)
	defer frames.Stop()
	defer ticks.Stop()
	for changed := false; ; {
		if err := s.display.update(s.last, s.lost); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-m.refused:
			return err
		case <-ticks.C:
		case <-m.changed:
			changed = true
			<-frames.C
		}
		cluster, lost := m.snapshot()
		if s.lost = lost; cluster == nil {
			continue
		}
		report, err := s.reporter.Report(cluster, s.pool, time.Now())
		if err == nil && (!s.wait || !report.Over()) {
			s.last = report
			continue
		}
		// Watches do not move in step, and any may lag. So their word ends nothing:
		// it is checked, once for each change.
		if !changed || lost != nil {
			continue
		}
		switch report, err := s.read(ctx); {
		case errors.Is(err, status.ErrNoPool):
			return err
		case err != nil && ctx.Err() == nil:
			s.lost = err
		case err == nil:
			if s.last, changed = report, false; s.wait && report.Over() {
				return nil
			}
		}
	}
}

// describePools says in a line why pools are not updated. The report has the rest.
func describePools(pools []status.Pool) string {
	var parts []string
	for _, pool := range pools {
		part := fmt.Sprintf("pool %s is %s, with %d of %d nodes updated",
			pool.Name, strings.ToLower(string(pool.State)), pool.Counts.Updated, pool.Counts.Total)
		if pool.State == status.Invalid || pool.State == status.Rendering {
			part = "pool " + pool.Name + " has a change that is not rendered"
		}
		var reasons []string
		for _, notice := range pool.Notices {
			if string(notice.Reason) != string(pool.State) {
				reasons = append(reasons, string(notice.Reason))
			}
		}
		if len(reasons) > 0 {
			part += " (" + strings.Join(reasons, ", ") + ")"
		}
		parts = append(parts, part)
	}
	return message.List(parts, "; ")
}
