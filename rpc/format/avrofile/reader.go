package avrofile

import (
	"errors"
	"io"

	"github.com/tarnstore/tarn/log/row"
)

// Reader reads the rows of one file.
type Reader struct{ fields []row.Field }

// Open reads the file's schema.
func Open(in io.Reader) (*Reader, error) { return nil, errors.ErrUnsupported }

// Fields returns the file's columns.
func (r *Reader) Fields() []row.Field { return r.fields }

// Next appends the next row to dst.
func (r *Reader) Next(dst []byte) (encoded []byte, unfit error, err error) { return dst, nil, io.EOF }

// Close frees the Reader's memory.
func (r *Reader) Close() {}
