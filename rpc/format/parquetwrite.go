package format

import (
	"io"

	"github.com/tarnstore/tarn/archive/parquet"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

type parquetWriter struct {
	conformer
	file   *parquet.Writer
	fields []row.Field
	values [][]byte
}

func newParquetWriter(out io.Writer, schema *row.Schema) (Writer, error) {
	fields := schema.Fields()
	file, err := parquet.NewWriter(out, fields, parquet.Options{})
	if err != nil {
		return nil, err
	}
	return &parquetWriter{conformer: conformer{schema: schema}, file: file, fields: fields}, nil
}

func (w *parquetWriter) Write(r row.Row) error {
	r, err := w.conform(r)
	if err != nil {
		return err
	}
	w.values, _ = cell.Split(w.values[:0], w.fields, r.Bytes())
	return w.file.Write(w.values)
}

// Flush has nothing to push out: no row of a Parquet file can be read before its end.
func (w *parquetWriter) Flush() error { return nil }

func (w *parquetWriter) Close() error { return w.file.Close() }
