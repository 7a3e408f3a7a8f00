package bucket

import (
	"context"
	"iter"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/cell"
)

// unpack gives the puts that bring back a bucket's archived keys, whose rows are in the table's
// schema, and returns its summary. put keeps what it is given.
func (t *Table) unpack(items iter.Seq2[Stored, error], now log.Micros, put func(key, value []byte) error) (s summary, err error) {
	var values [][]byte
	putRow := func(item Stored) error {
		r, err := t.recordOf(item)
		if err != nil {
			return err
		} else if r.status == merge.Live {
			s.rows, s.bytes = s.rows+1, s.bytes+int64(len(r.row))
		}
		values, _ = cell.Split(values[:0], t.Fields, r.row)
		err = put(item.Key, r.encode())
		if err == nil && t.Layout.Cross() {
			err = put(t.Layout.AppendID([]byte{locatorKey}, values), locator{place: item.Place()}.encode())
		}
		if err == nil && r.status == merge.Tombstone {
			err = put(t.Layout.AppendID(timedKey(tombstoneKey, r.removedAt, nil), values), []byte{0})
		}
		return err
	}
	for item, err := range items {
		switch {
		case err != nil:
		case item.IsRow():
			err = putRow(item)
		default:
			if item.Key[0] == beforeKey { // so a period is open
				s.batches, s.periodStart = 1, now
			}
			err = put(item.Key, item.State)
		}
		if err != nil {
			return s, err
		}
	}
	return s, nil
}

// Seed fills a bucket that has served nothing yet with archived keys, whose rows are in the schema
// of a definition that it has. It logs no changes. It can be repeated, with the same keys.
func (l *Leader) Seed(ctx context.Context, of *Table, items iter.Seq2[Stored, error]) error {
	if err := l.lock(ctx); err != nil {
		return err
	}
	defer l.unlock()
	var puts []mutation
	var size int
	flush := func(total *summary) error {
		return l.commit(ctx, func(d *draft) error {
			for _, m := range puts {
				d.put(m.key, m.value)
			}
			if puts, size = nil, 0; total != nil {
				d.summary = *total
			}
			return nil
		})
	}
	total, err := of.unpack(items, l.now(), func(key, value []byte) error {
		if puts, size = append(puts, mutation{key, value}), size+len(key)+len(value); size < stepBytes {
			return nil
		}
		return flush(nil)
	})
	if err != nil {
		return err
	}
	return flush(&total)
}
