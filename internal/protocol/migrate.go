package protocol

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	mcfgv1 "github.com/machinist-dev/machinist/api/machineconfiguration/v1"
	machinistv1 "github.com/machinist-dev/machinist/api/machinist/v1alpha1"
)

// Earlier releases kept each field in an annotation of its own. Those are still read, and
// the first write of an order, a drain status or a report replaces them by its JSON.

// oldKey is such an annotation, and a pointer to the field that it has become.
type oldKey struct {
	key   string
	field any
}

const (
	prefix     = machinistv1.GroupName + "/"
	oldHoldKey = prefix + "hold"
	// oldIncompleteSuffix on a config's name has become Report.Incomplete and Order.AcceptsIncomplete.
	oldIncompleteSuffix = "-incomplete"
)

func (o *Order) oldKeys() []oldKey {
	return []oldKey{
		{prefix + "withdrawn", &o.Withdrawn},
		{prefix + "pool", &o.Joined},
		{prefix + "deferred", &o.Deferred},
		{prefix + "policy", &o.PolicyVersion},
		{prefix + "maintenance", &o.Maintenance},
		{oldHoldKey, &o.HeldBy},
		{prefix + "reboot", &o.Reboot},
	}
}

func (d *DrainStatus) oldKeys() []oldKey {
	return []oldKey{
		{prefix + "cordoned", &d.OwnCordon},
		{prefix + "drained-for", &d.DrainedFor},
		{prefix + "maintenance-drained", &d.MaintenanceDrained},
		{prefix + "drain-started", &d.DrainStarted},
		{prefix + "drain-resumed", &d.DrainResumed},
		{prefix + "drain-detaching", &d.DrainDetaching},
		{prefix + "drain-blocked", &d.DrainBlocked},
		{prefix + "drain-waiting", &d.DrainWaiting},
	}
}

func (r *Report) oldKeys() []oldKey {
	return []oldKey{
		{prefix + "attempt", &r.Attempt},
		{prefix + "phase", (*string)(&r.Phase)},
		{prefix + "outcome", (*string)(&r.Outcome)},
		{prefix + "trial", &r.OnTrial},
		{prefix + "reapplied", &r.Reapplied},
		{prefix + "abandoned", &r.RefusedLate},
		{prefix + "drift", (*string)(&r.Drift)},
		{prefix + "in-place", &r.InPlace},
		{prefix + "repairs", &r.Repairs},
		{prefix + "drained-repairs", &r.DrainedRepair},
		{prefix + "rebooting", &r.RebootStarted},
		{prefix + "rebooted", &r.Rebooted},
		{prefix + "reboot-required", &r.RebootRequired},
	}
}

// readOld fills the fields whose old annotations are present, and reports whether any is.
func (a annotations) readOld(keys []oldKey) (found bool) {
	for _, old := range keys {
		text, present := a[old.key]
		if !present {
			continue
		}
		found = true
		switch field := old.field.(type) {
		case *string:
			*field = text
		case *bool:
			*field = true
		case *int64:
			*field = parseNumber(text)
		case *time.Time:
			*field = parseTimes(text)[0]
		case *[3]time.Time:
			*field = parseTimes(text)
		case *Deferral:
			*field = decode[Deferral](text)
		case *StartedReboot:
			field.BootID, field.Request, _ = strings.Cut(text, "/")
		}
	}
	return found
}

// parseTimes returns the end of a list, the latest first. A garbled time reads as none.
func parseTimes(list string) (times [3]time.Time) {
	stamps := strings.Split(list, ",")
	for i := range min(len(stamps), len(times)) {
		parsed, _ := time.Parse(time.RFC3339, stamps[len(stamps)-1-i])
		times[i] = parsed.UTC()
	}
	return times
}

func (a annotations) deleteOld(keys []oldKey) {
	for _, old := range keys {
		delete(a, old.key)
	}
}

func (a annotations) hasOld(keys []oldKey) bool {
	return slices.ContainsFunc(keys, func(old oldKey) bool {
		_, present := a[old.key]
		return present
	})
}

// HasOldReport reports whether a Node's daemon is of an earlier release, or has only just been upgraded.
func HasOldReport(node *corev1.Node) bool {
	a := annotations(node.Annotations)
	return a.hasOld(new(Report).oldKeys()) || (a[mcfgv1.StateAnnotation] != "" && a[machinistv1.ReportAnnotation] == "")
}

// tellOldDaemon moves what such a daemon must not miss to where it looks. Otherwise it could
// reboot a node whose firmware is being flashed, or start an update that has no slot.
func (a annotations) tellOldDaemon(o *Order) {
	a.set(oldHoldKey, o.HeldBy)
	if o.AcceptsIncomplete {
		a[mcfgv1.DesiredConfigAnnotation] += oldIncompleteSuffix
	}
	o.HeldBy, o.AcceptsIncomplete = "", false
}

// NeedsMigration reports whether Migrate would change a Node.
func NeedsMigration(node *corev1.Node) bool {
	a := annotations(node.Annotations)
	order := new(Order).oldKeys()
	if HasOldReport(node) {
		order = slices.DeleteFunc(order, func(old oldKey) bool { return old.key == oldHoldKey })
	} else if strings.HasSuffix(a[mcfgv1.DesiredConfigAnnotation], oldIncompleteSuffix) {
		return true
	}
	return a.hasOld(order) || a.hasOld(new(DrainStatus).oldKeys()) || wholeRollback(node) != nil
}

// Migrate rewrites what an earlier manager has stored on a Node; the daemon rewrites its own
// report. If the Node had a rollback's journal lines, Migrate removes them too, since the
// daemon of that node may never run again. It then returns the report that keeps them.
func Migrate(node *corev1.Node) *machinistv1.RollbackReport {
	EditOrder(node, func(*Order) {})
	EditDrainStatus(node, func(*DrainStatus) {})
	return redactRollback(node)
}
