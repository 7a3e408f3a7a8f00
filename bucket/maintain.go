package bucket

import (
	"bytes"
	"context"
	"time"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/log"
)

const (
	expireEvery = time.Minute
	// editsKeptFor is far longer than any statement is retried.
	editsKeptFor = 24 * time.Hour
)

// Due reports whether Maintain has something to do, and is not running.
func (l *Leader) Due() bool {
	return !l.maintaining.Load() && (l.expiring() || l.periodOver())
}

func (l *Leader) expiring() bool { return log.Micros(l.sweptAt.Load()) <= ago(l.now(), expireEvery) }

// Maintain does what time calls for: it ends a period, and removes what has expired.
func (l *Leader) Maintain(ctx context.Context) error {
	if l.maintaining.Swap(true) {
		return nil
	}
	defer l.maintaining.Store(false)
	if l.periodOver() {
		if err := l.EndPeriod(ctx); err != nil {
			return err
		}
	}
	if !l.expiring() {
		return nil
	}
	return l.expire(ctx)
}

// EndPeriod logs the changes of a period of full-compaction, if one is open.
func (l *Leader) EndPeriod(ctx context.Context) error {
	if err := l.lock(ctx); err != nil {
		return err
	}
	defer l.unlock()
	return l.endPeriod(ctx, true)
}

// Compact ends the period, removes what has expired, and then has this replica's files
// rewritten without the dead versions of rows.
func (l *Leader) Compact(ctx context.Context) error {
	if err := l.EndPeriod(ctx); err != nil {
		return err
	} else if err := l.expire(ctx); err != nil {
		return err
	}
	b := l.bucket
	if err := b.await(ctx); err != nil {
		return err
	}
	return fromPebble(b.store.db.Compact(ctx, b.space.key(nil), b.space.key([]byte{0xff}), false))
}

// expire removes old tombstones, and the progress of old edits.
func (l *Leader) expire(ctx context.Context) error {
	if err := l.lock(ctx); err != nil {
		return err
	}
	defer l.unlock()
	t := l.table.Load()
	l.sweptAt.Store(int64(l.now()))
	if t.Engine.Sequenced() {
		expired := ago(l.now(), t.TombstoneRetention)
		err := l.sweep(ctx, []byte{tombstoneKey}, timedKey(tombstoneKey, expired, nil), true, func(d *draft, key []byte) error {
			d.put(key, nil)
			f, err := find(d.table, key[len(timedKey(0, 0, nil)):], d.get)
			if f.status == merge.Tombstone && bytes.Equal(key, timedKey(tombstoneKey, f.removedAt, f.id)) {
				d.write(&f, record{})
			}
			return l.bucket.fail(err)
		})
		if err != nil {
			return err
		}
	}
	return l.sweep(ctx, []byte{editKey}, timedKey(editKey, ago(l.now(), editsKeptFor), nil), true, func(d *draft, key []byte) error {
		d.put(key, nil)
		return nil
	})
}
