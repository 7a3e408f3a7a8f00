// Package unpack decompresses untrusted data into a buffer or file of a given size. It serves
// packages avrofile and parquetfile. It is not public API.
//
// Whatever the data claims, a codec writes only there and to a window of about 16 MiB at most.
package unpack

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// windowBytesMax is that of brotli, and more than zstd and xz use short of their extreme levels.
const windowBytesMax = 16 << 20

// ErrFull means that the data decompresses to more than the buffer holds.
var ErrFull = errors.New("it holds more bytes than it should")

// Codec decompresses src into dst, and returns how many bytes that took. No error wraps io.EOF.
type Codec func(s *State, dst, src []byte) (int, error)

// State is what the codecs reuse from one call to the next. Its zero value is ready. It runs no
// goroutine, and so needs no closing.
type State struct {
	source      bytes.Reader
	flate       io.ReadCloser
	gzip        gzip.Reader
	brotli      brotli.Reader
	whole, flow *zstd.Decoder

	input  *bufio.Reader // of a Flow
	output []byte
}

// Copy is the codec of data that is not compressed.
func Copy(_ *State, dst, src []byte) (int, error) {
	if len(src) > len(dst) {
		return 0, ErrFull
	}
	return copy(dst, src), nil
}

func (s *State) reading(src []byte) *bytes.Reader {
	s.source.Reset(src)
	return &s.source
}

// Deflate is the codec of RFC 1951. It ignores bytes after the end, which Python's writers leave.
func Deflate(s *State, dst, src []byte) (int, error) {
	if s.flate == nil {
		s.flate = flate.NewReader(nil)
	}
	if err := s.flate.(flate.Resetter).Reset(s.reading(src), nil); err != nil {
		return 0, err
	}
	return fill(dst, s.flate)
}

// Gzip is the codec of RFC 1952.
func Gzip(s *State, dst, src []byte) (int, error) {
	if err := s.gzip.Reset(s.reading(src)); err != nil {
		return 0, notEOF(err)
	}
	return fill(dst, &s.gzip)
}

// Bzip2 is the codec of bzip2 streams.
func Bzip2(s *State, dst, src []byte) (int, error) { return fill(dst, bzip2.NewReader(s.reading(src))) }

// Brotli is the codec of RFC 7932.
func Brotli(s *State, dst, src []byte) (int, error) {
	if err := s.brotli.Reset(s.reading(src)); err != nil {
		return 0, err
	}
	return fill(dst, &s.brotli)
}

// Zstd is the codec of Zstandard frames.
func Zstd(s *State, dst, src []byte) (int, error) {
	if len(dst) > windowBytesMax {
		return s.streamZstd(dst, src) // DecodeAll would copy dst before it noticed an overflow
	}
	var err error
	if s.whole == nil {
		if s.whole, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)); err != nil {
			return 0, err
		}
	}
	out, err := s.whole.DecodeAll(src, dst[:0:len(dst)])
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || len(out) > len(dst) {
		return 0, ErrFull
	} else if len(out) > 0 && &out[0] != &dst[0] {
		copy(dst, out)
	}
	return len(out), notEOF(err)
}

func (s *State) streamZstd(dst, src []byte) (int, error) {
	if err := s.resetZstd(s.reading(src)); err != nil {
		return 0, notEOF(err)
	}
	n, err := fill(dst, s.flow)
	return n, explainZstd(err)
}

func (s *State) resetZstd(src io.Reader) (err error) {
	if s.flow == nil {
		if s.flow, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(windowBytesMax)); err != nil {
			return err
		}
	}
	return s.flow.Reset(src)
}

func explainZstd(err error) error {
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return fmt.Errorf("its zstd window is over the limit of %d MiB", windowBytesMax>>20)
	}
	return err
}

// fill reads up to the end of a stream, where its checksum is.
func fill(dst []byte, stream io.Reader) (n int, err error) {
	for err == nil {
		var more int
		if n < len(dst) {
			more, err = stream.Read(dst[n:])
		} else if more, err = stream.Read(make([]byte, 1)); more > 0 {
			return 0, ErrFull
		}
		n += more
	}
	if err == io.EOF {
		return n, nil
	}
	return 0, notEOF(err)
}

var errCut = errors.New("the compressed data ends too soon")

func notEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCut
	}
	return err
}
