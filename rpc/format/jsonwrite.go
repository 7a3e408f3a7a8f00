package format

import (
	"bufio"

	"github.com/tarnstore/tarn/log/row"
)

type jsonlWriter struct{ out *bufio.Writer }

func (w jsonlWriter) Write(r row.Row) error {
	_, err := w.out.Write(append(r.AppendJSON(w.out.AvailableBuffer()), '\n'))
	return err
}

func (w jsonlWriter) Flush() error { return w.out.Flush() }
func (w jsonlWriter) Close() error { return w.out.Flush() }
