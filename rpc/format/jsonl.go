package format

import (
	"bufio"

	"github.com/tarnstore/tarn/log/row"
)

// jsonlEncoder reads one JSON object from each line.
type jsonlEncoder struct {
	input  *lines
	schema *row.Schema
}

func (e *jsonlEncoder) appendNext(dst []byte) ([]byte, error) {
	if err := e.input.nextFilled(); err != nil {
		return nil, err
	}
	dst, err := e.schema.AppendJSON(dst, e.input.content())
	if err != nil {
		return nil, e.input.reject(err)
	}
	return dst, nil
}

type jsonlWriter struct{ out *bufio.Writer }

func (w jsonlWriter) Write(r row.Row) error {
	_, err := w.out.Write(append(r.AppendJSON(w.out.AvailableBuffer()), '\n'))
	return err
}

func (w jsonlWriter) Flush() error { return w.out.Flush() }
func (w jsonlWriter) Close() error { return w.out.Flush() }
