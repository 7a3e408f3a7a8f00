package raft

import (
	"context"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/disk"
)

// Settlement ends one transaction in a shard. A Leader has one at a time, and each begins when all
// that the one before proposed has an outcome. So the applied state tells it what is left to release.
type Settlement struct {
	leader *Leader
	txn    batch.Txn
}

// Settle commits or aborts a transaction in a stream's shard. It can be repeated after any error.
func (l *Leader) Settle(ctx context.Context, t batch.Txn, commit bool) error {
	return l.Settling(ctx, t, func(s Settlement) (err error) {
		if commit {
			err = s.Release(ctx, func(staged log.Staged, data []byte) error {
				h := batch.DecodeHeader(data)
				h.Producer, h.Sequence = batch.Releaser, uint64(staged.Index)
				batch.Stamp(data, h)
				_, err := l.Append(ctx, data, h, 0)
				return err
			})
		}
		if err == nil {
			err = s.End(ctx, false)
		}
		return err
	})
}

// Settling runs work, and returns once all that it proposed has an outcome, whatever becomes of ctx.
// A leader whose writes stall steps down, which ends that wait.
func (l *Leader) Settling(ctx context.Context, t batch.Txn, work func(Settlement) error) error {
	select {
	case l.settling <- struct{}{}:
		defer func() { <-l.settling }()
	case <-l.done:
		return ErrNotLeader
	case <-ctx.Done():
		return ctx.Err()
	}
	err := work(Settlement{l, t})
	s := l.shard
	s.mu.Lock()
	last := l.lastSettling
	s.mu.Unlock()
	if _, unknown := last.Wait(context.WithoutCancel(ctx)); err == nil {
		err = unknown
	}
	s.mu.Lock()
	dropped := l.ending != nil && last.Index() == s.state.lastRows
	l.ending, l.lastSettling = nil, Pending{}
	s.mu.Unlock()
	if err == nil && dropped && len(s.Members()) > 1 {
		_ = l.Announce(ctx) // a follower whose disk they fill would otherwise hear only with the next timeout
	}
	return err
}

// Release gives each of the transaction's batches that has rows left to propose, in log order. That
// must propose those rows in order as batch.Releaser, and need not wait. It may keep and change data.
func (s Settlement) Release(ctx context.Context, propose func(staged log.Staged, data []byte) error) error {
	shard := s.leader.shard
	shard.mu.Lock()
	batches := shard.state.owners.Unreleased(s.txn)
	shard.mu.Unlock()
	for _, staged := range batches {
		if err := ctx.Err(); err != nil {
			return err
		}
		run, err := shard.store.Read(staged.Index, staged.Index, 0)
		if err != nil {
			return shard.stopIfDamaged(err)
		}
		t, data, err := log.ParseTxnPayload(run.Entries[0].Payload)
		if err != nil || t != s.txn {
			return shard.stopIfDamaged(disk.Corruptf("entry %d is not the staged batch that it was", staged.Index))
		} else if err := propose(staged, data); err != nil {
			return err
		}
	}
	return nil
}

// End proposes to drop the owner's batches up to the transaction, and to refuse any more of them.
// keyed must be true in a shard that has keyed state, or will have.
func (s Settlement) End(ctx context.Context, keyed bool) error {
	var flag []byte
	if keyed {
		flag = []byte{1}
	}
	l, e := s.leader, log.NewEntry(log.Header{Kind: log.KindSettled}, log.TxnPayload(s.txn, flag))
	_, err := l.propose(ctx, len(e.Payload), func() (Pending, error) {
		l.ending, l.lastSettling = &s.txn, Pending{after: l.enqueueLocked(e, len(e.Payload))}
		return l.lastSettling, nil
	})
	return err
}
