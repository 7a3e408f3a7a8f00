// Package jsontext finds the rows in JSON of any layout, and the parts of a value, as text. It
// checks only what it must to do that: the reader of each part checks the rest.
// It is not public API.
package jsontext

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tarnstore/tarn/rpc/format/internal/chars"
)

// Scanner reads the values of JSON lines, of pretty-printed objects, or of arrays of them. A broken
// line is a value of its own, so that reading can go on. The cursor stays at the current value's start.
type Scanner struct {
	chars.Cursor
	Raw string

	arrayLine int  // where the array that the values are in opens, or 0
	loose     bool // there was an object outside any array
	presumed  bool // Raw is a line that only looks like one object
	careful   bool // no line is presumed any more
	bytes     int
	err       error
}

// Fork returns a scanner whose next value is this one's current.
func (s *Scanner) Fork(reach chars.Reach) Scanner {
	return Scanner{Cursor: s.Ahead(reach), arrayLine: s.arrayLine, loose: s.loose, careful: s.careful}
}

// Again makes the current value the next.
func (s *Scanner) Again() { s.bytes = 0 }

// Next moves to the next value, as soon as all of it has come. If that proves to be no good, call Reconsider.
func (s *Scanner) Next() error {
	lines := 0
	if !s.presumed {
		lines = chars.CountLines(s.Rest[:s.bytes])
	}
	s.Advance(s.bytes, lines)
	s.bytes, s.presumed = 0, false
	if err := s.skipBetween(); err == io.EOF && s.arrayLine > 0 {
		return fmt.Errorf("the array that opens on line %d is never closed", s.arrayLine)
	} else if err != nil {
		return err
	}
	if s.Rest[0] == '{' && s.arrayLine == 0 {
		if s.loose = true; !s.careful && s.presume() {
			return nil
		}
	}
	return s.frame()
}

// presume spares a line of JSON lines a scan.
func (s *Scanner) presume() bool {
	end := strings.IndexByte(s.Rest, '\n')
	if end < 0 {
		s.careful = len(s.Rest) > 64<<10 // to search all that for each object would be slow
		return false
	}
	line := strings.TrimSuffix(s.Rest[:end], "\r")
	if s.presumed = line[len(line)-1] == '}' && strings.IndexByte(line, '\r') < 0; s.presumed {
		s.Raw, s.bytes = line, len(line)
	}
	return s.presumed
}

// Reconsider reports whether the current value has a different end than was presumed. Raw then has that.
func (s *Scanner) Reconsider() bool {
	if !s.presumed {
		return false
	}
	before := *s
	if s.presumed = false; s.frame() != nil || s.bytes == before.bytes {
		s.Raw, s.bytes = before.Raw, before.bytes
		return false
	}
	s.careful = s.careful || s.bytes < before.bytes
	return true
}

// skipBetween passes white space, commas, the brackets around the values, comments and fences.
func (s *Scanner) skipBetween() error {
	for {
		if err := s.Begin(); err != nil {
			return err
		}
		switch c := s.Rest[0]; {
		case c == '{':
			return nil
		case c == '\n' || c == '\r':
			s.Advance(1, 1)
		case c == ' ' || c == '\t' || c == ',' || c == recordSeparator:
			s.Advance(1, 0)
		case c == '[' && s.arrayLine == 0 && !s.loose:
			s.arrayLine = s.Line
			s.Advance(1, 0)
		case c == ']' && s.arrayLine > 0:
			s.arrayLine = 0
			s.Advance(1, 0)
		case c == '/' || c == '#' || c == '`' || c == byteOrderMark[0]:
			switch line, err := s.PeekLine(); {
			case err == nil && strings.HasPrefix(line, byteOrderMark): // of files that were joined
				s.Advance(len(byteOrderMark), 0)
			case err == nil && Remark(line):
				s.SkipLine(line)
			default:
				return err
			}
		default:
			return nil
		}
	}
}

const (
	recordSeparator = 0x1e // of RFC 7464
	byteOrderMark   = "\uFEFF"
)

// Remark reports a comment, or a Markdown fence.
func Remark(line string) bool {
	return strings.HasPrefix(line, "//") || strings.HasPrefix(line, "#") || strings.HasPrefix(line, "```")
}

func (s *Scanner) has(at int) bool {
	for at >= len(s.Rest) && s.err == nil {
		s.err = s.More()
	}
	return at < len(s.Rest)
}

func (s *Scanner) frame() error {
	s.err = nil
	var end int
	if s.Rest[0] == '{' || s.Rest[0] == '[' && s.arrayLine > 0 {
		end = s.nestedEnd()
	} else {
		end = s.otherEnd()
	}
	if s.err != nil && s.err != io.EOF {
		return s.err
	}
	s.Raw = strings.TrimRight(s.Rest[:end], " \t\r\n")
	s.bytes = len(s.Raw)
	return nil
}

// otherEnd is for what is no object.
func (s *Scanner) otherEnd() int {
	at := 1
	for ; s.has(at) && !isLineEnd(s.Rest[at]); at++ {
		if c := s.Rest[at]; s.arrayLine > 0 && (c == ',' || c == ']') {
			break
		}
	}
	return at
}

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

// nestedEnd finds the closing bracket, or the place where a broken object gives way to the next.
func (s *Scanner) nestedEnd() int {
	var last byte           // outside white space
	var spread, broken bool // the value is meant to take several lines; a line has ended in it
	for at, depth := 0, 0; s.has(at); at++ {
		c := s.Rest[at]
		switch c {
		case ' ', '\t':
			continue
		case '\n', '\r':
			spread, broken = spread || !broken && (last == '{' || last == '['), true
			continue
		case '"':
			if at = s.stringEnd(at + 1); at == len(s.Rest) {
				return at
			} else if s.Rest[at] != '"' {
				if spread || s.arrayLine > 0 {
					s.err = errors.New("a string in this value is not closed on its line")
				}
				return at
			}
		case '{', '[':
			if c == '{' && broken && s.arrayLine == 0 && isLineEnd(s.Rest[at-1]) && (!spread || !strings.ContainsRune("[,:", rune(last))) {
				return at
			}
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return at + 1
			}
		}
		last = c
	}
	return len(s.Rest)
}

// stringEnd returns the position of the closing quote, or else of the end of the line or input.
func (s *Scanner) stringEnd(at int) int {
	for escaped := false; s.has(at); {
		for text := s.Rest; at < len(text); at++ {
			c := text[at]
			if c == '"' && !escaped || c <= '\r' && isLineEnd(c) {
				return at
			}
			escaped = c == '\\' && !escaped
		}
	}
	return at
}
