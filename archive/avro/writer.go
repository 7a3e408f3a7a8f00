package avro

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/tarnstore/tarn/log/row"
)

var errClosed = errors.New("the Avro file is closed")

// Writer writes one file. After any error but a refused row, every call fails.
type Writer struct {
	out     io.Writer
	schema  []byte
	sync    marker
	written int64
	err     error

	// A block waits here for the next row or for Close, which tell whether it is the last.
	rows   []byte
	count  int
	packed []byte
}

// NewWriter starts a file of rows that have these columns. It writes nothing yet.
func NewWriter(w io.Writer, fields []row.Field) (*Writer, error) {
	schema, err := schemaOf(fields)
	if err != nil {
		return nil, err
	}
	if len(schema) > blockBytesMax {
		return nil, fmt.Errorf("the Avro schema takes %d bytes, over the limit of %d", len(schema), blockBytesMax)
	}
	writer := &Writer{out: w, schema: schema}
	_, _ = rand.Read(writer.sync[:]) // it never fails
	return writer, nil
}

// Append adds one encoded row, given in pieces. It copies them, and does not check them.
func (w *Writer) Append(parts ...[]byte) error {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if size == 0 || size > blockBytesMax {
		return fmt.Errorf("a row in an Avro file takes from 1 to %d bytes, not %d", blockBytesMax, size)
	}
	if w.err == nil && w.count > 0 && len(w.rows)+size > blockBytes {
		w.err = w.flush(false)
	}
	if w.err != nil {
		return w.err
	}
	for _, part := range parts {
		w.rows = append(w.rows, part...)
	}
	w.count++
	return nil
}

// Size is about how long the file is so far: it counts one block's rows uncompressed. After
// Close it is exact.
func (w *Writer) Size() int64 { return w.written + int64(len(w.rows)) }

// Close ends the file. It does not close the io.Writer, and is safe to repeat.
func (w *Writer) Close() error {
	if w.err == nil {
		if w.err = w.flush(true); w.err == nil {
			w.err, w.rows, w.packed = errClosed, nil, nil
		}
	}
	if w.err == errClosed {
		return nil
	}
	return w.err
}

func (w *Writer) flush(last bool) error {
	if w.written == 0 {
		if err := w.write(encodeHeader(w.schema, w.sync, w.count == 0)); err != nil || w.count == 0 {
			return err
		}
	}
	zstd, err := encoder()
	if err != nil {
		return err
	}
	// The counts come first but are known last, so they go at the end of a gap left for them.
	var gap [2 * binary.MaxVarintLen64]byte
	w.packed = zstd.EncodeAll(w.rows, append(w.packed[:0], gap[:]...))
	counts := appendCounts(gap[:0], w.count, len(w.packed)-len(gap)+sealBytes)
	start := len(gap) - len(counts)
	copy(w.packed[start:], counts)
	w.packed = appendFlag(append(w.packed, sealMagic...), last)
	w.packed = binary.LittleEndian.AppendUint32(w.packed, blockCRC(w.written, w.packed[start:]))
	w.packed = append(w.packed, w.sync[:]...)

	block := w.packed[start:]
	if bytes.Index(block, w.sync[:]) != len(block)-len(w.sync) {
		return errors.New("a row holds the Avro file's own random sync marker; write the rows to a new file")
	}
	w.rows, w.count = w.rows[:0], 0
	return w.write(block)
}

func (w *Writer) write(data []byte) error {
	n, err := w.out.Write(data)
	w.written += int64(n)
	return err
}
