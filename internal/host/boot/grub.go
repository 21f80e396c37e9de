package boot

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/host"
)

const (
	// Menu is the script that GRUB runs at boot.
	Menu = "/boot/grub/grub.cfg"

	updateGRUB = "update-grub"
)

// DropIn returns the contents of change.GRUBDropIn for arguments that GRUB.Check accepts.
//
// The shell reads that file and pastes the variable into a GRUB script, so there
// is a layer of quotes for each. This variable, unlike GRUB_CMDLINE_LINUX, comes
// last on the line, where it wins, and is left out of the recovery entries.
func DropIn(args Arguments) []byte {
	return fmt.Appendf(nil, `# Written by Machinist from spec.kernelArguments. Do not edit.
GRUB_CMDLINE_LINUX_DEFAULT="${GRUB_CMDLINE_LINUX_DEFAULT:-} "%s
`, host.ShellQuote(script(args)))
}

// script returns the arguments as words of a GRUB script.
func script(a Arguments) string {
	words := slices.Clone(a)
	for i, word := range words {
		if special.MatchString(word) {
			words[i] = "'" + word + "'"
		}
	}
	return strings.Join(words, " ")
}

// GenerateMenu returns what the menu should be under the host's present settings,
// by way of a scratch file. Left to itself, update-grub may truncate the menu and
// write it in place, and a power cut then leaves a host that cannot boot.
func GenerateMenu(ctx context.Context, h *host.Host, scratch string) ([]byte, error) {
	if _, err := run(ctx, h, nil, updateGRUB, "-o", scratch); err != nil {
		return nil, err
	}
	return h.ReadFile(scratch)
}

// MenuArguments returns the arguments of the first Linux entry in a menu. It leaves variables as they are.
func MenuArguments(menu []byte) Arguments {
	for line := range strings.Lines(string(menu)) {
		words := slices.DeleteFunc(Arguments(host.SplitWords(line, "'")), func(word string) bool { return word == "" })
		if len(words) > 1 && slices.Contains([]string{"linux", "linux16", "linuxefi"}, words[0]) {
			return words[2:].ForKernel()
		}
	}
	return nil
}
