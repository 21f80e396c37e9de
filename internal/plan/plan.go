// Package plan decides what a config means for one host: which paths change,
// what that costs in disruption, and what the host cannot do. It sees the host
// only through the read-only Disk that it is given.
package plan

import "fmt"

// Plan is what it takes to bring a host to a target.
type Plan struct {
	// Changes are the paths that differ from the target, parents first.
	Changes []Change
	// Released names the managed entries that the target gives up.
	Released []string
	// Actions put the changes into force. They include what an earlier update
	// still owes.
	Actions Actions
}

// Empty reports whether there is nothing to change and nothing owed.
func (p Plan) Empty() bool { return len(p.Changes) == 0 && len(p.Actions) == 0 }

// NeedsDrain reports whether the node must be drained before anything is written.
func (p Plan) NeedsDrain() bool { return p.Actions.NeedsDrain() }

// NeedsReboot reports whether the plan ends in a reboot.
func (p Plan) NeedsReboot() bool { return p.Actions.Has(Reboot) }

// Removals names the managed entries that the target gives up, even those whose
// bytes would stay the same.
func (p Plan) Removals() []string { return p.Released }

// RefusedError says that a config cannot be applied to this host. Nothing has
// been changed when it is returned.
type RefusedError struct {
	// Subject is the field, path or unit that is refused.
	Subject string
	// Reason says why. It never quotes the contents of a file.
	Reason string
	// Permanent is true when the config alone is the cause, and false when
	// mending the host could clear the refusal.
	Permanent bool
}

func (e *RefusedError) Error() string { return e.Subject + ": " + e.Reason }

// RefuseConfig returns the refusal of something that no host could apply.
func RefuseConfig(subject, format string, args ...any) error {
	return &RefusedError{Subject: subject, Reason: fmt.Sprintf(format, args...), Permanent: true}
}

// RefuseHost returns the refusal of something that this host cannot apply as it is now.
func RefuseHost(subject, format string, args ...any) error {
	return &RefusedError{Subject: subject, Reason: fmt.Sprintf(format, args...)}
}
