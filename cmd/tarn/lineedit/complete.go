package lineedit

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

const (
	listedMax = 120
	listGap   = 2
)

// Completion is what could replace the text from Start to the cursor.
type Completion struct {
	Start      int
	Candidates []string
}

// complete goes as far as all the candidates agree, and lists them if that is no further.
func (e *Editor) complete() error {
	// The answer may take a moment, and meanwhile what was typed should be seen.
	if err := e.screen.draw(e.view()); err != nil {
		return err
	}
	c := e.Complete(e.String(), e.cursor)
	if c == nil {
		e.insert("\t")
		return nil
	}
	if len(c.Candidates) == 0 {
		return e.screen.write(bell)
	}
	shared := sharedStart(c.Candidates)
	if len(c.Candidates) > 1 && utf8.RuneCountInString(shared) <= utf8.RuneCount(e.text[c.Start:e.cursor]) {
		return errors.Join(e.leave(""), e.screen.write(inColumns(c.Candidates, e.Width())))
	}
	e.deleteTo(c.Start)
	e.insert(shared)
	return nil
}

// sharedStart ignores case, and keeps that of the first word.
func sharedStart(words []string) string {
	shared := []rune(words[0])
	for _, word := range words[1:] {
		length := 0
		for _, r := range word {
			if length == len(shared) || unicode.ToLower(r) != unicode.ToLower(shared[length]) {
				break
			}
			length++
		}
		shared = shared[:length]
	}
	return string(shared)
}

func inColumns(words []string, width int) string {
	listed, widest := words[:min(len(words), listedMax)], 0
	for _, word := range listed {
		widest = max(widest, uniseg.StringWidth(word))
	}
	var out strings.Builder
	for i, word := range listed {
		out.WriteString(word)
		if perRow := max(1, width/(widest+listGap)); (i+1)%perRow == 0 || i == len(listed)-1 {
			out.WriteString("\n")
		} else {
			out.WriteString(strings.Repeat(" ", widest+listGap-uniseg.StringWidth(word)))
		}
	}
	if len(words) > len(listed) {
		fmt.Fprintf(&out, "and %d more\n", len(words)-len(listed))
	}
	return out.String()
}
