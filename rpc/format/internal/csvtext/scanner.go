// Package csvtext cuts CSV and its relatives into records and cells, and finds their header. It is not public API.
//
// encoding/csv will not do: it does not tell "" from an empty cell, changes CRLF inside quotes, and has no limit.
package csvtext

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/chars"
)

// CellsMax is more cells than any header can rightly have. Cells past it are counted and not kept,
// so that a line of commas costs no memory.
const CellsMax = 2 * row.ColumnsMax

// NoSeparator makes each line one cell.
const NoSeparator = '\n'

// Dialect is how cells are set apart.
type Dialect struct {
	Separator           byte
	TrimLeft, TrimRight bool // the spaces outside quotes
}

// Cell is a value without its quotes.
type Cell struct {
	Text           string
	Quoted, Padded bool
}

// Scanner reads records. Its cursor stays at the start of the current one.
type Scanner struct {
	chars.Cursor
	Dialect
	Cells []Cell
	Count int    // of cells, also those not kept
	Raw   string // without its line end
	Fault error  // the record's first breach of the format

	bytes, lines int // of the record
	err          error
}

// Fork returns a scanner whose next record is this one's current.
func (s *Scanner) Fork(reach chars.Reach) Scanner {
	return Scanner{Cursor: s.Ahead(reach), Dialect: s.Dialect}
}

// Again makes the current record the next.
func (s *Scanner) Again() { s.bytes, s.lines = 0, 0 }

// Next moves to the next record, which may be a blank line, as soon as all of it has come.
func (s *Scanner) Next() error {
	s.Advance(s.bytes, s.lines)
	s.Cells, s.Count, s.Fault, s.bytes, s.err = s.Cells[:0], 0, nil, 0, nil
	if err := s.Begin(); err != nil {
		return err
	}
	s.lines = 1
	for at := 0; ; at++ {
		s.Count++
		var c Cell
		if c, at = s.cell(at); s.err != nil && s.err != io.EOF {
			return s.err
		} else if s.Count <= CellsMax {
			s.Cells = append(s.Cells, c)
		}
		if at == len(s.Rest) || s.Rest[at] == '\n' || s.Rest[at] == '\r' {
			s.Raw, s.bytes = s.Rest[:at], min(at+1, len(s.Rest))
			return nil
		}
	}
}

// has reads on until there is a byte at a position.
func (s *Scanner) has(at int) bool { return at < len(s.Rest) || s.extend(at) }

func (s *Scanner) extend(at int) bool {
	for at >= len(s.Rest) && s.err == nil {
		s.err = s.More()
	}
	return at < len(s.Rest)
}

func (s *Scanner) skipSpaces(at int) int {
	for s.has(at) && s.Rest[at] == ' ' && s.Separator != ' ' {
		at++
	}
	return at
}

// cell also returns the position of the separator or line end after it.
func (s *Scanner) cell(start int) (c Cell, end int) {
	if s.TrimLeft {
		end = s.skipSpaces(start)
		c.Padded, start = end > start, end
	}
	if s.has(start) && s.Rest[start] == '"' {
		if c.Text, end, c.Quoted = s.quoted(start + 1); c.Quoted {
			return c, end
		}
	}
	end = s.plainEnd(start)
	if c.Text = s.Rest[start:end]; s.TrimRight {
		c.Text = strings.TrimRight(c.Text, " ")
	}
	return c, end
}

func (s *Scanner) plainEnd(at int) int {
	for separator := s.Separator; s.has(at); {
		for text := s.Rest; at < len(text); at++ {
			if c := text[at]; c == separator || c <= '\r' && (c == '\n' || c == '\r') {
				return at
			}
		}
	}
	return at
}

// quoted reads from just past an opening quote. It fails if that is only a character of the text.
func (s *Scanner) quoted(start int) (text string, end int, ok bool) {
	at, doubled := start, false
	for {
		if !s.has(at) {
			s.explainUnclosed()
			return "", at, true
		}
		quote := strings.IndexByte(s.Rest[at:], '"')
		if quote < 0 {
			at = len(s.Rest)
		} else if at += quote + 1; s.has(at) && s.Rest[at] == '"' {
			at, doubled = at+1, true
		} else {
			break
		}
	}
	text, at = s.Rest[start:at-1], s.skipSpaces(at)
	lines := chars.CountLines(text)
	if end = s.plainEnd(at); end > at && s.Separator == '\t' && lines == 0 {
		return "", end, false // many programs write tabs and know no quotes
	} else if end > at && s.Fault == nil {
		s.Fault = fmt.Errorf("cell %d goes on after its closing quote; double any quotes inside a cell", s.Count)
		if lines > 0 {
			s.Fault = fmt.Errorf("%w; this row has taken in the next %d lines, so perhaps its quote is never closed", s.Fault, lines)
		}
	}
	if s.lines += lines; doubled {
		text = strings.ReplaceAll(text, `""`, `"`)
	}
	return text, end, true
}

func (s *Scanner) explainUnclosed() {
	if s.err == io.EOF {
		s.err = fmt.Errorf("the quote that opens cell %d is never closed", s.Count)
	} else if errors.Is(s.err, chars.ErrTooLong) {
		s.err = fmt.Errorf("%w; is the quote that opens cell %d ever closed?", s.err, s.Count)
	}
}

// Filled counts the cells that have more than spaces.
func (s *Scanner) Filled() (n int) {
	for _, c := range s.Cells {
		if strings.TrimSpace(c.Text) != "" {
			n++
		}
	}
	return n + s.Count - len(s.Cells)
}

// Blank reports a record of nothing but separators and spaces.
func (s *Scanner) Blank() bool {
	for _, c := range s.Cells {
		if c.Quoted || strings.TrimSpace(c.Text) != "" {
			return false
		}
	}
	return s.Count == len(s.Cells)
}

// AllQuoted reports whether every cell is in quotes.
func (s *Scanner) AllQuoted() bool {
	for _, c := range s.Cells {
		if !c.Quoted {
			return false
		}
	}
	return true
}
