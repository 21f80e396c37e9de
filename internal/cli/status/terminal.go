package status

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/machinist-dev/machinist/internal/cli/command"
)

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
	_, err := io.WriteString(o, erase+strings.Join(lines, "\n")+"\n")
	return err
}
