package bucket

import (
	"bytes"
	"context"
	"errors"
)

const (
	// A long job goes into the log in steps of at most this many keys, or about this many bytes.
	stepKeys  = 4096
	stepBytes = 2 << 20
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

// commitChange takes the turn for one change to rows, and waits for its commit without it.
func (l *Leader) commitChange(ctx context.Context, fill func(*draft) error) error {
	if err := l.lock(ctx); err != nil {
		return err
	}
	pending, err := l.change(ctx, nil, fill)
	l.unlock()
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
				from = past(key[0], key[1:])
				err = visit(d, key)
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
