// Package command has what all commands share: how they fail, print and reach a cluster.
package command

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// VersionKey is the annotation of the root command that holds Machinist's version.
const VersionKey = "version"

// Version returns the version of the program that cmd is part of.
func Version(cmd *cobra.Command) string { return cmd.Root().Annotations[VersionKey] }

// RunError is an error from a command that was called correctly. Any other error,
// from cobra or from a PreRunE, is a usage error.
type RunError struct{ error }

func (e *RunError) Unwrap() error { return e.error }

// Action turns a command's work into its RunE.
func Action(run func(cmd *cobra.Command) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		if err := run(cmd); err != nil {
			return &RunError{err}
		}
		return nil
	}
}

// Required refuses a flag that is missing or empty, as it is when a shell variable is not set.
func Required(names ...string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		for _, name := range names {
			if cmd.Flags().Lookup(name).Value.String() == "" {
				return fmt.Errorf("--%s is required", name)
			}
		}
		return nil
	}
}

// Printer writes escaped text for a person. It ignores write errors, because they are
// no reason to stop in the middle of an update.
type Printer struct{ io.Writer }

// Stdout returns a Printer for a command's standard output.
func Stdout(cmd *cobra.Command) Printer { return Printer{cmd.OutOrStdout()} }

// Stderr returns a Printer for a command's standard error.
func Stderr(cmd *cobra.Command) Printer { return Printer{cmd.ErrOrStderr()} }

// Linef prints one line.
func (p Printer) Linef(format string, args ...any) {
	_, _ = fmt.Fprintln(p, Escape(fmt.Sprintf(format, args...)))
}

// List prints items under a heading, or nothing if there are none.
func (p Printer) List(heading string, items []string) {
	if len(items) > 0 {
		p.Linef("%s", heading)
	}
	for _, item := range items {
		p.Linef("  %s", item)
	}
}

// Warn prints warnings on standard error.
func Warn(cmd *cobra.Command, warnings ...string) {
	for _, text := range warnings {
		Stderr(cmd).Linef("machinist: warning: %s", text)
	}
}

// Escape quotes control characters, so that text from a config, a host or a cluster cannot control the terminal.
func Escape(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// WriteJSON writes a value on one line if indent is empty. Like Escape, it quotes all
// control characters, also those that JSON allows.
func WriteJSON[T any](out io.Writer, value T, indent string) error {
	var encoded, safe strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range encoded.String() {
		if r == '\n' || unicode.IsPrint(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(out, safe.String())
	return err
}

// TerminalSize reports whether out is a terminal, and its size. It asks each time, because
// a window can be resized, and assumes 80x24 for a terminal that does not know its size.
func TerminalSize(out io.Writer) (width, height int, isTerminal bool) {
	file, isFile := out.(*os.File)
	if !isFile {
		return 0, 0, false
	}
	width, height, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0, 0, false
	}
	return cmp.Or(width, 80), cmp.Or(height, 24), true
}
