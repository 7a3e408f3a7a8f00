package syntax

import "strings"

// This file finds statements in text without parsing them.

// Complete reports whether text ends with the ";" of a statement, which tells a shell to stop
// asking for more lines.
func Complete(text string) bool {
	end := len(Whole(text))
	return end > 0 && scan(text, end).kind == tokenEnd
}

// Whole returns the start of text, through its last ";" outside quotes, comments and a job's BEGIN ... END.
func Whole(text string) string {
	var first, last token
	end, open := 0, 0 // open counts a BEGIN, and each CASE inside it
	for t := scan(text, 0); t.kind != tokenEnd; last, t = t, scan(text, t.end()) {
		if first.text == "" {
			first = t
		}
		switch {
		case t.is("BEGIN") && last.is("AS") && open == 0 && first.isAny("CREATE", "EXPLAIN") && scan(text, t.end()).is("INSERT"):
			open = 1
		case t.is("CASE") && open > 0:
			open++
		case t.is("END") && open > 1:
			open--
		case t.is("END") && scan(text, t.end()).is(";"): // any other is a column
			open = 0
		case t.is(";") && open > 0:
			open = 1
		case t.is(";"):
			first, end = token{}, t.end()
		}
	}
	return text[:end]
}

// TextAt returns the statement that starts at a place, given where the next does or the text ends. Each
// run of blanks and comments becomes one space.
func TextAt(text string, start, next Pos) string {
	var kept strings.Builder
	size, end := 0, int(start)
	for t := scan(text[:next], end); t.kind != tokenEnd; t = scan(text[:next], end) {
		if int(t.pos) > end {
			kept.WriteByte(' ')
		}
		if kept.WriteString(t.text); !t.is(";") {
			size = kept.Len()
		}
		end = t.end()
	}
	return kept.String()[:size]
}
