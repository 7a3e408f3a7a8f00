package bucket

import (
	"bytes"
	"context"
	"errors"
	"iter"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
)

// restoration is one call of Restore.
type restoration struct {
	*Leader
	view   *View
	source *Table
	from   *evolve.Past // the source's schema, with the way to the view's

	next    []byte // the least key of the view that has not been compared
	pending []difference
	size    int
	rows    int64
}

// difference is a place where the bucket and the archive disagreed. The record is the archive's.
type difference struct {
	key, id []byte
	record
}

// Restore makes the bucket's rows, and what its engine remembers, those of archived keys, and
// logs the difference as changes. The keys come in order, belong to this bucket, and have their
// rows in the schema of source, which may be another branch. It returns how many rows it changed.
// It works in steps, between which writers go on, and can be repeated.
func (l *Leader) Restore(ctx context.Context, source *Table, items iter.Seq2[Stored, error]) (rows int64, err error) {
	r := &restoration{Leader: l, source: source, next: []byte{recordKey}}
	if r.view, err = l.View(ctx); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, r.view.Close()) }()
	r.from = &evolve.Past{Schema: source.Schema, Fields: source.Fields}
	if r.from.Converter, err = evolve.New(source.Fields, r.view.table.Fields); err != nil {
		return 0, err
	}
	var wanted []difference
	var size int
	for item, err := range items {
		if err == nil && item.IsRow() {
			d := difference{key: item.Key}
			d.record, err = r.convert(item)
			wanted, size = append(wanted, d), size+len(d.row)+len(d.memory)
		}
		if err == nil && (len(wanted) == stepKeys || size >= stepBytes) {
			err = r.compare(ctx, wanted, past(recordKey, item.Place()))
			wanted, size = nil, 0
		}
		if err != nil {
			return r.rows, err
		}
	}
	if err = r.compare(ctx, wanted, []byte{recordKey + 1}); err == nil {
		err = r.flush(ctx)
	}
	return r.rows, err
}

func (r *restoration) convert(item Stored) (record, error) {
	rec, err := r.source.recordOf(item)
	if err == nil {
		rec.memory, err = r.view.table.Engine.Upgrade(rec.memory, r.from)
	}
	if rec.schema, rec.original = r.view.table.SchemaID, (versioned{}); err == nil && !r.from.Identity() {
		rec.row, _ = r.from.Append(nil, rec.row)
	}
	return rec, err
}

// compare goes through the view's records before a key, beside all that are wanted there.
func (r *restoration) compare(ctx context.Context, wanted []difference, end []byte) (err error) {
	it, err := r.view.iterate(r.next, end)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.bucket.fail(it.Close())) }()
	for r.next = end; err == nil && (it.Valid() || len(wanted) > 0); {
		var held record
		var order int // below 0 if only the view has the next key, above 0 if only the archive does
		switch {
		case !it.Valid():
			order = 1
		case len(wanted) == 0:
			order = -1
		default:
			order = bytes.Compare(it.Key()[spaceBytes:], wanted[0].key)
		}
		if order <= 0 {
			if held, err = r.view.table.load(it.Value()); r.bucket.fail(err) != nil {
				return err
			}
		}
		if order < 0 {
			err = r.add(ctx, difference{key: bytes.Clone(it.Key()[spaceBytes:])}, held.row)
		} else if d := wanted[0]; !d.matches(&held) {
			err = r.add(ctx, d, d.row)
		}
		if order >= 0 {
			wanted = wanted[1:]
		}
		if order <= 0 {
			it.Next()
		}
	}
	return errors.Join(err, ctx.Err())
}

func (r *record) matches(other *record) bool {
	return r.status == other.status && bytes.Equal(r.memory, other.memory) && bytes.Equal(r.visible(), other.visible())
}

// add takes some row of the key.
func (r *restoration) add(ctx context.Context, d difference, sample []byte) error {
	values, _ := cell.Split(nil, r.view.table.Fields, sample)
	d.id = r.view.table.Layout.AppendID(nil, values)
	r.pending, r.size = append(r.pending, d), r.size+len(sample)
	if len(r.pending) < stepKeys && r.size < stepBytes {
		return nil
	}
	return r.flush(ctx)
}

func (r *restoration) flush(ctx context.Context) error {
	r.size = 0
	for len(r.pending) > 0 {
		var rows int64
		err := r.commitChange(ctx, func(d *draft) error {
			// A key that has moved differs in two places, and a draft takes it only once.
			seen := map[string]bool{}
			for len(r.pending) > 0 && d.size < stepBytes && !seen[string(r.pending[0].id)] {
				seen[string(r.pending[0].id)] = true
				if changed, err := d.restore(r.pending[0]); err != nil {
					return err
				} else if changed {
					rows++
				}
				r.pending = r.pending[1:]
			}
			return nil
		})
		if err != nil {
			return err
		}
		r.rows += rows
	}
	return nil
}

// restore reports whether the key's row changed.
func (d *draft) restore(want difference) (changed bool, err error) {
	f, err := d.find(want.id)
	if err == nil && want.status != merge.Absent {
		err = d.table.upgrade(&want.record)
	}
	switch {
	case err != nil || want.status == merge.Absent && !bytes.Equal(f.key, want.key):
		return false, d.leader.bucket.fail(err)
	case len(want.row) > row.SizeMax:
		return false, d.refuse(0, want.row, errOutgrown)
	}
	before, after := f.visible(), want.visible()
	want.updated = before != nil && after != nil
	if bytes.Equal(before, after) && want.status != merge.Tombstone {
		d.write(&f, want.record)
		return false, nil
	}
	switch producer := d.table.Producer; {
	case want.updated && d.table.Engine.Kind() == merge.FirstRow: // whose readers expect no updates
		d.log(row.Delete, before)
		d.log(row.Insert, after)
		d.write(&f, want.record)
		return true, nil
	case before == nil && (producer == spec.None || producer == spec.Input):
		d.logDifference(nil, after)
	default:
		d.logEdit(before, after)
	}
	return before != nil || after != nil, d.store(&f, want.record)
}
