package bucket

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sort"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/cell"
)

// View is a bucket's rows at one instant. It outlasts the leadership, and pins no memory
// between walks. It is for one goroutine.
type View struct {
	Index log.Index  // tells one instant from another
	End   log.Offset // of the changelog

	snapshot *pebble.Snapshot
	bucket   *Bucket
	table    *Table
	values   [][]byte
}

// Filter is what a walk may skip by.
type Filter struct {
	key.Selection
	// Partition is given some row of a partition, and says whether any can be wanted.
	Partition func(sample []byte) bool
}

// Visit is given a row and its position, both valid only for the call. The row is nil where a
// walk passes over something else, so that a long stretch of that can be interrupted too.
type Visit func(position, encoded []byte) (more bool, err error)

// View reflects every write acknowledged before the call.
func (l *Leader) View(ctx context.Context) (v *View, err error) {
	b := l.bucket
	err = l.read(ctx, func() error {
		v = &View{Index: b.applied.index, End: b.applied.end, snapshot: b.store.db.NewSnapshot(), bucket: b, table: l.table.Load()}
		return nil
	})
	return v, err
}

// Table is the definition in whose schema the view gives its rows.
func (v *View) Table() *Table { return v.table }

// Close frees the versions of rows that only this view needs.
func (v *View) Close() error { return v.snapshot.Close() }

func (v *View) get(key []byte) ([]byte, error) {
	value, err := get(v.snapshot, v.bucket.space.key(key))
	return value, v.bucket.fail(err)
}

// iterate returns an iterator at the first key from one on, and before another.
func (v *View) iterate(from, to []byte) (*pebble.Iterator, error) {
	it, err := v.snapshot.NewIter(&pebble.IterOptions{LowerBound: v.bucket.space.key(from), UpperBound: v.bucket.space.key(to)})
	if err == nil {
		it.First()
	}
	return it, v.bucket.fail(err)
}

// past returns the least key of a kind after a position, or from the start for none.
func past(kind byte, position []byte) []byte {
	if len(position) == 0 {
		return []byte{kind}
	}
	return append(keyOf(kind, position), 0)
}

// positionOf is an iterator's key without its space and kind.
func positionOf(it *pebble.Iterator) []byte { return it.Key()[spaceBytes+1:] }

// Walk visits, in order, the rows after a position that the filter leaves, and perhaps others.
// It reports whether it got to the end.
func (v *View) Walk(filter *Filter, after []byte, visit Visit) (done bool, err error) {
	return v.walk(filter, after, func(position []byte, r *record) (bool, error) { return visit(position, r.visible()) })
}

func (v *View) walk(filter *Filter, after []byte, visit func(position []byte, r *record) (bool, error)) (done bool, err error) {
	kind := byte(recordKey)
	if filter.ByID {
		kind = locatorKey
	}
	it, err := v.iterate(past(kind, after), []byte{kind + 1})
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, v.bucket.fail(it.Close())) }()
	w := &walker{View: v, it: it, kind: kind, visit: visit}
	if filter.ByID || len(v.table.Partition) == 0 {
		return w.within(nil, filter.Keys)
	}
	for w.enter(nil, filter.Partitions) {
		r, err := w.record()
		if err != nil {
			return false, err
		}
		v.values, _ = cell.Split(v.values[:0], v.table.Fields, r.row)
		partition, first, visits := v.table.Layout.AppendPartition(nil, v.values), bytes.Clone(positionOf(it)), w.visits
		if filter.Partition == nil || filter.Partition(r.row) {
			if done, err := w.within(partition, filter.Keys); !done {
				return false, err
			}
		}
		if w.visits == visits {
			if more, err := visit(first, new(record)); !more || err != nil {
				return false, err
			}
		}
		if it.Valid() && bytes.HasPrefix(positionOf(it), partition) {
			it.SeekGE(key.Beyond(v.bucket.space.key(keyOf(kind, partition))))
		}
	}
	return true, nil
}

// walker only ever moves forward.
type walker struct {
	*View
	it     *pebble.Iterator
	kind   byte
	visit  func(position []byte, r *record) (bool, error)
	visits int
}

// enter moves to the next position that starts with prefix and goes on in one of the spans.
func (w *walker) enter(prefix []byte, spans []key.Span) bool {
	for w.it.Valid() {
		rest, ok := bytes.CutPrefix(positionOf(w.it), prefix)
		i := sort.Search(len(spans), func(i int) bool { return spans[i].High == nil || bytes.Compare(rest, spans[i].High) < 0 })
		if !ok || i == len(spans) {
			return false
		} else if bytes.Compare(rest, spans[i].Low) >= 0 {
			return true
		}
		w.it.SeekGE(w.bucket.space.key(slices.Concat([]byte{w.kind}, prefix, spans[i].Low)))
	}
	return false
}

func (w *walker) within(prefix []byte, spans []key.Span) (done bool, err error) {
	for ; w.enter(prefix, spans); w.it.Next() {
		r, err := w.record()
		if err != nil {
			return false, err
		}
		w.visits++
		if more, err := w.visit(positionOf(w.it), &r); !more || err != nil {
			return false, err
		}
	}
	return true, nil
}

// record follows a locator, if that is what the walker is on.
func (w *walker) record() (record, error) {
	data, err := w.it.ValueAndErr()
	if err == nil && w.kind == locatorKey {
		place := decodeLocator(data).place
		if len(place) == 0 {
			return record{}, nil
		}
		data, err = w.get(keyOf(recordKey, place))
	}
	if err != nil {
		return record{}, w.bucket.fail(err)
	}
	r, err := w.table.load(data)
	return r, w.bucket.fail(err)
}

// everything is in the order of IDs.
func (v *View) everything() *Filter {
	return &Filter{Selection: v.table.Layout.Select(func(int) ([]key.Range, bool) { return nil, false }, true)}
}

// WalkLogged visits, by ID, the rows that the changelog from End on applies to. They are
// the current rows, except in an open period, whose changes are yet to be logged.
func (v *View) WalkLogged(after []byte, visit Visit) (done bool, err error) {
	kept, err := v.iterate(past(beforeKey, after), []byte{beforeKey + 1})
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, v.bucket.fail(kept.Close())) }()
	// keptThrough visits the before-images up to an ID, or all for nil, and notes if that has one.
	var replaced bool
	keptThrough := func(id []byte) (more bool, err error) {
		for replaced = false; kept.Valid() && (id == nil || bytes.Compare(positionOf(kept), id) <= 0); kept.Next() {
			replaced = bytes.Equal(positionOf(kept), id)
			if before, err := v.table.loadBefore(kept.Value()); err != nil {
				return false, v.bucket.fail(err)
			} else if more, err := visit(positionOf(kept), before.row); !more || err != nil {
				return false, err
			}
		}
		return kept.Error() == nil, nil
	}
	done, err = v.Walk(v.everything(), after, func(id, encoded []byte) (bool, error) {
		if more, err := keptThrough(id); !more || replaced {
			return more, err
		}
		return visit(id, encoded)
	})
	if !done {
		return false, err
	}
	return keptThrough(nil)
}
