package bucket

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/log"
)

const (
	// A long job goes into the log in steps of at most this many keys, or about this many bytes.
	stepKeys  = 4096
	stepBytes = 2 << 20

	expireEvery = time.Minute
	// editsKeptFor is far longer than any statement is retried.
	editsKeptFor = 24 * time.Hour
)

// commit builds an entry and waits for it. It needs the turn.
func (l *Leader) commit(ctx context.Context, fill func(*draft) error) error {
	d, err := l.build(ctx, fill)
	if err != nil || d.size == 0 && d.summary == *l.summary.Load() {
		return err
	}
	pending, err := l.propose(ctx, d, nil)
	if err == nil {
		_, err = pending.Wait(ctx)
	}
	return err
}

// sweep visits the keys that exist now between two others, with a draft to change them in. It
// needs the turn, and with share gives it up for a moment after each step, so visit must read afresh.
func (l *Leader) sweep(ctx context.Context, from, to []byte, share bool, visit func(d *draft, key []byte) error) (err error) {
	if _, err := l.last.Wait(ctx); err != nil {
		return err
	}
	v, err := l.View(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, v.Close()) }()
	for more := true; more; {
		err := l.commit(ctx, func(d *draft) error {
			it, err := v.iterate(from, to)
			if err != nil {
				return err
			}
			for n := 0; err == nil && it.Valid() && n < stepKeys && d.size < stepBytes; n++ {
				key := bytes.Clone(it.Key()[spaceBytes:])
				from, err = past(key[0], key[1:]), visit(d, key)
				it.Next()
			}
			more = it.Valid()
			return errors.Join(err, l.bucket.fail(it.Close()))
		})
		if err != nil {
			return err
		}
		if share {
			l.unlock()
			l.turn <- struct{}{} // the caller unlocks whatever happens, so this cannot be given up
		}
	}
	return nil
}

// Due reports whether Maintain has something to do, and is not running.
func (l *Leader) Due() bool {
	return !l.maintaining.Load() && (l.expiring() || l.summary.Load().periodOver(l.table.Load()))
}

func (l *Leader) expiring() bool { return log.Micros(l.sweptAt.Load()) <= ago(now(), expireEvery) }

// Maintain does what time calls for: it ends a period, and removes what has expired.
func (l *Leader) Maintain(ctx context.Context) error {
	if l.maintaining.Swap(true) {
		return nil
	}
	defer l.maintaining.Store(false)
	if l.summary.Load().periodOver(l.table.Load()) {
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
	l.sweptAt.Store(int64(now()))
	if t.Engine.Sequenced() {
		expired := ago(now(), t.TombstoneRetention)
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
	return l.sweep(ctx, []byte{editKey}, timedKey(editKey, ago(now(), editsKeptFor), nil), true, func(d *draft, key []byte) error {
		d.put(key, nil)
		return nil
	})
}
