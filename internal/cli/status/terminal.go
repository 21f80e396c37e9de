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

// outlet is an output that may be a terminal.
type outlet struct {
	io.Writer
	// drawn is what redraw has left above the cursor, on a screen of that size.
	drawn []string
	size  [2]int
}

// measure asks each time, as a window can be resized. A terminal may not know its size.
func (o *outlet) measure() (width, height int, terminal bool) {
	if width, height, terminal = command.TerminalSize(o.Writer); !terminal {
		return 0, 0, false
	}
	return cmp.Or(width, 80), cmp.Or(height, 24), true
}

func (o *outlet) movesCursor() bool {
	_, _, terminal := o.measure()
	return terminal && os.Getenv("TERM") != "dumb"
}

func (o *outlet) style() Style {
	width, _, terminal := o.measure()
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	return Style{
		Width:   width,
		Color:   o.movesCursor() && os.Getenv("NO_COLOR") == "",
		Unicode: terminal && strings.Contains(strings.ReplaceAll(locale, "-", ""), "utf8"),
	}
}

func (o *outlet) writeLines(lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := io.WriteString(o, strings.Join(lines, "\n")+"\n")
	return err
}

// redraw replaces the lines that it drew last. If it is to do so again, they have
// to fit: the cursor cannot go back to what has scrolled away.
func (o *outlet) redraw(lines []string, again bool) error {
	width, height, _ := o.measure()
	if room := max(height-1, 2); again && len(lines) > room {
		more := o.style().Note(fmt.Sprintf("(%d more lines)", len(lines)-room+1))
		lines = append(lines[:room-1:room-1], more[0])
	}
	var erase string
	switch size := [2]int{width, height}; {
	case o.drawn == nil:
	case size != o.size:
		// The terminal may have wrapped the old lines anew, so their number is unknown.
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
