package avro

import (
	"bytes"
	"fmt"
	"io"

	"github.com/tarnstore/tarn/log/disk"
)

// Source makes a ranged read of a file.
type Source func(offset, length int64) (io.ReadCloser, error)

// Bytes is the Source of a file in memory.
func Bytes(file []byte) Source {
	return func(offset, length int64) (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(bytes.NewReader(file), offset, length)), nil
	}
}

// stream reads a file from offset on. It never returns io.EOF, since its callers know the
// size and so ask only for bytes that must exist.
type stream struct {
	src          Source
	offset, size int64
	// step is the length of the next ranged read, and doubles with each. Zero is all the rest.
	step int64

	body io.ReadCloser
	end  int64 // of body
}

func (s *stream) Read(p []byte) (int, error) {
	if s.body == nil || s.offset == s.end {
		if err := s.open(); err != nil {
			return 0, err
		}
	}
	n, err := s.body.Read(p[:min(int64(len(p)), s.end-s.offset)])
	switch s.offset += int64(n); {
	case err == nil || s.offset == s.end:
		return n, nil
	case err == io.EOF:
		return n, s.short()
	}
	return n, fmt.Errorf("read from byte %d: %w", s.offset, err)
}

func (s *stream) open() error {
	_ = s.Close() // all of it has been read
	length := s.size - s.offset
	if length <= 0 {
		return s.short()
	}
	if s.step > 0 {
		length, s.step = min(length, s.step), 2*s.step
	}
	body, err := s.src(s.offset, length)
	if err != nil {
		return fmt.Errorf("read from byte %d: %w", s.offset, err)
	}
	s.body, s.end = body, s.offset+length
	return nil
}

func (s *stream) short() error {
	return disk.Corruptf("the file has nothing at byte %d, and should have %d bytes", s.offset, s.size)
}

func (s *stream) Close() error {
	body := s.body
	if s.body = nil; body == nil {
		return nil
	}
	return body.Close()
}
