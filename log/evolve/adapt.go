package evolve

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// Adapter gives a reader that keeps to one schema the rows of an earlier or a later one. It is
// immutable and safe for concurrent use.
type Adapter struct {
	root *plan
	to   *row.Schema // set if it is the earlier
}

// NewAdapter takes two schemas of one dataset. Only going backward, to the earlier, can Append
// fail. Columns that were added since are then left out, and those that were dropped are null.
func NewAdapter(from, to *row.Schema, backward bool) (*Adapter, error) {
	earlier, later := from, to
	if backward {
		earlier, later = to, from
	}
	c, err := New(earlier.Fields(), later.Fields())
	if err != nil {
		return nil, err
	} else if backward {
		return &Adapter{c.root.reverse(""), to}, nil
	}
	return &Adapter{root: c.root}, nil
}

// Identity reports whether every row is good as it is.
func (a *Adapter) Identity() bool { return a.to == nil && a.root.same }

// Dropped names a field that the reader has and the rows have no more, or is empty.
func (a *Adapter) Dropped() string {
	if a.to == nil {
		return ""
	}
	return a.root.dropped()
}

// Append converts the first row of data. It refuses one with a value that the reader's schema
// cannot hold exactly.
func (a *Adapter) Append(dst, data []byte) (out, rest []byte, err error) {
	var misfit string
	if out, rest = a.root.append(dst, data, &misfit); misfit != "" {
		err = fmt.Errorf("column %q was dropped or widened, and the row does not fit its earlier type", misfit)
	} else if a.to != nil {
		_, _, err = a.to.Next(out[len(dst):]) // for the ranges of numbers and times
	}
	if err != nil {
		return dst, rest, err
	}
	return out, rest, nil
}

// reverse names fields as the earlier schema does, since that is the one that the reader knows.
func (p *plan) reverse(path string) *plan {
	r := newBarePlan(p.to, p.from, path)
	r.same, r.narrows = p.same, true
	if p.elem != nil {
		r.elem = p.elem.reverse(path)
	}
	r.fields = make([]source, len(p.from.Fields))
	for i, s := range p.fields {
		if s.plan != nil {
			r.fields[s.position] = source{s.reverse(join(path, p.from.Fields[s.position].Name)), i}
		}
	}
	return r
}

func (p *plan) dropped() string {
	if p.elem != nil {
		return p.elem.dropped()
	}
	for i, s := range p.fields {
		if s.plan == nil {
			return join(p.path, p.to.Fields[i].Name)
		} else if name := s.dropped(); name != "" {
			return name
		}
	}
	return ""
}

// appendNarrowed reverses appendScalar, where that changes the bytes, and reports whether
// nothing was lost. The result may still be out of its type's range.
func appendNarrowed(dst []byte, from, to *row.Type, value []byte) (_ []byte, exact bool) {
	switch {
	case to.Kind == row.KindFloat:
		f := cell.Float(value)
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f))), float64(float32(f)) == f || math.IsNaN(f)
	case from.Kind == row.KindDouble:
		f := cell.Float(value)
		return binary.AppendVarint(dst, int64(f)), math.Abs(f) < 1<<53 && f == math.Trunc(f)
	case from.Kind != row.KindDecimal:
		micros := cell.Long(value)
		return binary.AppendVarint(dst, micros/1000), micros%1000 == 0
	}
	high, low, exact := dropZeros(cell.Unscaled(value), from.Scale-to.Scale)
	if to.Kind == row.KindDecimal {
		return appendDecimal(dst, high, low, 0), exact
	}
	return binary.AppendVarint(dst, int64(low)), exact && high == uint64(int64(low)>>63)
}

// dropZeros takes the last digits off a two's complement number, and reports whether all were 0.
func dropZeros(wide [16]byte, digits int) (high, low uint64, exact bool) {
	high, low, exact = binary.BigEndian.Uint64(wide[:]), binary.BigEndian.Uint64(wide[8:]), true
	negative := int64(high) < 0
	restoreSign := func() {
		if negative {
			var borrow uint64
			low, borrow = bits.Sub64(0, low, 0)
			high = -high - borrow
		}
	}
	restoreSign()
	for range digits {
		var remainder uint64
		low, remainder = bits.Div64(high%10, low, 10)
		high, exact = high/10, exact && remainder == 0
	}
	restoreSign()
	return high, low, exact
}
