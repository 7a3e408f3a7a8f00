package parquet

import (
	"encoding/binary"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// assembleRow takes one row from the columns, which reverses Writer.shred.
func (r *Reader) assembleRow() (err error) {
	r.buffer = emptied(r.buffer, max(len(r.buffer), pageBytesMost))
	for i, n := range r.fields {
		if r.values[i], err = r.assembleField(n); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) assembleField(n *node) ([]byte, error) {
	c := &r.columns[n.first]
	if null, err := r.skipBelow(n, n.defined); null || err != nil {
		return nil, err
	} else if n.parts == nil && c.physical == format.ByteArray {
		return c.nextInPlace()
	}
	// If the buffer moves as it grows, the row's earlier values stay valid in the old one.
	start := len(r.buffer)
	if err := r.appendPresent(n, start+row.SizeMax); err != nil {
		return nil, err
	}
	return slices.Clip(r.buffer[start:]), nil
}

// skipBelow passes over a null or empty n, if that is what is at hand: one defined below level.
func (r *Reader) skipBelow(n *node, level byte) (skipped bool, _ error) {
	c := &r.columns[n.first]
	if err := c.ready(); err != nil || level == 0 || c.definitions[c.at] >= level {
		return false, err
	}
	for i := n.first; i < n.end; i++ {
		c := &r.columns[i]
		if err := c.ready(); err != nil {
			return false, err
		} else if c.definitions[c.at] != level-1 || n.typ.NotNull && level == n.defined {
			return false, c.damaged("it disagrees with the columns beside it")
		}
		c.at++
	}
	return true, nil
}

// appendPresent appends a value that is not null. The buffer must not grow beyond limit.
func (r *Reader) appendPresent(n *node, limit int) (err error) {
	switch {
	case n.parts == nil:
		r.buffer, err = r.columns[n.first].appendNext(r.buffer)
		return err
	case n.typ.Kind == row.KindStruct:
		return r.appendParts(n, limit)
	}
	empty, err := r.skipBelow(n, n.defined+1)
	if err == nil && !empty {
		err = r.appendBlock(n, limit)
	}
	r.buffer = append(r.buffer, 0)
	return err
}

var present = []byte{} // makes cell.Append write only the mark of a value

func (r *Reader) appendParts(n *node, limit int) error {
	for _, part := range n.parts {
		null, err := r.skipBelow(part, part.defined)
		if null {
			r.buffer = cell.Append(r.buffer, part.typ, nil)
		} else if err == nil {
			r.buffer = cell.Append(r.buffer, part.typ, present)
			err = r.appendPresent(part, limit)
		}
		if err != nil {
			return err
		} else if len(r.buffer) > limit {
			return r.columns[part.first].damaged("a value is over the limit of a row")
		}
	}
	return nil
}

// appendBlock appends all items of an ARRAY or MAP, and their count before them.
func (r *Reader) appendBlock(n *node, limit int) error {
	c, start := &r.columns[n.first], len(r.buffer)
	var count int64
	for more := true; more; count++ {
		if err := r.appendParts(n, limit); err != nil {
			return err
		}
		if more = !c.exhausted(); more {
			if err := c.ready(); err != nil {
				return err
			}
			more = c.repetitions[c.at] == n.repeated
		}
	}
	var header [binary.MaxVarintLen64]byte
	r.buffer = slices.Insert(r.buffer, start, header[:binary.PutVarint(header[:], count)]...)
	return nil
}
