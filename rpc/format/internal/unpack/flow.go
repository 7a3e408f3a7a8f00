package unpack

import (
	"bufio"
	"errors"
	"io"
)

const (
	outputBytes  = 1 << 20
	historyBytes = 64 << 10 // as far back as LZ4 can refer, and as most writers of Snappy do
)

var errReference = errors.New("it refers to bytes before its start")

// Storage takes what a Flow decompresses, from offset 0.
type Storage interface {
	io.ReaderAt
	io.WriterAt
}

// Flow is a Codec for data that is too large to hold.
type Flow func(s *State, dst *Output, src *bufio.Reader) error

// Run decompresses src into at most size bytes of dst, and returns how many it took. No error wraps io.EOF.
func (f Flow) Run(s *State, dst Storage, size int64, src io.Reader) (int64, error) {
	if s.input == nil {
		s.input, s.output = bufio.NewReaderSize(nil, historyBytes), make([]byte, 0, outputBytes)
	}
	s.input.Reset(src)
	out := &Output{to: dst, size: size, recent: s.output}
	err := f(s, out, s.input)
	if err == nil {
		err = out.flush()
	}
	return out.length(), notEOF(err)
}

// Output passes bytes on to a Storage, and remembers the latest.
type Output struct {
	to     Storage
	size   int64
	recent []byte
	start  int64 // of recent
}

func (o *Output) length() int64 { return o.start + int64(len(o.recent)) }

func (o *Output) flush() error {
	_, err := o.to.WriteAt(o.recent, o.start)
	return err
}

// extend adds up to n bytes, and returns them for the caller to fill.
func (o *Output) extend(n int64) ([]byte, error) {
	if n > o.size-o.length() {
		return nil, ErrFull
	}
	if len(o.recent) == cap(o.recent) {
		if err := o.flush(); err != nil {
			return nil, err
		}
		gone := len(o.recent) - historyBytes
		o.recent, o.start = append(o.recent[:0], o.recent[gone:]...), o.start+int64(gone)
	}
	before := len(o.recent)
	o.recent = o.recent[:min(int64(before)+n, int64(cap(o.recent)))]
	return o.recent[before:], nil
}

// literal adds n bytes of src.
func (o *Output) literal(src io.Reader, n int64) error {
	for n > 0 {
		part, err := o.extend(n)
		if err == nil {
			_, err = io.ReadFull(src, part)
		}
		if err != nil {
			return err
		}
		n -= int64(len(part))
	}
	return nil
}

// repeat adds n bytes that start distance back. If that is past historyBytes, n must not be.
func (o *Output) repeat(distance, n int64) error {
	if distance == 0 || distance > o.length() {
		return errReference
	}
	for n > 0 {
		part, err := o.extend(n)
		if err != nil {
			return err
		}
		n -= int64(len(part))
		at := len(o.recent) - len(part)
		from := int64(at) - distance
		if from < 0 {
			stored := part[:min(int64(len(part)), -from)]
			if _, err := o.to.ReadAt(stored, o.start+from); err != nil {
				return err
			}
			at, from = at+len(stored), 0
		}
		for at < len(o.recent) { // the bytes may overlap their source
			at += copy(o.recent[at:], o.recent[from:at])
		}
	}
	return nil
}

// drain adds all of a stream.
func (o *Output) drain(stream io.Reader) error {
	for {
		part, err := o.extend(min(o.size-o.length(), outputBytes))
		if err != nil {
			return err
		} else if len(part) == 0 {
			_, err = fill(nil, stream)
			return err
		}
		n, err := stream.Read(part)
		if o.recent = o.recent[:len(o.recent)-len(part)+n]; err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// CopyFlow is the Flow of data that is not compressed.
func CopyFlow(_ *State, dst *Output, src *bufio.Reader) error { return dst.drain(src) }

// GzipFlow is the Flow of Gzip.
func GzipFlow(s *State, dst *Output, src *bufio.Reader) error {
	if err := s.gzip.Reset(src); err != nil {
		return err
	}
	return dst.drain(&s.gzip)
}

// BrotliFlow is the Flow of Brotli.
func BrotliFlow(s *State, dst *Output, src *bufio.Reader) error {
	if err := s.brotli.Reset(src); err != nil {
		return err
	}
	return dst.drain(&s.brotli)
}

// ZstdFlow is the Flow of Zstd.
func ZstdFlow(s *State, dst *Output, src *bufio.Reader) error {
	if err := s.resetZstd(src); err != nil {
		return err
	}
	return explainZstd(dst.drain(s.flow))
}

// littleEndian reads a number of up to 4 bytes.
func littleEndian(src io.ByteReader, size int) (v int64, err error) {
	for i := range size {
		b, err := src.ReadByte()
		if err != nil {
			return 0, err
		}
		v |= int64(b) << (8 * i)
	}
	return v, nil
}
