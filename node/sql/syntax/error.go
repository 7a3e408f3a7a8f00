package syntax

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

const (
	contextBytesMax = 60 // of the source line, on each side of the caret
	excerptBytesMax = 60 // of a token or value quoted in a message
)

// Pos is a byte offset in the text given to [Parse].
type Pos int

// Position returns p. Nodes embed a Pos, and so gain this method.
func (p Pos) Position() Pos { return p }

// Error is a mistake at a known place in SQL text.
type Error struct {
	Pos     Pos
	Message string
}

// Errorf returns an Error at pos.
func Errorf(pos Pos, format string, args ...any) *Error {
	return &Error{Pos: pos, Message: fmt.Sprintf(format, args...)}
}

// Error returns the message without its place, which only the text can give.
func (e *Error) Error() string { return e.Message }

// Describe returns three lines: the place and message, the source around the
// place, and a caret under it. Lines and columns count characters from 1.
func (e *Error) Describe(text string) string {
	at := min(max(int(e.Pos), 0), len(text))
	before := strings.TrimPrefix(text[:at], byteOrderMark)
	line := 1 + strings.Count(before, "\n")
	before = before[strings.LastIndexByte(before, '\n')+1:]
	column := 1 + utf8.RuneCountInString(before)

	after, _, _ := strings.Cut(text[at:], "\n")
	after = harmless(head(strings.TrimSuffix(after, "\r"), contextBytesMax))
	before = harmless(tail(before, contextBytesMax))
	return fmt.Sprintf("line %d, column %d: %s\n%s%s\n%s^",
		line, column, harmless(e.Message), before, after, strings.Repeat(" ", cells(before)))
}

// Excerpt returns as much of s as an error message should show.
func Excerpt(s string) string { return harmless(head(s, excerptBytesMax)) }

func head(s string, size int) string {
	if len(s) <= size {
		return s
	}
	for size > 0 && !utf8.RuneStart(s[size]) {
		size--
	}
	return s[:size] + "..."
}

func tail(s string, size int) string {
	if len(s) <= size {
		return s
	}
	start := len(s) - size
	for start < len(s) && !utf8.RuneStart(s[start]) {
		start++
	}
	return "..." + s[start:]
}

// harmless replaces whatever could move a terminal's cursor or change its state.
func harmless(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsGraphic(r):
			return utf8.RuneError
		}
		return r
	}, s)
}

// cells returns how many terminal cells s fills.
func cells(s string) int {
	total := 0
	for _, r := range s {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.Is(unicode.Mn, r):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			total += 2
		default:
			total++
		}
	}
	return total
}
