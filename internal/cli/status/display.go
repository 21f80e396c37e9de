package status

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/machinist-dev/machinist/internal/cli/command"
	"github.com/machinist-dev/machinist/internal/rollout/status"
)

// display shows reports. While they change, --watch redraws a terminal, and gives
// a pipe one after another; --wait alone logs the changes on standard error.
type display struct {
	out, log    *output
	json, watch bool
	// lagging has since when each pool has been waiting for the manager.
	lagging map[string]time.Time
	// shown is the last report that was written or logged.
	shown  *status.Report
	warned bool
}

func newDisplay(cmd *cobra.Command, o options) *display {
	return &display{
		out: &output{Writer: cmd.OutOrStdout()}, log: &output{Writer: cmd.ErrOrStderr()},
		json: o.output == "json", watch: o.watch, lagging: map[string]time.Time{},
	}
}

func (d *display) redraws() bool { return d.watch && !d.json && d.out.movesCursor() }

// update shows a report that more will follow. watchErr says why it may be out of date.
func (d *display) update(report status.Report, watchErr error) error {
	now := time.Now()
	report = d.hideBriefLag(report, now)
	if d.redraws() {
		return d.out.redraw(d.frame(report, watchErr, now), true)
	}
	if watchErr != nil && !d.warned {
		_ = d.log.writeLines(d.log.style().Note(outOfDate(watchErr))) // The report matters, and its log does not.
	}
	d.warned = watchErr != nil
	if d.watch {
		return d.append(report, now)
	}
	if d.shown == nil {
		d.shown = &status.Report{}
	}
	_ = d.log.writeLines(d.log.style().Changes(*d.shown, report, now))
	d.shown = &report
	return nil
}

// finish shows the last report, in full.
func (d *display) finish(report status.Report, watchErr error) error {
	now := time.Now()
	switch {
	case d.redraws():
		return d.out.redraw(d.frame(report, watchErr, now), false)
	case d.watch:
		return d.append(report, now)
	case d.json:
		return command.WriteJSON(d.out, report, "  ")
	case d.shown != nil:
		_ = d.log.writeLines([]string{""})
	}
	return d.out.writeLines(d.out.style().Lines(report, now))
}

func (d *display) frame(report status.Report, watchErr error, now time.Time) []string {
	style := d.out.style()
	if watchErr != nil {
		return append(style.Note(outOfDate(watchErr)), style.Lines(report, now)...)
	}
	return style.Lines(report, now)
}

func outOfDate(watchErr error) string { return "Out of date, and trying again: " + watchErr.Error() }

// append writes a report below the last, if more than the time has changed.
func (d *display) append(report status.Report, now time.Time) error {
	if d.shown != nil && reflect.DeepEqual(withoutEstimates(*d.shown), withoutEstimates(report)) {
		return nil
	}
	d.shown = &report
	if d.json {
		return command.WriteJSON(d.out, report, "")
	}
	return d.out.writeLines(append(append([]string{"--- " + now.Format(time.RFC3339)}, d.out.style().Lines(report, now)...), ""))
}

func withoutEstimates(r status.Report) status.Report {
	r.Pools = slices.Clone(r.Pools)
	for i := range r.Pools {
		r.Pools[i].Estimate = nil
	}
	return r
}

// normalLag is longer than a healthy manager takes to react to a change.
const normalLag = 3 * time.Second

// hideBriefLag removes the notices about a lagging manager until they have lasted for normalLag.
func (d *display) hideBriefLag(r status.Report, now time.Time) status.Report {
	isLag := func(n status.Notice) bool {
		return n.Reason == status.StatusBehind || n.Reason == status.NotRendered || n.Reason == status.RetryPending
	}
	r.Pools = slices.Clone(r.Pools)
	for i, pool := range r.Pools {
		if !slices.ContainsFunc(pool.Notices, isLag) {
			delete(d.lagging, pool.Name)
			continue
		}
		d.lagging[pool.Name] = cmp.Or(d.lagging[pool.Name], now)
		if now.Sub(d.lagging[pool.Name]) < normalLag {
			r.Pools[i].Notices = slices.DeleteFunc(slices.Clone(pool.Notices), isLag)
		}
	}
	return r
}
