package raft

import (
	"context"
	"errors"
	"time"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
)

// Open batches are in every marker. Those that are not committed yet come on top.
const (
	ownStagedMax = 1 << 16
	stagedMax    = 4 * ownStagedMax
)

var (
	// ErrFenced refuses a batch of a transaction that has ended in this shard, as have all of an earlier epoch.
	ErrFenced = errors.New("the transaction has ended, or a later writer has taken over")
	// ErrStagedFull refuses a batch for which too many others wait.
	ErrStagedFull = errors.New("a shard holds at most 65,536 uncommitted batches of one writer, and 262,144 in all; commit more often")
)

// Stage is Append for a batch that gets no offsets, and no readers, until Release.
func (l *Leader) Stage(ctx context.Context, t batch.Txn, data []byte, h batch.Header, inDoubt time.Duration) (Pending, error) {
	e := log.NewEntry(log.Header{Kind: log.KindStaged}, log.TxnPayload(t, data))
	return l.append(ctx, e, h, inDoubt, func() error {
		if err := l.fenceLocked(t); err != nil {
			return err
		}
		if own, all := l.shard.state.owners.Open(t.Owner); own >= ownStagedMax || all >= stagedMax {
			return ErrStagedFull
		}
		return nil
	})
}

// AppendUnder is Append, unless a transaction has ended.
func (l *Leader) AppendUnder(ctx context.Context, t batch.Txn, data []byte, h batch.Header, inDoubt time.Duration) (Pending, error) {
	return l.append(ctx, log.NewEntry(log.Header{Kind: log.KindRows, Count: h.Count}, data), h, inDoubt, func() error { return l.fenceLocked(t) })
}

// Fence gives ErrFenced if a transaction has ended, for a caller that keeps End from running until it has appended.
func (l *Leader) Fence(t batch.Txn) error {
	l.shard.mu.Lock()
	defer l.shard.mu.Unlock()
	return l.fenceLocked(t)
}

// fenceLocked heeds an end that is not committed yet: its transaction was over before it was proposed.
func (l *Leader) fenceLocked(t batch.Txn) error {
	if l.shard.state.owners.Ended(t) || l.ending != nil && l.ending.Owner == t.Owner && t.Compare(*l.ending) <= 0 {
		return ErrFenced
	}
	return nil
}

// OldestStaged returns the first open batch of each owner that has any.
func (s *Shard) OldestStaged() []log.Staged {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.owners.Oldest()
}

// StagedBytes is the size of the open batches of all replicas here. Their release takes about as much again.
func (h *Host) StagedBytes() (bytes int64) {
	for _, s := range h.Shards() {
		s.mu.Lock()
		bytes += s.state.owners.Bytes()
		s.mu.Unlock()
	}
	return bytes
}
