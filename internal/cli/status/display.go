package status

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/machinist-dev/machinist/internal/cli/command"
	"github.com/machinist-dev/machinist/internal/rollout/status"
)

// display shows reports. While they change, --watch redraws a terminal, and gives
// a pipe one after another; --wait alone logs the changes on standard error.
type display struct {
	out, log    *output
	json, watch bool
	// lagging is the time at which each pool began to wait for the manager.
	lagging map[string]time.Time
	// shown is the last report that was written or logged.
	shown  *status.Report
	warned bool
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
		_ = d.log.writeLines(d.log.style().Note(outOfDate(watchErr))) // A broken standard error must not end the wait.
	}
	d.warned = watchErr != nil
	if d.watch {
		return d.append(report, now)
	}
	_ = d.log.writeLines(d.log.style().Changes(ptr.Deref(d.shown, status.Report{}), report, now))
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

// output is a terminal, or a pipe or file.
type output struct {
	io.Writer
	// drawn is what redraw has left above the cursor, on a screen of that size.
	drawn []string
	size  [2]int
}

func (o *output) movesCursor() bool {
	_, _, terminal := command.TerminalSize(o.Writer)
	return terminal && os.Getenv("TERM") != "dumb"
}

func (o *output) style() Style {
	width, _, terminal := command.TerminalSize(o.Writer)
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	return Style{
		Width:   width,
		Color:   o.movesCursor() && os.Getenv("NO_COLOR") == "",
		Unicode: terminal && strings.Contains(strings.ReplaceAll(locale, "-", ""), "utf8"),
	}
}

func (o *output) writeLines(lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := io.WriteString(o, strings.Join(lines, "\n")+"\n")
	return err
}

// redraw replaces the lines that it drew last. If it will be called again, they must
// fit the screen, because the cursor cannot go back to lines that have scrolled away.
func (o *output) redraw(lines []string, again bool) error {
	width, height, _ := command.TerminalSize(o.Writer)
	if room := max(height-1, 2); again && len(lines) > room {
		more := o.style().Note(fmt.Sprintf("(%d more lines)", len(lines)-room+1))
		lines = append(lines[:room-1:room-1], more[0])
	}
	var erase string
	switch size := [2]int{width, height}; {
	case o.drawn == nil:
	case size != o.size:
		// The terminal may have rewrapped the old lines, so their number is unknown.
		erase = "\x1b[H\x1b[J"
	case slices.Equal(lines, o.drawn):
		return nil
	default:
		erase = fmt.Sprintf("\r\x1b[%dA\x1b[J", len(o.drawn))
	}
	o.drawn, o.size = lines, [2]int{width, height}
	// One write, so that the terminal does not show the gap.
	return o.writeLines([]string{erase + strings.Join(lines, "\n")})
}
