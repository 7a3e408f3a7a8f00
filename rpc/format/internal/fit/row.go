// Package fit puts the values of users' files into Tarn's rows, which are Avro records. It serves
// packages avrofile and parquetfile. It is not public API.
//
// Invariants:
//  1. Every type is nullable but a MAP's key, and every value has its shortest encoding.
//  2. A value that its type cannot hold is an error for which Unfit is true. It is never rounded,
//     wrapped or cut.
//  3. A Row never grows past twice row.SizeMax, and a finished one is within row.SizeMax.
package fit

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/log/row"
)

const (
	markNull, markPresent = 0, 2

	// droppedBytesMax bounds the time spent on one row, whose columns might each overflow it.
	droppedBytesMax = 4 * row.SizeMax
	reportsMax      = 3
)

// Reasons for which a column is unfit, besides a *row.ValueError.
var (
	ErrTooLarge = fmt.Errorf("its value takes the row over the limit of %d MiB", row.SizeMax>>20)
	errNullKey  = errors.New("null cannot be the key of a MAP")
)

// ErrFarTooLarge is final: it would take too long to find the end of the row.
var ErrFarTooLarge = fmt.Errorf("a row is many times over the limit of %d MiB", row.SizeMax>>20)

// Unfit reports whether err, from a Row, concerns only the current column.
func Unfit(err error) bool {
	_, ok := err.(*row.ValueError)
	return ok || err == ErrTooLarge || err == errNullKey
}

// Row encodes one row at a time, column by column.
type Row struct {
	data    []byte
	column  int // where the current column starts
	limit   int // where it must end, to leave a byte for each later one
	dropped int // bytes
	reports int
	unfit   error
	keys    []span // of the maps that are open
}

// span counts from the start of the current column.
type span struct{ start, end int32 }

// Begin starts a row at the end of dst.
func (r *Row) Begin(dst []byte, columns int) {
	*r = Row{data: dst, limit: len(dst) + row.SizeMax - columns, keys: r.keys}
}

// BeginColumn precedes each column's value.
func (r *Row) BeginColumn() {
	r.column, r.keys = len(r.data), r.keys[:0]
	r.limit++
}

// DropColumn makes the current column null, for a reason that is Unfit.
func (r *Row) DropColumn(name string, reason error) error {
	if r.dropped += len(r.data) - r.column; r.dropped > droppedBytesMax {
		return ErrFarTooLarge
	}
	r.data = append(r.data[:r.column], markNull)
	if r.reports++; r.reports > reportsMax {
		return nil
	}
	if e, ok := reason.(*row.ValueError); ok {
		e.Column = name
	} else {
		reason = fmt.Errorf("column %q: %w", name, reason)
	}
	if r.unfit != nil {
		reason = fmt.Errorf("%w; %w", r.unfit, reason)
	}
	r.unfit = reason
	return nil
}

// End returns what Begin was given with the row after it, and why columns were dropped.
func (r *Row) End() (encoded []byte, unfit error) {
	encoded, r.data = r.data, nil
	return encoded, r.unfit
}

// Room returns how many more bytes the current column may take.
func (r *Row) Room() int { return r.limit - len(r.data) }

func (r *Row) keep(data []byte, err error) error {
	if err != nil {
		return err
	}
	if r.data = data; len(data) > r.limit {
		return ErrTooLarge
	}
	return nil
}

// Null adds a null.
func (r *Row) Null() error { return r.keep(append(r.data, markNull), nil) }

// Long adds a value that the file holds as an integer.
func (r *Row) Long(s *Scalar, v int64) error {
	return r.keep(s.FromLong(append(r.data, markPresent), v))
}

// Bytes adds a value that the file holds as bytes.
func (r *Row) Bytes(s *Scalar, v []byte) error {
	if len(v) > row.SizeMax {
		return ErrTooLarge
	}
	return r.keep(s.FromBytes(append(r.data, markPresent), v))
}

// BeginStruct precedes the fields of a STRUCT.
func (r *Row) BeginStruct() { r.data = append(r.data, markPresent) }

// Mark returns the place of the next value, for Print and Key.
func (r *Row) Mark() int { return len(r.data) }

// Print replaces the value added since mark with its text.
func (r *Row) Print(mark int, p *Printer) error {
	text, err := p.text(r.data[mark:])
	if err != nil {
		r.dropped += row.SizeMax // the text was as long
		return err
	}
	r.data = r.data[:mark]
	return r.Bytes(String, text)
}

// List is an ARRAY or MAP that is not yet complete.
type List struct{ count, keys int }

// BeginList precedes the items of an ARRAY or MAP.
func (r *Row) BeginList() List {
	r.data = append(r.data, markPresent, 0) // the count, if it is short
	return List{count: len(r.data) - 1, keys: len(r.keys)}
}

// Key turns the value added since mark into the key of a MAP.
func (r *Row) Key(mark int) error {
	if r.data[mark] == markNull {
		return errNullKey
	}
	r.data = append(r.data[:mark], r.data[mark+1:]...)
	r.keys = append(r.keys, span{int32(mark - r.column), int32(len(r.data) - r.column)})
	return nil
}

// EndList completes a List of type t.
func (r *Row) EndList(l List, t *row.Type, items int) error {
	if key := r.repeatedKey(r.keys[l.keys:]); key != nil {
		text, err := keyText(t.Key, key)
		if err != nil {
			return err
		}
		return refuse(row.Type{Kind: t.Key.Kind, Precision: t.Key.Precision, Scale: t.Key.Scale}, text,
			"it is a duplicate key in its MAP")
	}
	r.keys = r.keys[:l.keys]
	if items > 0 {
		var count [binary.MaxVarintLen64]byte
		r.data = append(slices.Replace(r.data, l.count, l.count+1, binary.AppendVarint(count[:0], int64(items))...), 0)
	}
	return r.keep(r.data, nil)
}

func (r *Row) repeatedKey(keys []span) []byte {
	column := r.data[r.column:]
	compare := func(a, b span) int { return bytes.Compare(column[a.start:a.end], column[b.start:b.end]) }
	slices.SortFunc(keys, compare)
	for i := 1; i < len(keys); i++ {
		if compare(keys[i-1], keys[i]) == 0 {
			return column[keys[i].start:keys[i].end]
		}
	}
	return nil
}
