package bucket

import (
	"bytes"
	"context"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// draftBytesMax leaves room in an entry for the summary and the slots.
const draftBytesMax = log.PayloadBytesMax - 4<<20

// draft is an entry that is being built, with the turn held. It handles each key at most
// once, and so never reads its own puts.
type draft struct {
	entry
	leader  *Leader
	table   *Table
	now     log.Micros
	summary summary
	folder  *merge.Folder

	rewritten int   // bytes of inputs that were converted, or given their key's partition
	weight    int64 // held of Store.unapplied

	stored *pebble.Iterator // opened at the first miss
	values [][]byte         // scratch
	key    []byte           // scratch

	slots  map[string]*slots // by the key of a partition's
	needed int               // buckets, for the keys that were assigned
}

// build runs fill on a new draft, and reserves room for its result. It needs the turn. Unless
// there is an error, or the draft has no size, it must go to propose.
func (l *Leader) build(ctx context.Context, fill func(*draft) error) (*draft, error) {
	if err := l.bucket.store.drafts.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.bucket.store.drafts.Release(1)
	l.prune()
	t := l.table.Load()
	d := &draft{leader: l, table: t, now: l.now(), summary: *l.summary.Load(), folder: t.Engine.NewFolder()}
	err := fill(d)
	if d.stored != nil {
		err = errors.Join(err, l.bucket.fail(d.stored.Close()))
	}
	if err == nil {
		err = d.finishSlots()
	}
	if err == nil && (d.size > draftBytesMax || d.overfull) {
		err = ErrResultTooLarge
	}
	if err == nil && d.size > 0 {
		d.weight = int64(d.size)
		err = l.bucket.store.unapplied.Acquire(ctx, d.weight)
	}
	return d, err
}

func (l *Leader) now() log.Micros { return l.bucket.now() }

func (b *Bucket) now() log.Micros { return log.Micros(b.shard.Now().UnixMicro()) }

// split is valid until the next call.
func (d *draft) split(encoded []byte) [][]byte {
	d.values, _ = cell.Split(d.values[:0], d.table.Fields, encoded)
	return d.values
}

// moved reports whether two rows of a key lie in different partitions.
func (d *draft) moved(from, to []byte) bool {
	layout := d.table.Layout
	if from == nil || to == nil || !layout.Cross() {
		return false
	}
	d.key = layout.AppendPartition(d.key[:0], d.split(from))
	size := len(d.key)
	d.key = layout.AppendPartition(d.key, d.split(to))
	return !bytes.Equal(d.key[:size], d.key[size:])
}

// logDifference gives the changes that turn one row of a key, or none, into another.
func (d *draft) logDifference(before, after []byte) {
	if before == nil || after == nil || d.moved(before, after) {
		if before != nil {
			d.log(row.Delete, before)
		}
		if after != nil {
			d.log(row.Insert, after)
		}
	} else if d.table.Engine.Kind() != merge.FirstRow && !d.table.Redundant(before, after) {
		d.log(row.UpdateBefore, before)
		d.log(row.UpdateAfter, after)
	}
}

// store replaces a key's record. It also does the part of the producers that compare rows;
// the others must have logged already.
func (d *draft) store(f *found, after record) error {
	switch d.table.Producer {
	case spec.Lookup:
		d.logDifference(f.visible(), after.visible())
	case spec.FullCompaction:
		if err := d.keepBefore(f); err != nil {
			return err
		}
	}
	if after.status == merge.Tombstone && (f.status != merge.Tombstone || !bytes.Equal(f.memory, after.memory)) {
		after.removedAt = d.now
		d.put(timedKey(tombstoneKey, d.now, f.id), []byte{0})
	} else if after.status == merge.Tombstone {
		after.removedAt = f.removedAt
	}
	d.write(f, after)
	return nil
}

// write changes a record, its locator and the counts, and logs nothing.
func (d *draft) write(f *found, after record) {
	t, key := d.table, f.key
	after.schema = t.SchemaID
	d.count(f.visible(), -1)
	d.count(after.visible(), 1)
	if t.Layout.Cross() {
		key = d.relocate(f, &after)
	} else if after.status == merge.Absent && t.home() && !f.located {
		// If the key came back to another bucket, readers could get its changes out of order.
		d.put(keyOf(locatorKey, f.id), locator{}.encode())
	}
	same := f.status == after.status && f.updated == after.updated && f.removedAt == after.removedAt &&
		bytes.Equal(f.memory, after.memory) && (after.status == merge.Absent || bytes.Equal(f.row, after.row))
	if same {
		return
	}
	d.summary.bytes += int64(f.growth())
	// A tombstone's memory is the same in any schema.
	if len(after.row) > row.SizeMax && after.status == merge.Tombstone {
		v := f.storable()
		after.schema, after.row = v.schema, v.row
	}
	if key != nil {
		d.put(key, after.encode())
	}
}

// relocate returns the key of a record that can move between partitions, or nil if it is absent.
// It deletes the record at its old place, and brings the locator up to date.
func (d *draft) relocate(f *found, after *record) (key []byte) {
	var at locator
	if after.status != merge.Absent {
		key = d.table.Layout.AppendPlace([]byte{recordKey}, d.split(after.row))
		at.place = key[1:]
	}
	moved := !bytes.Equal(key, f.key)
	if f.key != nil && moved {
		d.put(f.key, nil)
	}
	if key == nil && !d.table.home() {
		d.put(keyOf(locatorKey, f.id), nil)
	} else if !f.located || moved {
		d.put(keyOf(locatorKey, f.id), at.encode())
	}
	return key
}

func (d *draft) count(visible []byte, sign int64) {
	if visible != nil {
		d.summary.rows, d.summary.bytes = d.summary.rows+sign, d.summary.bytes+sign*int64(len(visible))
	}
}
