package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/log/row"
)

// boundBytesMax is how much of a STRING or BINARY its statistics keep.
const boundBytesMax = 64

// stats gathers the statistics of one column of a row group. One pair of bounds is in use.
type stats struct {
	nulls               int64
	seen                bool // a value
	lowLong, highLong   int64
	lowFloat, highFloat float64 // NaN once one was seen
	low, high           []byte
}

func (s *stats) addLong(v int64) {
	if !s.seen {
		s.seen, s.lowLong, s.highLong = true, v, v
	}
	s.lowLong, s.highLong = min(s.lowLong, v), max(s.highLong, v)
}

func (s *stats) addFloat(v float64) {
	if !s.seen {
		s.seen, s.lowFloat, s.highFloat = true, v, v
	}
	s.lowFloat, s.highFloat = min(s.lowFloat, v), max(s.highFloat, v)
}

func (s *stats) addBytes(v []byte) {
	v = v[:min(len(v), boundBytesMax+1)] // one more shows that it was cut
	if !s.seen || bytes.Compare(v, s.low) < 0 {
		s.low = append(s.low[:0], v...)
	}
	if !s.seen || bytes.Compare(v, s.high) > 0 {
		s.high = append(s.high[:0], v...)
	}
	s.seen = true
}

// addSigned takes a big-endian two's complement number, and keeps it with its sign flipped.
func (s *stats) addSigned(v []byte) {
	v[0] ^= 0x80
	s.addBytes(v)
	v[0] ^= 0x80
}

// take returns the statistics and starts afresh.
func (s *stats) take(l *leaf) format.Statistics {
	taken := format.Statistics{NullCount: s.nulls}
	if s.seen {
		taken.MinValue, taken.MaxValue = s.bounds(l)
	}
	*s = stats{}
	return taken
}

func (s *stats) bounds(l *leaf) (low, high []byte) {
	switch l.physical {
	case format.Boolean:
		return []byte{byte(s.lowLong)}, []byte{byte(s.highLong)}
	case format.Int32, format.Int64:
		return l.appendLong(nil, s.lowLong), l.appendLong(nil, s.highLong)
	case format.Float, format.Double:
		if math.IsNaN(s.lowFloat) {
			return nil, nil
		}
		return floatBound(l, s.lowFloat, -1), floatBound(l, s.highFloat, 1)
	case format.FixedLenByteArray:
		s.low[0] ^= 0x80
		s.high[0] ^= 0x80
		return s.low, s.high
	}
	text := l.typ.Kind == row.KindString
	low, high = shorten(s.low, text), shorten(s.high, text)
	if len(high) < len(s.high) {
		if high = roundUp(high, text); high == nil {
			return nil, nil
		}
	}
	return low, high
}

// floatBound gives a zero the sign that makes the bound cover both zeros, as Parquet asks.
func floatBound(l *leaf, v, zeroSign float64) []byte {
	if v == 0 {
		v = math.Copysign(0, zeroSign)
	}
	if l.physical == format.Float {
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(v)))
	}
	return binary.LittleEndian.AppendUint64(nil, math.Float64bits(v))
}

// shorten never returns nil, which would stand for no bound.
func shorten(v []byte, text bool) []byte {
	end := min(len(v), boundBytesMax)
	for text && 0 < end && end < len(v) && !utf8.RuneStart(v[end]) {
		end--
	}
	return append([]byte{}, v[:end]...)
}

// roundUp changes prefix to a value above all that start with it, or returns nil if none is.
func roundUp(prefix []byte, text bool) []byte {
	for len(prefix) > 0 {
		last, size := rune(prefix[len(prefix)-1]), 1
		if text {
			last, size = utf8.DecodeLastRune(prefix)
		}
		prefix = prefix[:len(prefix)-size]
		if text && utf8.ValidRune(last+1) {
			return utf8.AppendRune(prefix, last+1)
		} else if !text && last < math.MaxUint8 {
			return append(prefix, byte(last+1))
		}
	}
	return nil
}

// bound turns a stored bound into a value of package cell, or nil if there is none.
func (l *leaf) bound(stored []byte) []byte {
	if stored == nil || l.physical != format.ByteArray && len(stored) != max(l.width, 1) {
		return nil
	}
	return l.appendValue(nil, stored)
}
