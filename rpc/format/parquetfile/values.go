package parquetfile

import (
	"fmt"

	"github.com/parquet-go/parquet-go/format"
)

// values decodes a page's values, one at a time.
type values interface {
	// next returns a value as PLAIN stores it, less any length, and a BOOLEAN as a byte. It is valid
	// until the next value of any leaf is read. After fit.ErrTooLarge, reading can go on.
	next() ([]byte, error)
}

func (l *leaf) openValues() (values, error) {
	in, width := l.pager.windows.open(l.encoded), l.valueBytes()
	switch e := l.encoding; {
	case e == format.Plain && l.physical == format.Boolean:
		return &booleans{hybrid{in: in, width: 1, groups: uint64(in.left())}}, nil
	case e == format.Plain:
		return &plain{in, width}, nil
	case e == plainDictionary || e == format.RLEDictionary:
		return l.dictionary.open(in)
	case e == format.RLE && l.physical == format.Boolean:
		runs, err := in.cutSized()
		return &booleans{hybrid{in: in.windows.open(runs), width: 1}}, err
	case e == format.DeltaBinaryPacked && l.holdsIntegers():
		d := &deltaIntegers{width: width}
		return d, d.open(in)
	case e == format.DeltaLengthByteArray && l.holdsBytes():
		d := &deltaLengths{width: width}
		return d, d.open(in)
	case e == format.DeltaByteArray && l.holdsBytes():
		d := &deltaPrefixes{width: width, previous: &l.previous}
		return d, d.open(in)
	case e == format.ByteStreamSplit && width > 0 && width <= windowBytesLeast:
		return openSplit(in, width)
	}
	return nil, fmt.Errorf("the encoding %v is not supported for %v", l.encoding, l.physical)
}

type plain struct {
	in    cursor
	width int64 // 0 if each value has its own
}

func (p *plain) next() (_ []byte, err error) {
	size := p.width
	if size == 0 {
		if size, err = p.in.length(); err != nil {
			return nil, err
		}
	}
	return p.in.take(size)
}

var truths = [2][]byte{{0}, {1}}

type booleans struct{ bits hybrid }

func (b *booleans) next() ([]byte, error) {
	v, err := b.bits.next()
	if v > 1 {
		return nil, fmt.Errorf("a boolean is the byte %d", v)
	}
	return truths[v], err
}

// split reads BYTE_STREAM_SPLIT: the first bytes of all values, then the second bytes, and so on.
type split struct {
	streams      region
	width        int64
	count, done  int64
	joined, rest []byte
	windows      *windows
}

func openSplit(in cursor, width int64) (values, error) {
	if in.left()%width != 0 {
		return nil, fmt.Errorf("its %d bytes are not values of %d each", in.left(), width)
	}
	return &split{streams: in.remainder(), width: width, count: in.left() / width, windows: in.windows}, nil
}

func (s *split) next() ([]byte, error) {
	if len(s.rest) == 0 {
		if err := s.join(); err != nil {
			return nil, err
		}
	}
	v := s.rest[:s.width]
	s.rest = s.rest[s.width:]
	return v, nil
}

func (s *split) join() error {
	count := min(s.count-s.done, s.windows.size/s.width)
	if count == 0 {
		return errShort
	}
	s.joined = sized(s.joined, count*s.width)
	for i := range s.width {
		stream, err := s.streams.value(&s.windows.large, i*s.count+s.done, count)
		if err != nil {
			return err
		}
		for j, b := range stream {
			s.joined[int64(j)*s.width+i] = b
		}
	}
	s.rest, s.done = s.joined, s.done+count
	return nil
}
