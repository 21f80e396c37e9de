package poolspec

import (
	"time"

	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

const (
	day = 24 * time.Hour
	// horizon takes in every change of the clocks, which alone can part windows
	// that cover a whole week.
	horizon = 370 * day
)

// WindowsAt reports whether any of the windows is open at now, and when that changes.
// Windows that touch or overlap count as one. With none it is always open, and
// next is zero if it never closes. Invalid windows are closed.
func WindowsAt(windows []machinistv1.Window, now time.Time) (open bool, next time.Time, err error) {
	schedules, err := parseAll(windows)
	if err != nil || len(schedules) == 0 {
		return err == nil, time.Time{}, err
	}
	until := openUntil(schedules, now)
	if until.Equal(now) {
		return false, firstOpening(schedules, now).UTC(), nil
	}
	for until.Sub(now) < horizon {
		later := openUntil(schedules, until)
		if later.Equal(until) {
			return true, until.UTC(), nil
		}
		until = later
	}
	return true, time.Time{}, nil
}

// openUntil returns the last end of the windows that are open at t, or else t.
func openUntil(schedules []schedule, t time.Time) time.Time {
	until := t
	for _, s := range schedules {
		for opening := range s.openings(t.Add(-s.length)) {
			if opening.After(t) {
				break
			}
			if end := opening.Add(s.length); end.After(until) {
				until = end
			}
		}
	}
	return until
}

func firstOpening(schedules []schedule, after time.Time) (first time.Time) {
	for _, s := range schedules {
		for opening := range s.openings(after) {
			if first.IsZero() || opening.Before(first) {
				first = opening
			}
			break
		}
	}
	return first
}
