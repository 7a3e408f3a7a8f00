package parquetfile

import (
	"fmt"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/fit"
)

// prefixesBytesMax is for all leaves together. It holds the largest row with room to spare.
const prefixesBytesMax = 3 * row.SizeMax

// deltaLengths reads DELTA_LENGTH_BYTE_ARRAY: the lengths of all values, and then their bytes.
type deltaLengths struct {
	lengths deltas
	bytes   cursor
	width   int64 // 0 if each value has its own
}

func (d *deltaLengths) open(in cursor) (err error) {
	d.bytes, err = d.lengths.openBefore(in)
	return err
}

func (d *deltaLengths) next() ([]byte, error) {
	size, err := d.lengths.length()
	if err != nil {
		return nil, err
	} else if d.width != 0 && size != d.width {
		return nil, errDelta
	}
	return d.bytes.take(size)
}

// prefix is a leaf's latest value. It outlives a page, as parquet-mr before 1.8 needs.
type prefix struct {
	start []byte // all of it, unless that is more than a row can hold
	size  int64
}

// deltaPrefixes reads DELTA_BYTE_ARRAY: how much each value shares with the one before, and then
// the rest of each.
type deltaPrefixes struct {
	shared   deltas
	suffixes deltaLengths
	width    int64
	previous *prefix
}

func (d *deltaPrefixes) open(in cursor) error {
	rest, err := d.shared.openBefore(in)
	if err != nil {
		return err
	}
	return d.suffixes.open(rest)
}

func (d *deltaPrefixes) next() ([]byte, error) {
	shared, err := d.shared.length()
	if err != nil {
		return nil, err
	}
	added, err := d.suffixes.lengths.length()
	if err != nil {
		return nil, err
	}
	p, in, size := d.previous, &d.suffixes.bytes, shared+added
	if shared > p.size || d.width != 0 && size != d.width {
		return nil, errDelta
	} else if added > in.left() {
		return nil, errShort
	} else if err := p.resize(size, in.windows); err != nil {
		return nil, err
	}
	suffix, err := in.take(max(0, int64(len(p.start))-shared))
	if err != nil {
		return nil, err
	}
	copy(p.start[len(p.start)-len(suffix):], suffix)
	if size <= row.SizeMax {
		return p.start, nil
	} else if _, err := in.cut(added - int64(len(suffix))); err != nil {
		return nil, err
	}
	return nil, fit.ErrTooLarge
}

// resize keeps the start of the value, and gives back memory that a larger one took.
func (p *prefix) resize(size int64, w *windows) error {
	kept, held := min(size, row.SizeMax), int64(cap(p.start))
	if kept > held || held > 2*kept+w.size {
		if w.prefixBytes += roomFor(kept) - held; w.prefixBytes > prefixesBytesMax {
			return fmt.Errorf("the latest values of the columns in DELTA_BYTE_ARRAY are over the limit of %d MiB", prefixesBytesMax>>20)
		}
		old := p.start
		p.start = sized(nil, kept)
		copy(p.start, old)
	}
	p.start, p.size = p.start[:kept], size
	return nil
}
