package bucket

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/raft"
)

// Stage is Write for a batch that changes no row until its transaction commits. It merges nothing,
// and so refuses no row. A home assigns the keys now, since a commit cannot send any elsewhere.
func (l *Leader) Stage(ctx context.Context, t batch.Txn, data []byte, inDoubt time.Duration) (raft.Pending, error) {
	return l.admit(ctx, data, inDoubt, func(h batch.Header) (raft.Pending, error) {
		if err := l.raft.Fence(t); err != nil {
			return raft.Pending{}, err
		}
		var inputs []input
		var buckets []int
		d, err := l.build(ctx, func(d *draft) error {
			all, err := openRows(data)
			if err == nil {
				inputs, err = d.parse(all, d.table.home(), func(*RowError) {})
			}
			return err
		})
		if err == nil && len(inputs) > 0 {
			buckets, err = l.locate(ctx, inputs)
		}
		if err != nil {
			return raft.Pending{}, err
		} else if slices.ContainsFunc(buckets, func(bucket int) bool { return bucket != d.table.Number }) {
			return raft.Pending{}, cmp.Or(l.awaitFinal(ctx, l.last), ErrElsewhere)
		}
		return l.raft.Stage(ctx, t, data, h, inDoubt)
	})
}

// WriteUnder is Write, unless a transaction has ended. The rows that the merge refuses go to the
// reject list under that transaction, and the others are stored.
func (l *Leader) WriteUnder(ctx context.Context, t batch.Txn, data []byte, inDoubt time.Duration) (raft.Pending, error) {
	return l.admit(ctx, data, inDoubt, func(batch.Header) (raft.Pending, error) {
		if err := l.raft.Fence(t); err != nil {
			return raft.Pending{}, err
		}
		all, err := openRows(data)
		if err != nil {
			return raft.Pending{}, err
		}
		s := &sieve{txn: t, rows: all}
		pending, err := l.sift(ctx, data[:batch.HeaderSize], s)
		return pending, l.confirmRefusal(ctx, s.inputs, err)
	})
}

// Settle commits or aborts a transaction, and returns how many of its rows are in the reject list.
// It can be repeated after any error, of which it declares only a GrowError.
func (l *Leader) Settle(ctx context.Context, t batch.Txn, commit bool) (rejected int64, err error) {
	err = l.raft.Settling(ctx, t, func(s raft.Settlement) error {
		if commit {
			if err := s.Release(ctx, func(staged log.Staged, data []byte) error { return l.release(ctx, staged, data) }); err != nil {
				return err
			}
		}
		// With the turn, so that no WriteUnder comes between its check and its entry.
		if err := l.lock(ctx); err != nil {
			return err
		}
		defer l.unlock()
		_, err := l.build(ctx, func(d *draft) (err error) {
			rejected, err = d.rejected(t)
			return err
		})
		if err != nil {
			return err
		}
		return s.End(ctx, true)
	})
	return rejected, err
}

// release merges what is left of a staged batch, in as many parts as it takes.
func (l *Leader) release(ctx context.Context, staged log.Staged, data []byte) error {
	left, err := openRows(data)
	if err != nil {
		return err
	}
	schema, err := l.table.Load().SchemaAt(left.schema)
	if err != nil {
		return err
	}
	_, left = left.cut(schema, int(staged.Released))
	for count := left.count; left.count > 0; {
		part, rest := left.cut(schema, count)
		cause := make([]byte, batch.HeaderSize)
		batch.Stamp(cause, batch.Header{Producer: batch.Releaser, Sequence: uint64(staged.Index), Count: uint32(part.count)})
		if err := l.lock(ctx); err != nil {
			return err
		}
		_, err := l.sift(ctx, cause, &sieve{txn: staged.Txn, rows: part, committed: true})
		l.unlock()
		switch {
		case errors.Is(err, ErrResultTooLarge) && part.count > 1:
			count = (part.count + 1) / 2
		case err != nil:
			return err
		default:
			left = rest
		}
	}
	return nil
}
