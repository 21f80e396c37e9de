package simhost

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/machinist-dev/machinist/internal/host"
)

// GRUBMenu is the script that the simulated GRUB boots from.
const GRUBMenu = "/boot/grub/grub.cfg"

// GRUB is a host's boot loader, and what the kernel makes of its arguments. It is
// safe for concurrent use.
type GRUB struct {
	host *Host

	mu                      sync.Mutex
	abstraction, fileSystem string
	readOnly                bool
	fatal                   []string
	panics                  int
}

// InstallGRUB is NewGRUB for a test that wants nothing more of it.
func (h *Host) InstallGRUB() error {
	_, err := h.NewGRUB()
	return err
}

// NewGRUB gives the host GRUB as Debian sets it up, with the arguments
// "console=ttyS0 quiet" of its own. update-grub then carries the settings in
// /etc/default to the menu, and each boot carries the menu to /proc/cmdline.
func (h *Host) NewGRUB() (*GRUB, error) {
	g := &GRUB{host: h, fileSystem: "ext2"}
	h.OnBoot(g.boot)
	return g, errors.Join(
		writeFile(h.Path("/etc/default/grub"), "GRUB_CMDLINE_LINUX=\"console=ttyS0\"\nGRUB_CMDLINE_LINUX_DEFAULT=\"quiet\"\n", 0o644),
		h.Install("/usr/sbin/update-grub", func(args ...string) ([]byte, error) { return nil, h.UpdateGRUB(args...) }),
		h.Install("/usr/sbin/grub-probe", g.probe),
		h.Install("/usr/bin/env", g.env),
		h.UpdateGRUB(),
		g.boot(),
	)
}

// PanicOn makes the kernel panic in every boot that has the argument. With a
// panic=N it starts GRUB again, within the same call of Boot; otherwise Boot fails.
func (g *GRUB) PanicOn(argument string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.fatal = append(g.fatal, argument)
}

// Panics counts the boots that have ended in a panic.
func (g *GRUB) Panics() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.panics
}

// StoreOn sets what grub-probe says of /boot, and makes GRUB unable to write there.
func (g *GRUB) StoreOn(abstraction, fileSystem string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.abstraction, g.fileSystem, g.readOnly = abstraction, fileSystem, true
}

func (g *GRUB) probe(args ...string) ([]byte, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	answer, known := map[string]string{"--target=abstraction": g.abstraction, "--target=fs": g.fileSystem}[args[0]]
	if !known {
		return nil, fmt.Errorf("grub-probe %q is not simulated", args)
	}
	return []byte(answer + "\n"), nil
}

func (g *GRUB) env(args ...string) ([]byte, error) {
	if len(args) < 2 || args[1] != "/usr/sbin/update-grub" {
		return nil, fmt.Errorf("env %q is not simulated", args)
	}
	name, value, _ := strings.Cut(args[0], "=")
	return nil, g.host.updateGRUB(map[string]string{name: value}, args[2:])
}

// UpdateGRUB runs the simulated update-grub. Like Debian's, it truncates its
// output and writes it in place; a kill that has been set up can fall in between.
func (h *Host) UpdateGRUB(args ...string) error { return h.updateGRUB(map[string]string{}, args) }

func (h *Host) updateGRUB(environment map[string]string, args []string) error {
	output := GRUBMenu
	if len(args) == 2 && args[0] == "-o" {
		output = args[1]
	} else if len(args) > 0 {
		return fmt.Errorf("update-grub %q is not simulated", args)
	}
	settings, err := h.grubSettings(environment)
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
func (h *Host) grubSettings(settings map[string]string) (map[string]string, error) {
	dropIns, err := filepath.Glob(h.Path("/etc/default/grub.d/*.cfg"))
	if err != nil {
		return nil, err
	}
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
	scriptVariable = regexp.MustCompile(`\$(?:\{(\w+)(?::-(?:\$(\w+))?)?\}|(\w+))`)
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
				names := scriptVariable.FindStringSubmatch(name)
				return cmp.Or(variables[names[1]], variables[names[2]], variables[names[3]])
			})
		case word != "":
			words, word = append(words, word), ""
		}
		line = line[len(token):]
	}
	return words, nil
}
