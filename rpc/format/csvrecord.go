package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tarnstore/tarn/log/row"
)

// cellsMax is more cells than any header can rightly have. Cells past it are
// counted and not kept, so that a line of commas costs no memory.
const cellsMax = 2 * row.ColumnsMax

// span is where a value lies in a record's text, inside any quotes.
type span struct {
	start, end int
	quoted     bool
}

func (c span) value(record string) string {
	if c.quoted {
		return strings.ReplaceAll(record[c.start:c.end], `""`, `"`)
	}
	return record[c.start:c.end]
}

// csvRecords splits RFC 4180 text into cells. encoding/csv will not do: it does
// not tell "" from an empty cell, changes CRLF inside quotes, and has no limit.
type csvRecords struct {
	input *lines
	cells []span
	count int   // of cells, also those not kept
	fault error // the first breach of the format in this record
}

// split cuts up the record that starts on the input's current line, reading
// more lines while a quote is open. Its own errors are final.
func (r *csvRecords) split() (err error) {
	r.cells, r.count, r.fault = r.cells[:0], 0, nil
	for at := 0; ; at++ {
		var c span
		r.count++
		if at < len(r.input.text) && r.input.text[at] == '"' {
			if c, at, err = r.quotedCell(at + 1); err != nil {
				return err
			}
		} else {
			c = span{start: at, end: r.plainEnd(at)}
			at = c.end
		}
		if r.count <= cellsMax {
			r.cells = append(r.cells, c)
		}
		if at == len(r.input.text) || r.input.text[at] != ',' {
			return nil
		}
	}
}

// plainEnd returns the position of the comma or line end that follows at.
func (r *csvRecords) plainEnd(at int) int {
	text := r.input.text
	for ; at < len(text); at++ {
		switch text[at] {
		case ',', '\n':
			return at
		case '\r':
			if at+1 == len(text) || text[at+1] == '\n' {
				return at
			}
			r.breach("has a carriage return outside quotes")
		case '"':
			r.breach("has a quote but does not start with one; put the cell in quotes, and double those inside it")
		}
	}
	return at
}

// quotedCell reads a cell from just past its opening quote, and also returns
// the position of the comma or line end after it.
func (r *csvRecords) quotedCell(start int) (span, int, error) {
	for at := start; ; {
		text := r.input.text
		quote := bytes.IndexByte(text[at:], '"')
		if quote < 0 {
			if err := r.input.extend(); err != nil {
				return span{}, 0, r.unclosed(err)
			}
			at = len(text)
			continue
		}
		if at += quote + 1; at < len(text) && text[at] == '"' {
			at++
			continue
		}
		if at < len(text) && text[at] != ',' && text[at] != '\r' && text[at] != '\n' {
			r.breach("goes on after its closing quote; double any quotes inside a cell")
		}
		return span{start: start, end: at - 1, quoted: true}, r.plainEnd(at), nil
	}
}

func (r *csvRecords) unclosed(err error) error {
	switch {
	case err == io.EOF:
		return r.input.fail(fmt.Errorf("the quote that opens cell %d is never closed", r.count))
	case errors.Is(err, errTextTooLong):
		return fmt.Errorf("%w; is the quote that opens cell %d ever closed?", err, r.count)
	}
	return err
}

func (r *csvRecords) breach(what string) {
	if r.fault == nil {
		r.fault = fmt.Errorf("cell %d %s", r.count, what)
	}
}
