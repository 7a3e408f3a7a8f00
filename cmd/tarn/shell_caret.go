package main

import (
	"strings"

	"github.com/rivo/uniseg"
)

// fitCaret cuts the SQL that an error quotes to a terminal's width. If it wrapped, the
// caret on the next line would be under the wrong text.
func fitCaret(message string, width int) string {
	lines := strings.Split(message, "\n")
	if len(lines) < 3 {
		return message
	}
	source, caret := &lines[len(lines)-2], &lines[len(lines)-1]
	column := len(*caret) - len(strings.TrimLeft(*caret, " "))
	if !strings.HasPrefix((*caret)[column:], "^") || uniseg.StringWidth(*source) < width {
		return message
	}
	// The last quarter of the width is kept for what the caret points at.
	skipped, skippedCells := firstCells(*source, column-width*3/4)
	*source, _ = firstCells((*source)[len(skipped):], width)
	*caret = (*caret)[skippedCells:]
	return strings.Join(lines, "\n")
}

// firstCells returns as many whole characters as fit in limit cells, and how many those fill.
func firstCells(text string, limit int) (string, int) {
	size, cells := 0, 0
	for characters := uniseg.NewGraphemes(text); characters.Next() && cells+characters.Width() <= limit; {
		size, cells = size+len(characters.Str()), cells+characters.Width()
	}
	return text[:size], cells
}
