package format

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
)

const bufferBytes = 64 << 10

// Writer writes rows through a buffer.
type Writer interface {
	// Write adds a row. The Row need not stay valid afterwards.
	Write(row.Row) error
	// Flush pushes out every row written so far, except in Parquet, which
	// no reader accepts unless Close has ended it.
	Flush() error
	// Close ends the output, and leaves the io.Writer open. CSV and a table get
	// their header even if there were no rows.
	Close() error
}

// NewWriter returns a Writer of rows of schema. format is "table", "csv",
// "jsonl" or "parquet". A row of another schema is converted by name, except
// that a JSON line has the row's own columns.
//
// A table and JSON lines escape control characters. CSV is exact, unless out has a
// method IsTerminal that returns true.
func NewWriter(out io.Writer, format string, schema *row.Schema) (Writer, error) {
	if err := checkFormat(format, formatTable, formatCSV, formatJSONL, formatParquet); err != nil {
		return nil, err
	} else if format == formatParquet {
		return newParquetWriter(out, schema)
	}
	buffered := bufio.NewWriterSize(out, bufferBytes)
	switch format {
	case formatTable:
		return newTableWriter(buffered, schema), nil
	case formatCSV:
		terminal, ok := out.(interface{ IsTerminal() bool })
		return newCSVWriter(buffered, schema, ok && terminal.IsTerminal())
	}
	return jsonlWriter{out: buffered}, nil
}

func checkFormat(format string, known ...string) error {
	if slices.Contains(known, format) {
		return nil
	}
	return fmt.Errorf("unknown format %q (the choices are %s)%s", format, strings.Join(known, ", "), suggest.Hint(format, known))
}

// conformer keeps values under their own heading, whatever schema a row has.
type conformer struct {
	schema *row.Schema
	buffer []byte
}

func (c *conformer) conform(r row.Row) (_ row.Row, err error) {
	if r.Schema() == c.schema {
		return r, nil
	}
	if c.buffer, err = c.schema.Append(c.buffer[:0], r); err != nil {
		return row.Row{}, err
	}
	r, _, err = c.schema.Next(c.buffer)
	return r, err
}

func fieldNames(fields []row.Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}
