package csvtext

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/chars"
)

// titleLinesMax is how far down a header is looked for.
const titleLinesMax = 100

// extraColumnsMax is room for such as _op and _offset.
const extraColumnsMax = 8

// Fence is what a table that was copied from Markdown lies between.
const Fence = "```"

// Layout is what the top of a file says about the rest.
type Layout struct {
	Dialect
	Line   int      // of the header, or of the first row if there is none
	Names  []string // as written, and all empty if there is no header
	Raw    string   // the header's text
	Quoted bool     // all of the header
	Titles int      // lines above it that say something
	Fenced bool

	filled, known int
}

// Search says how to find a header.
type Search struct {
	Separators string // the likeliest first
	Line       int    // the header's, if it is given
	Headless   bool
	// Known, if the columns are, reports whether a name is that of one of them.
	Known   func(name string) bool
	Columns int
	// How far to look when there is an answer that may yet be bettered, and when there is none.
	Brief, Patient chars.Reach
}

// UnsureError is for a file whose header could be on another line.
type UnsureError struct {
	Line, Above int // Above is another that it could be on, or 0
	Reason      string
}

func (e *UnsureError) Error() string { return e.Reason }

// Find returns io.EOF for an input with nothing in it. It leaves the cursor where it is.
func (s Search) Find(start *chars.Cursor) (*Layout, error) {
	at := start.Fork()
	fenced, err := s.skipPreamble(&at)
	if err != nil {
		return nil, err
	}
	var found *Layout
	if s.Known != nil && !s.Headless {
		found, err = s.byNames(at.Fork())
	} else {
		found, err = s.byShape(at.Fork())
	}
	if err != nil {
		return nil, err
	} else if len(found.Names) > row.ColumnsMax+extraColumnsMax {
		return nil, fmt.Errorf("line %d: there are more columns than the limit of %d", found.Line, row.ColumnsMax)
	}
	if found.Fenced = fenced; s.Headless {
		*found = Layout{Dialect: found.Dialect, Line: at.Line, Names: make([]string, len(found.Names)), Fenced: fenced}
	}
	return found, s.checkTitles(at, found)
}

// skipPreamble passes blank lines, a fence, and the line that tells Excel the separator.
func (s *Search) skipPreamble(at *chars.Cursor) (fenced bool, _ error) {
	for {
		line, err := at.PeekLine()
		switch {
		case err == io.EOF && s.Line > 0 && at.Offset > 0:
			return false, fmt.Errorf("the header is to be on line %d, and the input ends before that", s.Line)
		case err != nil:
			return false, err
		case strings.Contains(line, "\x00") && !s.Headless:
			return false, errors.New("the input has zero bytes, so it is not text in a known encoding")
		}
		switch declared, found := strings.CutPrefix(strings.Trim(line, `"`), "sep="); {
		case at.Line == s.Line:
			return fenced, nil
		case found && len(declared) == 1 && declared != `"`:
			s.Separators = declared
		case strings.HasPrefix(line, Fence):
			fenced = true
		case at.Line > s.Line && strings.TrimSpace(line) != "":
			return fenced, nil
		}
		at.SkipLine(line)
	}
}

// asHeader takes a scanner that trims on the left.
func asHeader(record *Scanner) *Layout {
	l := &Layout{Dialect: Dialect{Separator: record.Separator}, Line: record.Line, Raw: strings.Clone(record.Raw), Quoted: record.AllQuoted(), filled: record.Filled()}
	l.TrimLeft = record.Count > 1
	for i, c := range record.Cells {
		l.Names, l.TrimLeft = append(l.Names, strings.Clone(c.Text)), l.TrimLeft && (c.Padded || i == 0 || c.Text == "")
	}
	l.TrimLeft = l.TrimLeft && strings.Contains(l.Raw, string(l.Separator)+" ")
	l.TrimRight = l.TrimLeft && strings.Contains(l.Raw, " "+string(l.Separator))
	return l
}

// byNames takes the line and separator that name the most columns.
func (s Search) byNames(at chars.Cursor) (best *Layout, failure error) {
	for range titleLinesMax {
		line, err := at.PeekLine()
		if err != nil {
			break
		}
		for _, separator := range []byte(s.Separators) {
			record := Scanner{Cursor: at.Fork(), Dialect: Dialect{Separator: separator, TrimLeft: true}}
			if err := record.Next(); err != nil || record.Fault != nil {
				if best == nil {
					failure = fmt.Errorf("line %d: %w", at.Line, errors.Join(err, record.Fault))
				}
				continue
			}
			l := asHeader(&record)
			for _, name := range l.Names {
				if s.Known(name) {
					l.known++
				}
			}
			if best == nil || l.known > best.known || l.known == best.known && l.Line == best.Line && l.known < best.filled && l.filled > best.filled {
				best = l
			}
		}
		if best == nil {
			return nil, failure
		} else if s.Line > 0 || best.known >= min(2, s.Columns) && 2*best.known > best.filled {
			break
		}
		if at.SkipLine(line); best.known == best.filled && best.known > 0 {
			at = at.Ahead(s.Brief)
		} else {
			at = at.Ahead(s.Patient)
		}
	}
	return best, nil
}

// checkTitles counts the lines above the header, and refuses if those right above it look like rows.
func (s Search) checkTitles(at chars.Cursor, l *Layout) error {
	var unsure error
	wide, first := 0, 0 // the lines that are as full as the header
	for at.Line < l.Line {
		line, err := at.PeekLine()
		if err != nil {
			return err
		}
		record := Scanner{Cursor: chars.Of(line), Dialect: l.Dialect}
		filled := 1
		if err := record.Next(); err == nil || err == io.EOF {
			filled = record.Filled()
		}
		switch full := filled >= l.filled || s.Known == nil && 2*filled > l.filled; {
		case filled == 0 && (wide == 0 || wide < 3 && l.filled < 3): // a few names with their values, above a narrow table
			unsure, wide, first = nil, 0, 0
		case filled > 0 && full && !strings.HasPrefix(line, "#"):
			if first = cmp.Or(first, at.Line); filled >= l.filled {
				wide++
			}
			unsure = &UnsureError{l.Line, first, fmt.Sprintf("line %d looks like the header, but line %d above it looks like a row: %.80q", l.Line, at.Line, line)}
		}
		l.Titles += min(filled, 1)
		at.SkipLine(line)
	}
	return unsure
}

// Fold gives names that differ only in case, spacing and punctuation the same form.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("_-.\uFEFF\u200b", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKC.String(name))
}
