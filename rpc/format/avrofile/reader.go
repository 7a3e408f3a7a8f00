package avrofile

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/fit"
)

// weightlessRowsMax is for a block of rows that take no bytes, whose count nothing else bounds.
const weightlessRowsMax = 1 << 20

var errClosed = errors.New("the Avro file is closed")

// Reader reads the rows of one file. It is not safe for concurrent use.
type Reader struct {
	file    container
	root    *node
	columns []*node
	fields  []row.Field

	decoder    decoder
	block      int64 // from 1
	rows, done int64 // of that block
	err        error
}

// Open reads the file's header. It may read further than that.
func Open(in io.Reader) (*Reader, error) {
	r := &Reader{file: container{in: bufio.NewReaderSize(in, 64<<10)}}
	if err := r.file.readHeader(); err != nil {
		return nil, fmt.Errorf("the Avro header: %w", err)
	}
	if err := r.findColumns(); err != nil {
		return nil, fmt.Errorf("the Avro schema: %w", err)
	}
	return r, nil
}

func (r *Reader) findColumns() (err error) {
	if r.root, err = parseSchema(r.file.schema, r.file.writer); err != nil {
		return err
	}
	r.file.schema = nil
	r.columns, r.fields = r.root.parts, r.root.typ.Fields
	if r.root.wire != wireRecord {
		r.columns, r.fields = []*node{r.root}, []row.Field{{Name: "value", Type: r.root.typ}}
	}
	r.fields, err = fit.Columns(r.fields)
	return err
}

// Fields returns the file's columns, which the caller must not change. Every type is nullable but
// the keys of maps.
func (r *Reader) Fields() []row.Field { return r.fields }

// Next appends the next row to dst. If the row has values that Tarn cannot hold, their columns are
// null, unfit says why, and reading can go on. err is io.EOF after the last row; any other is final.
func (r *Reader) Next(dst []byte) (encoded []byte, unfit error, err error) {
	for r.err == nil && r.done == r.rows {
		r.fail(r.nextBlock())
	}
	if r.err == nil {
		r.fail(r.nextRow(dst))
	}
	if encoded, unfit = r.decoder.out.End(); r.err != nil {
		return dst, nil, r.err
	}
	return encoded, unfit, nil
}

func (r *Reader) fail(err error) {
	if r.err = err; err != nil && err != io.EOF {
		r.err = fmt.Errorf("block %d of the Avro file: %w", r.block, err)
	}
}

func (r *Reader) nextBlock() (err error) {
	r.block, r.done = r.block+1, 0
	if r.rows, r.decoder.rest, err = r.file.readBlock(); err != nil {
		return err
	}
	switch size := len(r.decoder.rest); {
	case r.rows < 0 || r.rows > int64(size) && !r.root.weightless():
		return fmt.Errorf("it claims %d rows in %d bytes", r.rows, size)
	case r.rows > weightlessRowsMax && r.root.weightless():
		return fmt.Errorf("it claims %d rows of no bytes, over the limit of %d", r.rows, weightlessRowsMax)
	}
	return r.checkEnd()
}

func (r *Reader) nextRow(dst []byte) error {
	r.done++
	r.decoder.out.Begin(dst, len(r.columns))
	for i, n := range r.columns {
		if err := r.decoder.column(n, r.fields[i].Name); err != nil {
			return fmt.Errorf("row %d, column %q: %w", r.done, r.fields[i].Name, err)
		}
	}
	return r.checkEnd()
}

func (r *Reader) checkEnd() error {
	if left := len(r.decoder.rest); r.done == r.rows && left > 0 {
		return fmt.Errorf("%d bytes are left over after its %d rows", left, r.rows)
	}
	return nil
}

// Close frees the Reader's memory, and leaves the io.Reader open. It is safe to repeat.
func (r *Reader) Close() { *r = Reader{fields: r.fields, err: errClosed} }
