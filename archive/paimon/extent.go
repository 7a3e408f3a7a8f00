package paimon

import (
	"bytes"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// boundBytesMax is how much of a STRING or BINARY a bound keeps.
const boundBytesMax = 64

// extent is the range of one column's values.
type extent struct {
	typ             *row.Type
	nulls           int64
	seen, unbounded bool

	// low and high are values. Of a STRING or BINARY they are the content, cut one byte past
	// boundBytesMax, so that a longer value can be told from one that just fits.
	low, high []byte
	// Where a number can order the values, these are low's and high's.
	lowRank, highRank int64
}

func (e *extent) reset(t *row.Type) {
	nested := t.Kind == row.KindArray || t.Kind == row.KindMap || t.Kind == row.KindStruct
	*e = extent{typ: t, unbounded: nested, low: e.low[:0], high: e.high[:0]}
}

func (e *extent) add(value []byte) {
	var rank int64
	switch e.typ.Kind {
	case row.KindString, row.KindBinary:
		content := cell.Bytes(value)
		content = content[:min(len(content), boundBytesMax+1)]
		// Paimon 1.3 compares BINARY as signed bytes, and 2.1 as unsigned. Below 0x80 they agree.
		if e.typ.Kind == row.KindBinary && slices.ContainsFunc(content, func(b byte) bool { return b >= utf8.RuneSelf }) {
			e.unbounded = true
		}
		e.widen(content, 0, bytes.Compare(content, e.low) < 0, bytes.Compare(content, e.high) > 0)
		return
	case row.KindDecimal:
		e.widen(value, 0, e.seen && cell.Compare(e.typ, value, e.low) < 0, e.seen && cell.Compare(e.typ, value, e.high) > 0)
		return
	case row.KindFloat, row.KindDouble:
		f := cell.Float(value)
		// Readers disagree on where NaN lies, so no bounds would suit them all.
		e.unbounded = e.unbounded || math.IsNaN(f)
		rank = int64(math.Float64bits(f))
		rank ^= rank >> 63 & math.MaxInt64
	case row.KindBoolean:
		rank = int64(value[0])
	default:
		rank = cell.Long(value)
	}
	e.widen(value, rank, rank < e.lowRank, rank > e.highRank)
}

func (e *extent) widen(value []byte, rank int64, below, above bool) {
	if below || !e.seen {
		e.low, e.lowRank = append(e.low[:0], value...), rank
	}
	if above || !e.seen {
		e.high, e.highRank = append(e.high[:0], value...), rank
	}
	e.seen = true
}

// bounds are nil and known if every value was null.
func (e *extent) bounds() (low, high []byte, known bool) {
	if e.unbounded || !e.seen {
		return nil, nil, !e.unbounded
	}
	low, high = e.low, e.high
	switch e.typ.Kind {
	case row.KindString, row.KindBinary:
		if len(high) > boundBytesMax {
			if high = successor(shorten(high), e.typ.Kind); high == nil {
				return nil, nil, false
			}
		}
		return appendBytes(nil, shorten(low)), appendBytes(nil, high), true
	case row.KindFloat, row.KindDouble:
		// Some readers hold -0 equal to 0 and some below it, so a bound at either takes in both.
		if cell.Float(low) == 0 {
			low = append(make([]byte, len(low)-1), 0x80)
		}
		if cell.Float(high) == 0 {
			high = make([]byte, len(high))
		}
	}
	return low, high, true
}

// shorten cuts between characters. A BINARY that has bounds is ASCII, and so UTF-8 too.
func shorten(content []byte) []byte {
	if len(content) <= boundBytesMax {
		return content
	}
	end := boundBytesMax
	for !utf8.RuneStart(content[end]) {
		end--
	}
	return content[:end]
}

// successor returns something above all that starts with prefix, or nil if nothing is.
func successor(prefix []byte, kind row.Kind) []byte {
	const beforeSurrogates, afterSurrogates = 0xd7ff, 0xe000
	greatest := utf8.MaxRune
	if kind == row.KindBinary {
		greatest = utf8.RuneSelf - 1
	}
	for len(prefix) > 0 {
		last, size := utf8.DecodeLastRune(prefix)
		switch prefix = slices.Clip(prefix[:len(prefix)-size]); {
		case last == beforeSurrogates:
			return utf8.AppendRune(prefix, afterSurrogates)
		case last < greatest:
			return utf8.AppendRune(prefix, last+1)
		}
	}
	return nil
}
