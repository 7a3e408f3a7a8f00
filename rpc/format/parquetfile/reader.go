package parquetfile

import (
	"errors"
	"fmt"
	"io"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/fit"
)

var errClosed = errors.New("the Parquet file is closed")

// Reader reads the rows of one file. It is not safe for concurrent use.
type Reader struct {
	footer *footer
	root   *node
	fields []row.Field
	chunks []chunk

	pager     pager
	assembler assembler
	group     int64 // from 1
	rows      int64 // of that group
	err       error
}

// Open reads the file's footer.
func Open(file io.ReaderAt, size int64) (*Reader, error) { return open(file, size, usualLimits) }

func open(file io.ReaderAt, size int64, within limits) (_ *Reader, err error) {
	r := new(Reader)
	if r.footer, err = readFooter(region{file: file, size: size}); err != nil {
		return nil, fmt.Errorf("the Parquet footer: %w", err)
	}
	if r.root, err = (planner{r.footer.julian}).plan(r.footer.elements); err == nil {
		r.fields, err = fit.Columns(r.root.typ.Fields)
	}
	if err != nil {
		return nil, fmt.Errorf("the Parquet schema: %w", err)
	}
	window := min(max(within.windows/int64(len(r.root.leaves)), windowBytesLeast), windowBytesMost)
	r.pager = pager{
		store: store{limits: within, windows: windows{size: window}},
		file:  r.footer.pages, unread: r.footer.pages.size, headers: windows{size: headerWindowBytes},
	}
	r.chunks = make([]chunk, len(r.root.leaves))
	for _, l := range r.root.leaves {
		l.pager = &r.pager
	}
	return r, nil
}

// Fields returns the file's columns, which the caller must not change. Every type is nullable but
// the keys of maps.
func (r *Reader) Fields() []row.Field { return r.fields }

// Next appends the next row to dst. If the row has values that Tarn cannot hold, their columns are
// null, unfit says why, and reading can go on. err is io.EOF after the last row; any other is final.
func (r *Reader) Next(dst []byte) (encoded []byte, unfit error, err error) {
	for r.err == nil && r.assembler.rows == r.rows {
		r.fail(r.nextGroup())
	}
	if r.err == nil {
		r.fail(r.nextRow(dst))
	}
	if encoded, unfit = r.assembler.out.End(); r.err != nil {
		return dst, nil, r.err
	}
	return encoded, unfit, nil
}

func (r *Reader) fail(err error) {
	if r.err = err; err != nil && err != io.EOF {
		r.err = fmt.Errorf("row group %d of the Parquet file: %w", r.group, err)
	}
}

func (r *Reader) nextGroup() (err error) {
	if r.footer.groupsLeft == 0 {
		return io.EOF
	}
	r.group, r.assembler.rows = r.group+1, 0
	if r.rows, err = r.footer.nextGroup(r.chunks); err != nil || r.rows == 0 {
		return err
	}
	r.pager.clearDisk()
	for i, l := range r.root.leaves {
		if err := l.begin(r.chunks[i], r.rows); err != nil {
			return l.place(err)
		}
	}
	return nil
}

func (r *Reader) nextRow(dst []byte) error {
	a := &r.assembler
	a.rows, a.steps = a.rows+1, 0
	a.out.Begin(dst, len(r.fields))
	for i, n := range r.root.parts {
		if err := a.column(n, r.fields[i].Name); err != nil {
			return fmt.Errorf("row %d, %w", a.rows, err)
		}
	}
	if a.rows < r.rows {
		return nil
	}
	for _, l := range r.root.leaves {
		if !l.ended() {
			return l.place(fmt.Errorf("it has values left over after the %d rows", r.rows))
		}
	}
	return nil
}

// Close frees the Reader's memory and its temporary file, and leaves the io.ReaderAt open. It is
// safe to repeat.
func (r *Reader) Close() {
	r.pager.close()
	*r = Reader{fields: r.fields, err: errClosed}
}
