// Package chars turns an input's bytes into UTF-8, and lets several readers move through it, so that
// one can look ahead of another in a pipe. It is not public API.
//
// Invariants:
//  1. Text is kept only from the hindmost cursor on, and never changes, so a part of it can be kept as a string.
//  2. A cursor reads only when it is asked for more, and then takes whatever has come.
//  3. Bytes that are not text in the input's encoding come out as bad UTF-8, never as other characters.
package chars

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tarnstore/tarn/log/row"
)

// RecordBytesMax bounds one row's text. It is above the limit on a stored row to leave room for
// base64, quotes and escapes.
const RecordBytesMax = 4 * row.SizeMax

// Errors of More, besides io.EOF and the input's own.
var (
	ErrTooLong = fmt.Errorf("the row is over the limit of %d MiB as text (%d MiB once stored)", RecordBytesMax>>20, row.SizeMax>>20)
	ErrFar     = errors.New("the look ahead has gone as far, or waited as long, as it may")
)

// chunk is what one read gave.
type chunk struct {
	text string
	next *chunk
}

// Cursor is a place in a text. Copy it only with Fork or Ahead.
type Cursor struct {
	Rest   string // from here on, as far as it has been asked for
	Line   int    // from 1
	Offset int64

	source  *Source
	last    *chunk           // the one that Rest ends with
	joined  *strings.Builder // ends with Rest, unless nil
	afterCR bool
	reach   Reach
}

// Reach bounds a look ahead. The zero Reach is no bound.
type Reach struct {
	Offset int64
	// Patience is how long a pipe may be silent. One that trickles gets five times that in all.
	Patience time.Duration
	deadline time.Time
}

// Of returns a cursor over a text that is all there.
func Of(text string) Cursor {
	return Cursor{Rest: text, Line: 1, source: &Source{err: io.EOF}, last: &chunk{}}
}

// Fork returns a cursor at the same place, with the same reach.
func (c *Cursor) Fork() Cursor {
	fork := *c
	fork.joined = nil
	return fork
}

// Ahead is Fork with another reach.
func (c *Cursor) Ahead(reach Reach) Cursor {
	fork := c.Fork()
	fork.reach, fork.reach.deadline = reach, time.Now().Add(5*reach.Patience)
	return fork
}

// More makes Rest longer. Only a bare io.EOF is a clean end.
func (c *Cursor) More() error {
	if len(c.Rest) > RecordBytesMax {
		return ErrTooLong
	} else if c.reach.Offset > 0 && c.Offset >= c.reach.Offset {
		return ErrFar
	}
	if c.last.next == nil {
		text, err := c.source.next(c.reach)
		if err != nil {
			return err
		}
		c.last.next = &chunk{text: text}
	}
	if c.last = c.last.next; c.Rest == "" {
		c.Rest, c.joined = c.last.text, nil
		return nil
	}
	if c.joined == nil || c.joined.Len() > len(c.Rest) {
		c.joined = new(strings.Builder)
		c.joined.Grow(len(c.Rest) + len(c.last.text))
		c.joined.WriteString(c.Rest)
	}
	c.joined.WriteString(c.last.text)
	c.Rest = c.joined.String()
	return nil
}

// Advance moves past some bytes, which have so many line ends.
func (c *Cursor) Advance(bytes, lines int) {
	if bytes > 0 {
		c.afterCR = c.Rest[bytes-1] == '\r'
		c.Rest, c.Offset, c.Line = c.Rest[bytes:], c.Offset+int64(bytes), c.Line+lines
	}
}

// Begin makes sure that Rest has something. It drops the second half of a CRLF, for which the line before did not wait.
func (c *Cursor) Begin() error {
	for {
		switch {
		case c.Rest == "":
			if err := c.More(); err != nil {
				return err
			}
		case c.afterCR && c.Rest[0] == '\n':
			c.Advance(1, 0)
		default:
			return nil
		}
	}
}

// PeekLine returns the text up to the next line end of any kind.
func (c *Cursor) PeekLine() (string, error) {
	err := c.Begin()
	for at := 0; err == nil; {
		if end := strings.IndexAny(c.Rest[at:], "\r\n"); end >= 0 {
			return c.Rest[:at+end], nil
		}
		at = len(c.Rest)
		if err = c.More(); err == io.EOF {
			return c.Rest, nil
		}
	}
	return "", err
}

// SkipLine moves past what PeekLine returned.
func (c *Cursor) SkipLine(line string) { c.Advance(min(len(line)+1, len(c.Rest)), 1) }

// CountLines counts the line ends of any kind.
func CountLines(text string) int {
	lines := strings.Count(text, "\n")
	if returns := strings.Count(text, "\r"); returns > 0 {
		lines += returns - strings.Count(text, "\r\n")
	}
	return lines
}
