package bucket

import (
	"encoding/binary"
	"time"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

// The first byte of a key in a space; the package comment describes them.
const (
	appliedKey   = 'a'
	beforeKey    = 'b'
	editKey      = 'e'
	rejectKey    = 'j'
	locatorKey   = 'k'
	summaryKey   = 'm'
	slotsKey     = 'p'
	recordKey    = 'r'
	ledgerKey    = 's'
	tombstoneKey = 't'
	pendingKey   = 'w'
	rangeKey     = 'x' // only in mutations
)

// The bits of a record's first byte.
const (
	liveBit = 1 << iota
	tombstoneBit
	updatedBit
	schemaBit
)

func keyOf(kind byte, rest []byte) []byte {
	return append(append(make([]byte, 0, 1+len(rest)), kind), rest...)
}

func timedKey(kind byte, at log.Micros, rest []byte) []byte {
	return append(binary.BigEndian.AppendUint64([]byte{kind}, uint64(at)), rest...)
}

func ago(now log.Micros, d time.Duration) log.Micros { return max(0, now-log.Micros(d.Microseconds())) }

// record is what a bucket stores for one key. The zero record is that of an absent key.
type record struct {
	status    merge.Status
	updated   bool       // the last add was +U
	removedAt log.Micros // of a tombstone
	memory    []byte
	// row is, unless the record is live, just some row of the key, which tells its partition.
	row      []byte
	schema   uint32    // of the row and the memory
	original versioned // the row as it is stored, if upgrade has changed it
}

// visible returns the row if the key has one, and otherwise nil.
func (r *record) visible() []byte {
	if r.status != merge.Live {
		return nil
	}
	return r.row
}

func (r *record) state() merge.State {
	return merge.State{Status: r.status, Row: r.visible(), Memory: r.memory}
}

func (r *record) encode() []byte {
	if r.status == merge.Absent {
		return nil
	}
	data := make([]byte, 1, 1+3*binary.MaxVarintLen64+len(r.memory)+len(r.row))
	if r.updated {
		data[0] = updatedBit
	}
	if r.schema > 0 {
		data[0] |= schemaBit
		data = disk.AppendUints(data, uint64(r.schema))
	}
	switch r.status {
	case merge.Live:
		data[0] |= liveBit
	case merge.Tombstone:
		data[0] |= tombstoneBit
		data = disk.AppendUints(data, uint64(r.removedAt))
	}
	return append(disk.AppendBytes(data, r.memory), r.row...)
}

func decodeRecord(data []byte) (record, error) {
	if len(data) == 0 {
		return record{}, nil
	}
	r, f := record{status: merge.Hidden, updated: data[0]&updatedBit != 0}, disk.ReadFields(data[1:])
	if data[0]&schemaBit != 0 {
		r.schema = uint32(f.Uint())
	}
	if data[0]&liveBit != 0 {
		r.status = merge.Live
	} else if data[0]&tombstoneBit != 0 {
		r.status, r.removedAt = merge.Tombstone, log.Micros(f.Uint())
	}
	r.memory, r.row = f.Bytes(), f.Rest()
	return r, f.Finish("a stored row")
}

// locator says where a key is.
type locator struct {
	level int
	place []byte // only where keys can move, and while the key has a record here
}

func (l locator) encode() []byte { return append(disk.AppendUints(nil, uint64(l.level)), l.place...) }

func decodeLocator(data []byte) locator {
	f := disk.ReadFields(data)
	return locator{int(f.Uint()), f.Rest()}
}

// summary is what a bucket keeps count of.
type summary struct {
	rows, bytes int64
	// batches counts all that were written under full-compaction, and logged those that an
	// ended period covers.
	batches, logged uint64
	periodStart     log.Micros
}

func (s summary) periodOpen() bool { return s.batches > s.logged }

func (s summary) encode() []byte {
	return disk.AppendUints(nil, uint64(s.rows), uint64(s.bytes), s.batches, s.logged, uint64(s.periodStart))
}

func decodeSummary(data []byte) (summary, error) {
	if len(data) == 0 {
		return summary{}, nil
	}
	f := disk.ReadFields(data)
	s := summary{int64(f.Uint()), int64(f.Uint()), f.Uint(), f.Uint(), log.Micros(f.Uint())}
	return s, f.Finish("a bucket's summary")
}
