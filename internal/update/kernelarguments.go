package update

import (
	"context"
	"fmt"
	"slices"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/host"
	"github.com/machinist-dev/machinist/internal/host/boot"
)

const kernelArgumentsField = "spec.kernelArguments"

// kernelArguments is the part that manages the kernel's command line.
type kernelArguments struct{ host *host.Host }

type kernelArgumentsLog struct {
	GRUB    grubLog    `json:"grub,omitzero"`
	Entries entriesLog `json:"entries,omitzero"`
}

func (k kernelArguments) plan(ctx context.Context, in planInput, out *change.Plan) (step, error) {
	wanted, err := in.config.KernelArguments()
	if err != nil {
		return nil, err
	}
	if pending := in.records.PendingUndo.Undo.KernelArguments; in.Offline && (pending.GRUB.Regenerate || pending.Entries.Backend != boot.None) {
		out.Deferred = append(out.Deferred, "undo an interrupted change of kernel arguments")
	}
	had := in.records.KernelArguments
	if len(wanted) == 0 && had.Backend == boot.None {
		if len(had.Directories) == 0 {
			return nil, nil
		}
		return k.planDropIn(in, kernelArgumentsRecord{})
	}
	backend, err := boot.Detect(k.host)
	if err != nil {
		return nil, err
	}
	out.Released = append(out.Released, describeArguments("", had.Wanted.Without(wanted))...)
	switch {
	case in.Offline && backend != boot.GRUB:
		if had.Unverified || !slices.Equal(had.Wanted, wanted) {
			out.Deferred = append(out.Deferred, fmt.Sprintf("set the kernel arguments to %q", wanted))
		}
		return nil, nil
	case backend == boot.None && len(wanted) == 0:
		// Our arguments have gone with the boot loader.
		return k.planDropIn(in, kernelArgumentsRecord{})
	case backend == boot.None:
		return nil, change.RefuseHost(kernelArgumentsField, "this host has none of update-grub, grubby and a booted rpm-ostree")
	case had.Backend != boot.None && had.Backend != backend:
		return nil, change.RefuseHost(kernelArgumentsField, "they were set through %s, but this host now has %s", had.Backend, backend)
	}
	if err := backend.Check(wanted); err != nil {
		return nil, change.RefuseHost(kernelArgumentsField, "%v", err)
	}
	if backend == boot.GRUB {
		return k.planGRUB(ctx, in, wanted, out)
	}
	return k.planEntries(ctx, backend, had, wanted, out)
}

func describeArguments(verb string, args boot.Arguments) []string {
	var lines []string
	for _, arg := range args.Masked() {
		lines = append(lines, fmt.Sprintf("%skernel argument %q", verb, arg))
	}
	return lines
}

// describeArgumentChange says how our arguments go from one list to another.
func describeArgumentChange(from, to boot.Arguments) []string {
	lines := slices.Concat(describeArguments("remove ", from.Without(to)), describeArguments("add ", to.Without(from)))
	if len(lines) == 0 && !slices.Equal(from, to) {
		return []string{fmt.Sprintf("reorder the kernel arguments to %q", to)}
	}
	return lines
}

func (k kernelArguments) verify(ctx context.Context, records records) error {
	record := records.KernelArguments
	if !record.Unverified {
		return nil
	}
	running, err := boot.Running(k.host)
	if err != nil {
		return err
	}
	if record.tries() {
		return k.verifyTrialBoot(record, running)
	}
	// Only a removal takes the entries to judge, and /boot may not be mounted.
	entries := []boot.Arguments{nil}
	if len(record.Removed) > 0 {
		if entries, err = record.Backend.Entries(ctx, k.host); err != nil {
			return err
		}
	}
	if err := record.checkInForce(running, entries[0]); err != nil {
		return fmt.Errorf("%s: %w", kernelArgumentsField, err)
	}
	return nil
}

func (k kernelArguments) undo(ctx context.Context, store *store, log undoLog) error {
	if entries := log.KernelArguments.Entries; entries.Backend != boot.None {
		return entries.Backend.Replace(ctx, k.host, entries.Keys, entries.Before)
	}
	return k.undoGRUB(ctx, store, log.KernelArguments.GRUB)
}
