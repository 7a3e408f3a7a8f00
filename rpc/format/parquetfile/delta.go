package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

const miniblocksMax = 256 // writers use 4 or 8

var errDelta = errors.New("its DELTA encoding is malformed")

// deltas reads DELTA_BINARY_PACKED. After the first number come blocks of differences. A block has
// its least one, a width in bits for each miniblock, and in those what the others add to the least.
type deltas struct {
	in          cursor
	left        uint64 // numbers
	last, least int64
	group       group

	widths       []byte
	miniblock    int    // the next one
	groups, each uint64 // left in this miniblock, and in a whole one
}

func (d *deltas) open(in cursor) (err error) {
	var block, miniblocks uint64
	for _, number := range [...]*uint64{&block, &miniblocks, &d.left} {
		if *number, err = in.uvarint(); err != nil {
			return err
		}
	}
	if miniblocks == 0 || miniblocks > miniblocksMax || block == 0 || block > math.MaxInt32 || block%(miniblocks*groupSize) != 0 {
		return errDelta
	}
	d.last, err = in.varint()
	d.in, d.widths, d.miniblock, d.each = in, make([]byte, miniblocks), int(miniblocks), block/miniblocks/groupSize
	d.group = group{count: 1} // the first number differs from itself by 0
	return err
}

// number may wrap around, and is right in as many bits as the type has.
func (d *deltas) number() (int64, error) {
	if d.left == 0 {
		return 0, errShort
	}
	if d.group.empty() {
		if d.groups == 0 {
			if err := d.nextMiniblock(); err != nil {
				return 0, err
			}
		}
		d.groups--
		if err := d.group.unpack(&d.in, d.bits()); err != nil {
			return 0, err
		}
	}
	d.left--
	d.last += d.least + int64(d.group.pop())
	return d.last, nil
}

func (d *deltas) bits() int { return int(d.widths[d.miniblock-1]) }

func (d *deltas) nextMiniblock() (err error) {
	if d.miniblock == len(d.widths) {
		if d.least, err = d.in.varint(); err != nil {
			return err
		}
		widths, err := d.in.take(int64(len(d.widths)))
		if err != nil {
			return err
		}
		copy(d.widths, widths)
		d.miniblock = 0
	}
	if d.miniblock, d.groups = d.miniblock+1, d.each; d.bits() > 64 {
		return errDelta
	}
	return nil
}

// openBefore is open for numbers that other data follows. It returns that, without decoding them.
func (d *deltas) openBefore(in cursor) (cursor, error) {
	if err := d.open(in.windows.open(in.remainder())); err != nil {
		return in, err
	}
	var scout deltas
	if err := scout.open(in); err != nil {
		return in, err
	}
	for ; scout.left > 1; scout.left -= min(scout.left, scout.each*groupSize) {
		if err := scout.nextMiniblock(); err != nil {
			return in, err
		} else if _, err := scout.in.cut(int64(scout.each) * int64(scout.bits())); err != nil {
			return in, err
		}
	}
	return in.windows.open(scout.in.remainder()), nil
}

func (d *deltas) length() (int64, error) {
	n, err := d.number()
	if int32(n) < 0 {
		return 0, fmt.Errorf("a value claims %d bytes", int32(n))
	}
	return int64(int32(n)), err
}

type deltaIntegers struct {
	deltas
	width int64
	value [8]byte
}

func (d *deltaIntegers) next() ([]byte, error) {
	n, err := d.number()
	binary.LittleEndian.PutUint64(d.value[:], uint64(n))
	return d.value[:d.width], err
}
