package status

import (
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/machinist-dev/machinist/internal/cli/command"
)

// Style is what the output can show. The zero Style suits a pipe.
type Style struct {
	// Width is the most columns that a line may take, or zero for any number.
	Width   int
	Color   bool
	Unicode bool
}

// color is a parameter of the escape sequence SGR.
type color string

const (
	plain  color = ""
	bold   color = "1"
	dim    color = "2"
	red    color = "31"
	green  color = "32"
	yellow color = "33"
	cyan   color = "36"
)

// span is text in one color.
type span struct {
	text  string
	color color
}

// page collects lines. All text gets there through write, which escapes it.
type page struct {
	Style
	lines []string
}

// write adds spans as one line, or wraps them and indents the further lines.
func (p *page) write(indent int, spans ...span) {
	var cells []cell
	for _, s := range spans {
		for _, r := range command.Escape(s.text) {
			cells = append(cells, cell{r, s.color})
		}
	}
	for margin := 0; ; margin = min(indent, p.Width/2+p.Width/4) {
		end := len(cells)
		if p.Width > 0 {
			end = breakAt(cells, p.Width-margin)
		}
		p.lines = append(p.lines, strings.Repeat(" ", margin)+p.paint(cells[:end]))
		for cells = cells[end:]; len(cells) > 0 && cells[0].r == ' '; {
			cells = cells[1:]
		}
		if len(cells) == 0 {
			return
		}
	}
}

type cell struct {
	r     rune
	color color
}

// breakAt returns how many cells go on a line: whole words, unless one alone is too long.
func breakAt(cells []cell, room int) int {
	used, gap := 0, 0
	for i, c := range cells {
		if c.r == ' ' && i > 0 && cells[i-1].r != ' ' {
			gap = i
		}
		if used += runewidth.RuneWidth(c.r); used > room && gap > 0 {
			return gap
		} else if used > room {
			return max(i, 1)
		}
	}
	return len(cells)
}

func (p *page) paint(cells []cell) string {
	for len(cells) > 0 && cells[len(cells)-1].r == ' ' {
		cells = cells[:len(cells)-1]
	}
	var line strings.Builder
	for i, c := range cells {
		painted := p.Color && c.color != plain
		if painted && (i == 0 || cells[i-1].color != c.color) {
			line.WriteString("\x1b[" + string(c.color) + "m")
		}
		line.WriteRune(c.r)
		if painted && (i == len(cells)-1 || cells[i+1].color != c.color) {
			line.WriteString("\x1b[0m")
		}
	}
	return line.String()
}

func (p *page) fits(columns int) bool { return p.Width == 0 || columns <= p.Width }

// Note lays out a remark about the report, such as that it is out of date.
func (s Style) Note(text string) []string {
	p := page{Style: s}
	p.write(0, span{text, yellow})
	return p.lines
}
