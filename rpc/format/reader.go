package format

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
)

const (
	formatCSV     = "csv"
	formatJSONL   = "jsonl"
	formatTable   = "table"
	formatParquet = "parquet"
)

// Readable lists the formats that NewReader takes.
var Readable = []string{formatCSV, formatJSONL}

// Reader reads the rows of one input.
type Reader interface {
	// Read returns the next row as soon as all of it has arrived, or io.EOF at
	// the end. The Row is valid until the next Read. After a *RowError reading
	// can go on; any other error is final, and is returned again.
	Read() (row.Row, error)
	// Line is where the row that was read last starts, counted from 1.
	Line() int
}

// RowError reports one bad row in an input that is otherwise readable.
type RowError struct {
	Line int    // where the row starts, counted from 1
	Raw  []byte // a copy of the row's text, without its line end
	Err  error  // a *row.ValueError if a value does not fit
}

func (e *RowError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *RowError) Unwrap() error { return e.Err }

// NewReader returns a Reader of rows of schema. format is "csv", "jsonl", or ""
// to guess from the input's file name and, failing that, its content. NewReader
// waits for the first line that is not blank, and no longer.
//
// CSV follows RFC 4180, and starts with a header that names columns in any
// order and case. An empty cell is null, except that "" in quotes is an empty
// STRING or BINARY. Blank lines are skipped, unless the header names just one
// column, which allows null: a blank line is the only way to write null there.
func NewReader(in io.Reader, name, format string, schema *row.Schema) (Reader, error) {
	if format != "" {
		if err := checkFormat(format, Readable...); err != nil {
			return nil, err
		}
	}
	input := newLines(in)
	first, err := input.peek()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if format, err = detect(name, format, first); err != nil {
		return nil, err
	}
	var source encoder = &jsonlEncoder{input: input, schema: schema}
	if format == formatCSV {
		source = &csvEncoder{records: csvRecords{input: input}, schema: schema}
	}
	return &reader{input: input, source: source, schema: schema}, nil
}

func checkFormat(format string, known ...string) error {
	if slices.Contains(known, format) {
		return nil
	}
	return fmt.Errorf("unknown format %q (the choices are %s)%s",
		format, strings.Join(known, ", "), suggest.Hint(format, known))
}

// encoder is what each input format provides.
type encoder interface {
	// appendNext appends the input's next row to dst. It fails as Read does.
	appendNext(dst []byte) ([]byte, error)
}

type reader struct {
	input   *lines
	source  encoder
	schema  *row.Schema
	encoded []byte
	final   error
}

func (r *reader) Line() int { return r.input.first }

func (r *reader) Read() (row.Row, error) {
	if r.final != nil {
		return row.Row{}, r.final
	}
	encoded, err := r.source.appendNext(r.encoded[:0])
	if err != nil {
		if _, recoverable := errors.AsType[*RowError](err); !recoverable {
			r.final = err
		}
		return row.Row{}, err
	}
	r.encoded = encoded
	next, _, err := r.schema.Next(encoded)
	return next, err
}
