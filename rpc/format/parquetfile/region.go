package parquetfile

import (
	"errors"
	"fmt"
	"io"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/fit"
)

var errShort = errors.New("it ends before all that it claims to hold")

// region is a range of bytes in memory, in the Parquet file or in the temporary file.
type region struct {
	data     []byte
	file     io.ReaderAt // nil if they are in memory
	at, size int64
}

func (r region) slice(from, to int64) region {
	if r.at, r.size = r.at+from, to-from; r.file == nil {
		r.data = r.data[from:to]
	}
	return r
}

// ReadAt fills p, which must lie within r. No error wraps io.EOF, which would end the rows.
func (r *region) ReadAt(p []byte, at int64) (int, error) {
	if r.file == nil {
		return copy(p, r.data[at:]), nil
	}
	n, err := r.file.ReadAt(p, r.at+at)
	switch {
	case n == len(p):
		return n, nil
	case err == nil || errors.Is(err, io.EOF):
		return n, fmt.Errorf("the file ends before byte %d", r.at+at+int64(len(p)))
	}
	return n, fmt.Errorf("reading at byte %d: %w", r.at+at, err)
}

func (r region) reader() io.Reader { return io.NewSectionReader(&r, 0, r.size) }

// value returns n bytes within r, in buffer if they are not in memory, or fit.ErrTooLarge.
func (r *region) value(buffer *[]byte, at, n int64) ([]byte, error) {
	if n > row.SizeMax {
		return nil, fit.ErrTooLarge
	} else if r.file == nil {
		return r.data[at : at+n], nil
	}
	*buffer = sized(*buffer, n)
	_, err := r.ReadAt(*buffer, at)
	return *buffer, err
}

// sized returns size bytes of no particular content, in buffer if it is large enough.
func sized(buffer []byte, size int64) []byte {
	if int64(cap(buffer)) < size {
		return make([]byte, size, roomFor(size))
	}
	return buffer[:size]
}

// roomFor leaves space for a slightly larger successor.
func roomFor(size int64) int64 { return size + size/8 }
