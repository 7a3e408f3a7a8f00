package bucket

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/tarnstore/tarn/raft"
)

var epochs atomic.Uint64

// Leader reads and writes a bucket for as long as its raft.Leader lasts. Its methods fail with
// raft.ErrNotLeader, a context's error or an error of the disk where they name no other.
type Leader struct {
	bucket *Bucket
	raft   *raft.Leader
	table  atomic.Pointer[Table] // the highest revision seen
	cache  *cache
	epoch  uint64

	// turn is held while an entry is built and proposed. It guards the next three.
	turn    chan struct{}
	overlay map[string]*mutation // the latest of the results that may not be applied yet
	laid    []*result            // those in overlay, oldest first
	last    raft.Pending

	summary     atomic.Pointer[summary] // with all that is proposed
	maintaining atomic.Bool
	sweptAt     atomic.Int64 // in Unix microseconds

	unapplied []*result // guarded by Bucket.mu; oldest first
}

// result is a proposed entry.
type result struct {
	pending   raft.Pending
	mutations []mutation
	weight    int64 // against Store.unapplied
	applied   atomic.Bool
}

// Lead returns the Leader that goes with a shard's, once the bucket has caught up with its log.
func Lead(ctx context.Context, leader *raft.Leader, t *Table) (*Leader, error) {
	b := leader.Shard().Keyed().(*Bucket)
	b.mu.RLock()
	l := b.leader
	b.mu.RUnlock()
	if l == nil || l.raft != leader {
		var err error
		if l, err = b.lead(ctx, leader, t); err != nil {
			return nil, err
		}
	}
	for known := l.table.Load(); t.Revision > known.Revision; known = l.table.Load() {
		if l.table.CompareAndSwap(known, t) {
			l.cache.resize(t.CacheBytes)
		}
	}
	return l, nil
}

func (b *Bucket) lead(ctx context.Context, leader *raft.Leader, t *Table) (*Leader, error) {
	if err := errors.Join(b.open(), b.await(ctx)); err != nil {
		return nil, err
	}
	defer b.Changed() // so that the end of the leadership is watched for
	b.mu.Lock()
	defer b.mu.Unlock()
	l := &Leader{bucket: b, raft: leader, epoch: epochs.Add(1), turn: make(chan struct{}, 1)}
	if b.closed || l.ended() {
		return nil, raft.ErrNotLeader
	} else if b.leader != nil && b.leader.raft == leader {
		return b.leader, nil
	}
	stored, err := get(b.store.db, b.space.key([]byte{summaryKey}))
	s, malformed := decodeSummary(stored)
	if err := b.fail(errors.Join(err, malformed)); err != nil {
		return nil, err
	}
	l.table.Store(t)
	l.summary.Store(&s)
	l.cache = b.store.acquireCache(t)
	b.replaceLeaderLocked(l)
	return l, nil
}

func (b *Bucket) replaceLeaderLocked(next *Leader) {
	if old := b.leader; old != nil {
		for _, r := range old.unapplied {
			b.store.unapplied.Release(r.weight)
		}
		old.unapplied = nil
		b.store.releaseCache(old.table.Load().ID)
	}
	b.leader = next
}

// Revision is one that has every bucket that this leader has named so far.
func (l *Leader) Revision() uint64 { return l.table.Load().Revision }

func (l *Leader) ended() bool {
	select {
	case <-l.raft.Done():
		return true
	default:
		return false
	}
}

func (l *Leader) lock(ctx context.Context) error {
	select {
	case l.turn <- struct{}{}:
		l.prune()
		return nil
	case <-l.raft.Done():
		return raft.ErrNotLeader
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *Leader) unlock() {
	l.prune()
	<-l.turn
}

// prune takes applied results off the overlay. It needs the turn, and never runs during a
// draft, which counts on a key outside the overlay not changing in Pebble.
func (l *Leader) prune() {
	for len(l.laid) > 0 && l.laid[0].applied.Load() {
		oldest := l.laid[0]
		l.laid[0], l.laid = nil, l.laid[1:]
		if len(l.laid) == 0 {
			l.overlay = nil // cheaper than deleting each key
			return
		}
		for i := range oldest.mutations {
			if m := &oldest.mutations[i]; l.overlay[string(m.key)] == m {
				delete(l.overlay, string(m.key))
			}
		}
	}
}

// retireLocked gives back the room of the results that Pebble has.
func (l *Leader) retireLocked() {
	for ; len(l.unapplied) > 0; l.unapplied = l.unapplied[1:] {
		r := l.unapplied[0]
		if index := r.pending.Index(); index == 0 || index > l.bucket.applied.index {
			break
		}
		r.applied.Store(true)
		l.bucket.store.unapplied.Release(r.weight)
		l.unapplied[0] = nil
	}
	select {
	case l.turn <- struct{}{}:
		l.unlock()
	default:
	}
}

// propose needs the turn. cause is the header of the batch that the draft results from, or nil.
func (l *Leader) propose(ctx context.Context, d *draft, cause []byte) (raft.Pending, error) {
	b := l.bucket
	if d.summary != *l.summary.Load() {
		d.put([]byte{summaryKey}, d.summary.encode())
	}
	payload, count := d.encode(cause, d.table)
	r := &result{mutations: d.mutations, weight: d.weight}
	var err error
	if r.pending, err = l.raft.AppendChanges(ctx, payload, count); err != nil {
		b.store.unapplied.Release(r.weight)
		return raft.Pending{}, err
	}
	if l.overlay == nil {
		l.overlay = make(map[string]*mutation, len(r.mutations))
	}
	for i := range r.mutations {
		l.overlay[string(r.mutations[i].key)] = &r.mutations[i]
	}
	l.laid, l.last = append(l.laid, r), r.pending
	l.summary.Store(new(d.summary))

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.leader == l {
		l.unapplied = append(l.unapplied, r)
		l.retireLocked()
	} else {
		b.store.unapplied.Release(r.weight)
	}
	return r.pending, nil
}

// awaitFinal returns once all up to a proposal is committed and applied, with no later leader in
// between. Only then is an answer that rests on it final.
func (l *Leader) awaitFinal(ctx context.Context, through raft.Pending) error {
	if _, err := through.Wait(ctx); err != nil {
		return err
	}
	if _, err := l.raft.Confirm(ctx); err != nil {
		return err
	}
	return l.bucket.await(ctx)
}

// read runs work while the rows stand still. They reflect every write acknowledged before the call.
func (l *Leader) read(ctx context.Context, work func() error) error {
	if err := l.awaitFinal(ctx, raft.Pending{}); err != nil {
		return err
	}
	l.bucket.mu.RLock()
	defer l.bucket.mu.RUnlock()
	if l.bucket.leader != l {
		return raft.ErrNotLeader
	}
	return work()
}
