// Package boot reads and changes the arguments that a host's kernel starts with,
// through GRUB's generated menu, grubby or rpm-ostree.
package boot

import (
	"context"
	"fmt"
	"strings"

	"github.com/machinist-dev/machinist/internal/config/change"
	"github.com/machinist-dev/machinist/internal/config/kernelargs"
	"github.com/machinist-dev/machinist/internal/host"
)

// Backend is the means by which a host's kernel arguments are set. The values are
// host state.
type Backend string

// The back ends. None is for a host that has no other.
const (
	None      Backend = ""
	GRUB      Backend = "GRUB"
	Grubby    Backend = "grubby"
	RPMOSTree Backend = "rpm-ostree"
)

// Detect chooses a host's back end by looking at its files.
func Detect(h *host.Host) (Backend, error) {
	booted, err := h.Lstat("/run/ostree-booted")
	if err != nil {
		return None, err
	}
	if booted.Kind != change.Absent {
		// There, the next deployment discards what any other tool writes to the boot entries.
		return ifInstalled(h, "rpm-ostree", RPMOSTree)
	}
	// Where grubby is installed, update-grub is at most a wrapper script.
	if backend, err := ifInstalled(h, "grubby", Grubby); backend != None || err != nil {
		return backend, err
	}
	return ifInstalled(h, updateGRUB, GRUB)
}

func ifInstalled(h *host.Host, program string, backend Backend) (Backend, error) {
	if has, err := h.Has(program); !has {
		return None, err
	}
	return backend, nil
}

// Check refuses arguments that the back end would not bring to the kernel unchanged.
func (b Backend) Check(args Arguments) error {
	for _, arg := range args {
		if r, unfit := b.mangles(arg); unfit {
			return fmt.Errorf("%s cannot pass on the %q in %q", b, string(r), kernelargs.Masked(arg))
		}
		if name := kernelargs.Key(arg); b == RPMOSTree && name == "ostree" || b == Grubby && (name == "root" || name == "initrd") {
			return fmt.Errorf("%s keeps %s= to itself", b, name)
		}
	}
	return nil
}

// mangles finds a character that the back end would not treat as text.
func (b Backend) mangles(arg string) (rune, bool) {
	switch b {
	case GRUB:
		// GRUB puts a backslash before these, and the kernel does not take it off.
		return firstOf(arg, `\'"`)
	case Grubby:
		// grubby pastes what it takes for the name into a pattern for sed, and in
		// some versions that is everything up to the last equals sign.
		name := arg
		if i := strings.LastIndexByte(arg, '='); i >= 0 {
			name = arg[:i]
		}
		if r, found := firstOf(name, "/+"); found {
			return r, true
		}
		return special(arg)
	default:
		return special(arg)
	}
}

func firstOf(text, characters string) (rune, bool) {
	if i := strings.IndexAny(text, characters); i >= 0 {
		return rune(text[i]), true
	}
	return 0, false
}

// Entries returns the arguments of the host's boot entries. There is at least one.
// GRUB's all come from the same settings, so the first stands for the rest.
func (b Backend) Entries(ctx context.Context, h *host.Host) ([]Arguments, error) {
	switch b {
	case GRUB:
		menu, err := h.ReadFile(Menu)
		return []Arguments{MenuArguments(menu)}, err
	case Grubby:
		return grubbyEntries(ctx, h)
	case RPMOSTree:
		args, err := deploymentArguments(ctx, h)
		return []Arguments{args}, err
	default:
		return nil, fmt.Errorf("unknown boot back end %q", b)
	}
}

// Replace makes args the only arguments with the given keys, in every boot entry.
// It does nothing if they already are. It is not for GRUB, whose menu is generated.
//
// Neither tool can be told which of two equal arguments to remove, and grubby
// drops every argument that has the key of a new one. So all those with one key
// are always written together, whoever they belong to.
func (b Backend) Replace(ctx context.Context, h *host.Host, keys []string, args Arguments) error {
	switch b {
	case Grubby:
		return grubbyReplace(ctx, h, keys, args)
	case RPMOSTree:
		return deploymentReplace(ctx, h, keys, args)
	default:
		return fmt.Errorf("the boot back end %q cannot edit entries", b)
	}
}
