package format

import (
	"bufio"
	"io"

	"github.com/tarnstore/tarn/log/row"
)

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
// CSV is exact, so its cells may hold control characters. A table and JSON
// lines escape them, and are safe to show on a terminal.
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
		return newCSVWriter(buffered, schema)
	}
	return jsonlWriter{out: buffered}, nil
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
