package simhost

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/machinist-dev/machinist/internal/host"
)

// GRUBMenu is the script that the simulated GRUB boots from.
const GRUBMenu = "/boot/grub/grub.cfg"

// InstallGRUB gives the host GRUB as Debian sets it up, with the arguments
// "console=ttyS0 quiet" of its own. update-grub then carries the settings in
// /etc/default to the menu, and each boot carries the menu to /proc/cmdline.
func (h *Host) InstallGRUB() error {
	h.OnBoot(h.bootFromMenu)
	return errors.Join(
		writeFile(h.Path("/etc/default/grub"), "GRUB_CMDLINE_LINUX=\"console=ttyS0\"\nGRUB_CMDLINE_LINUX_DEFAULT=\"quiet\"\n", 0o644),
		h.Install("/usr/sbin/update-grub", func(args ...string) ([]byte, error) { return nil, h.UpdateGRUB(args...) }),
		h.UpdateGRUB(),
		h.bootFromMenu(),
	)
}

// UpdateGRUB runs the simulated update-grub. Like Debian's, it truncates its
// output and writes it in place; a kill that has been set up can fall in between.
func (h *Host) UpdateGRUB(args ...string) error {
	output := GRUBMenu
	if len(args) == 2 && args[0] == "-o" {
		output = args[1]
	} else if len(args) > 0 {
		return fmt.Errorf("update-grub %q is not simulated", args)
	}
	settings, err := h.grubSettings()
	if err != nil {
		return err
	}
	if err := writeFile(h.Path(output), "", 0o600); err != nil {
		return err
	}
	if err := h.before(host.Op{Kind: host.OpWrite, Path: output}); err != nil {
		return err
	}
	return writeFile(h.Path(output), fmt.Sprintf("menuentry 'Debian' {\n\tlinux\t/boot/vmlinuz root=/dev/vda1 ro %s %s\n}\n",
		settings["GRUB_CMDLINE_LINUX"], settings["GRUB_CMDLINE_LINUX_DEFAULT"]), 0o600)
}

// grubSettings reads the settings as a shell would, if they are one assignment a line.
func (h *Host) grubSettings() (map[string]string, error) {
	dropIns, err := filepath.Glob(h.Path("/etc/default/grub.d/*.cfg"))
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for _, name := range append([]string{h.Path("/etc/default/grub")}, dropIns...) {
		data, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(data)) {
			words, err := scriptWords(line, settings)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			for _, word := range words {
				variable, value, assigns := strings.Cut(word, "=")
				if !assigns {
					return nil, fmt.Errorf("%s: the command %q is not simulated", name, word)
				}
				settings[variable] = value
			}
		}
	}
	return settings, nil
}

func (h *Host) bootFromMenu() error {
	menu, err := os.ReadFile(h.Path(GRUBMenu))
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(menu)) {
		if !strings.HasPrefix(line, "\tlinux\t") {
			continue
		}
		words, err := scriptWords(line, nil)
		if err != nil {
			return fmt.Errorf("%s: %w", GRUBMenu, err)
		}
		for i, word := range words {
			if words[i] = strings.NewReplacer(`\`, `\\`, `'`, `\'`, `"`, `\"`).Replace(word); strings.Contains(word, " ") {
				words[i] = `"` + words[i] + `"`
			}
		}
		return h.SetCommandLine("BOOT_IMAGE=" + strings.Join(words[1:], " "))
	}
	return fmt.Errorf("the host cannot boot: %s has no entry", GRUBMenu)
}

// SetCommandLine sets what the running kernel says that it was started with.
func (h *Host) SetCommandLine(line string) error {
	name := h.Path("/proc/cmdline")
	if err := writeFile(name+".new", line+"\n", 0o444); err != nil {
		return err
	}
	return os.Rename(name+".new", name)
}

var (
	scriptToken    = regexp.MustCompile("^(?:\\s+|'[^']*'|\"[^\"`\\\\]*\"|\\\\.|[^\\s'\"\\\\`;&|<>(){}]+)")
	scriptVariable = regexp.MustCompile(`\$(?:\{\w+(?::-)?\}|\w+)`)
)

// scriptWords splits a line in the syntax that the shell and GRUB share. Anything
// but words, quotes and variables is an error.
func scriptWords(line string, variables map[string]string) ([]string, error) {
	var words []string
	word := ""
	for line += "\n"; line != "" && (word != "" || line[0] != '#'); {
		token := scriptToken.FindString(line)
		switch {
		case token == "":
			return nil, fmt.Errorf("syntax that is not simulated, at %q", line)
		case token[0] == '\'':
			word += token[1 : len(token)-1]
		case token[0] == '\\':
			word += token[1:]
		case strings.TrimSpace(token) != "":
			word += scriptVariable.ReplaceAllStringFunc(strings.Trim(token, `"`), func(name string) string {
				return variables[strings.Trim(name, "${}:-")]
			})
		case word != "":
			words, word = append(words, word), ""
		}
		line = line[len(token):]
	}
	return words, nil
}
