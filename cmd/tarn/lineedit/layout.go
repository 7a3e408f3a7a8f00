package lineedit

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

const tabWidth = 4

// view is what the screen should show.
type view struct {
	prompt, continuePrompt, text string
	cursor                       int
}

type place struct{ row, column int }

// layout is a view broken into the rows of a terminal.
type layout struct {
	width       int
	rows        []screenRow
	cursor, end place
}

type screenRow struct {
	text    []byte
	wrapped bool // it continues the row above, which is full
}

func (v view) layOut(width int) *layout {
	l := &layout{width: width, rows: []screenRow{{}}}
	l.addASCII(v.prompt)
	for offset := 0; offset < len(v.text); {
		character, cells := firstCharacter(v.text[offset:])
		if l.end.column > 0 && l.end.column+cells > width {
			l.addASCII(strings.Repeat(" ", width-l.end.column))
		}
		if offset <= v.cursor {
			l.cursor = l.end
		}
		switch offset += len(character); character {
		case "\n":
			l.newRow(false)
			l.addASCII(v.continuePrompt)
		case "\t":
			l.addASCII(strings.Repeat(" ", tabWidth))
		default:
			l.add(harmless(character, cells))
		}
	}
	if v.cursor == len(v.text) {
		l.cursor = l.end
	}
	return l
}

func firstCharacter(text string) (character string, cells int) {
	if text[0] < utf8.RuneSelf && (len(text) == 1 || text[1] < utf8.RuneSelf) {
		return text[:1], 1
	}
	character, _, cells, _ = uniseg.FirstGraphemeClusterInString(text, -1)
	return character, cells
}

// harmless replaces a character that a terminal would obey, or not show at all.
func harmless(character string, cells int) (string, int) {
	if first, _ := utf8.DecodeRuneInString(character); cells == 0 || unicode.IsControl(first) || !utf8.ValidString(character) {
		return string(utf8.RuneError), 1
	}
	return character, cells
}

func (l *layout) addASCII(text string) {
	for i := range len(text) {
		l.add(text[i:i+1], 1)
	}
}

func (l *layout) add(character string, cells int) {
	last := &l.rows[l.end.row]
	last.text = append(last.text, character...)
	if l.end.column += cells; l.end.column >= l.width {
		l.newRow(true)
	}
}

func (l *layout) newRow(wrapped bool) {
	l.rows, l.end = append(l.rows, screenRow{wrapped: wrapped}), place{row: len(l.rows)}
}

// join leaves the wrapping of full rows to the terminal, so that a long line is copied as one.
func join(rows []screenRow) string {
	var out strings.Builder
	for i, r := range rows {
		if i > 0 && (!r.wrapped || len(r.text) == 0) {
			out.WriteString("\n")
		}
		out.Write(r.text)
	}
	return out.String()
}
