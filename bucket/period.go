package bucket

import (
	"bytes"
	"context"
	"errors"

	"github.com/tarnstore/tarn/bucket/spec"
)

// errPeriodOpen means that the producer was changed, and the old one still owes changes.
var errPeriodOpen = errors.New("a period of full-compaction is open")

func (d *draft) countBatch() {
	if d.table.Producer != spec.FullCompaction {
		return
	}
	if !d.summary.periodOpen() {
		d.summary.periodStart = d.now
	}
	d.summary.batches++
}

func (s summary) periodFull(t *Table) bool {
	return t.DeltaCommits > 0 && s.batches-s.logged >= uint64(t.DeltaCommits)
}

func (l *Leader) periodOver() bool {
	s, t := l.summary.Load(), l.table.Load()
	late := t.CompactEvery > 0 && s.periodStart <= ago(l.now(), t.CompactEvery)
	return s.periodOpen() && (late || s.periodFull(t) || t.Producer != spec.FullCompaction)
}

// keepBefore remembers a key's row when a period first touches it.
func (d *draft) keepBefore(f *found) error {
	key := keyOf(beforeKey, f.id)
	kept, err := d.get(key)
	if len(kept) == 0 {
		d.put(key, encodeBefore(&f.record))
	}
	return err
}

// endPeriod logs the difference for every key that has a before-image, in entries of a bounded
// size. It needs the turn. With share it lets writers in between the entries; what they do to
// keys that were passed already falls in the next period.
func (l *Leader) endPeriod(ctx context.Context, share bool) error {
	opened, started := *l.summary.Load(), l.now()
	if !opened.periodOpen() {
		return l.awaitFinal(ctx, l.last) // another caller's last entry, or a later leader's period, may be what is wanted
	}
	err := l.sweep(ctx, []byte{beforeKey}, []byte{beforeKey + 1}, share, func(d *draft, key []byte) error {
		kept, err := d.get(key)
		if err != nil || len(kept) == 0 {
			return err
		}
		before, malformed := d.table.loadBefore(kept)
		f, err := d.find(bytes.Clone(key[1:]))
		if err := errors.Join(malformed, err); err != nil {
			return l.bucket.fail(err)
		}
		d.noteOutgrown(&before)
		d.logDifference(before.row, f.visible())
		d.put(key, nil)
		return nil
	})
	if err != nil {
		return err
	}
	return l.commit(ctx, func(d *draft) error {
		if opened.batches > d.summary.logged {
			d.summary.logged, d.summary.periodStart = opened.batches, started
		}
		return nil
	})
}
