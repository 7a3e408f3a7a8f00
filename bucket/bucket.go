package bucket

import (
	"context"
	"errors"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/raft"
)

// applyBytes is about how much of the log is read at once, and how much goes into one Pebble batch, for which reads wait.
const applyBytes = 1 << 20

// Bucket is one open replica's rows. It implements raft.Keyed.
type Bucket struct {
	store *Store
	shard *raft.Shard
	open  func() error // reads space and applied, once
	space space

	ctx      context.Context
	cancel   context.CancelFunc
	start    sync.Once
	follower sync.WaitGroup
	wake     chan struct{}

	// mu is held to write while an entry goes into Pebble and the cache, so a read sees all
	// of it or none. It guards the rest.
	mu       sync.RWMutex
	applied  position
	advanced chan struct{} // closed, and replaced, when applied rises
	leader   *Leader
	closed   bool
}

// position is how much of the log some rows reflect.
type position struct {
	index log.Index
	end   log.Offset
}

// Open implements raft.KeyedStore.
func (s *Store) Open(shard *raft.Shard) raft.Keyed {
	b := &Bucket{store: s, shard: shard, wake: make(chan struct{}, 1), advanced: make(chan struct{})}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	b.open = sync.OnceValue(func() error { return b.fail(b.load()) })
	return b
}

func (b *Bucket) load() (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return raft.ErrNotLeader
	}
	if b.space, err = b.store.spaceOf(b.shard.Replica()); err != nil {
		return err
	}
	stored, err := get(b.store.db, b.space.key([]byte{appliedKey}))
	if err == nil {
		b.applied, err = decodePosition(stored)
	}
	return err
}

func decodePosition(stored []byte) (position, error) {
	if stored == nil {
		return position{}, nil
	}
	f := disk.ReadFields(stored)
	p := position{log.Index(f.Uint()), log.Offset(f.Uint())}
	return p, f.Finish("a bucket's applied index")
}

// Durable implements raft.Keyed.
func (b *Bucket) Durable() (log.Index, error) {
	if err := b.open(); err != nil {
		return 0, err
	}
	options := b.space.within(appliedKey)
	options.OnlyReadGuaranteedDurable = true
	it, err := b.store.db.NewIter(options)
	if err != nil {
		return 0, b.fail(err)
	}
	var p position
	if it.First() {
		p, err = decodePosition(it.Value())
	}
	b.mu.RLock()
	behind := p.index < b.applied.index
	b.mu.RUnlock()
	if err = errors.Join(err, it.Close()); err == nil && behind {
		_, err = b.store.db.AsyncFlush()
	}
	return p.index, b.fail(err)
}

// fail stops the replica for an error of the store, if there is one, and passes it on.
func (b *Bucket) fail(err error) error {
	if err = fromPebble(err); err != nil {
		b.shard.Fail(err)
	}
	return err
}

// Changed implements raft.Keyed.
func (b *Bucket) Changed() {
	b.start.Do(func() { b.follower.Go(b.follow) })
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// Close implements raft.Keyed.
func (b *Bucket) Close() {
	b.start.Do(func() {})
	b.cancel()
	b.follower.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.replaceLeaderLocked(nil)
}

// follow applies committed entries, and frees what a Leader held once it has ended.
func (b *Bucket) follow() {
	for b.open() == nil && b.fail(b.catchUp()) == nil {
		var deposed <-chan struct{}
		b.mu.Lock()
		if b.leader != nil && b.leader.ended() {
			b.replaceLeaderLocked(nil)
		} else if b.leader != nil {
			deposed = b.leader.raft.Done()
		}
		b.mu.Unlock()
		select {
		case <-b.wake:
		case <-deposed:
		case <-b.ctx.Done():
			return
		}
	}
}

func (b *Bucket) catchUp() error {
	for b.applied.index < max(b.shard.LastChange(), b.shard.AuditDue()) && b.ctx.Err() == nil {
		run, err := b.shard.Entries(b.applied.index+1, applyBytes)
		if errors.Is(err, log.ErrAbsent) {
			err = b.reload()
		}
		if err != nil {
			return err
		}
		for entries := run.Entries; len(entries) > 0 && b.ctx.Err() == nil; {
			var mutations []mutation
			var tip log.Tip
			if mutations, tip, entries, err = decodeSome(entries); err == nil {
				err = b.apply(mutations, tip)
			}
			if err == nil && tip.Index == b.shard.AuditDue() {
				rows := export{b.store.db.NewSnapshot(), b, b.space}
				b.follower.Go(func() { b.shard.FinishAudit(tip.Index, rows) })
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// decodeSome goes by the size of the mutations, which compression can make far more than that of the entries.
// It stops after an audit.
func decodeSome(entries []log.Entry) (mutations []mutation, tip log.Tip, rest []log.Entry, err error) {
	for size := 0; len(entries) > 0 && size < applyBytes && err == nil; entries = entries[1:] {
		tip = entries[0].Tip()
		switch entries[0].Kind {
		case log.KindAudit:
			size = applyBytes
		case log.KindChanges:
			known := len(mutations)
			mutations, err = decodeMutations(mutations, entries[0].Payload)
			for _, m := range mutations[min(known, len(mutations)):] {
				size += len(m.key) + len(m.value)
			}
		}
	}
	return mutations, tip, entries, err
}

func (b *Bucket) apply(mutations []mutation, tip log.Tip) (err error) {
	write := b.store.db.NewBatch()
	defer func() { err = errors.Join(err, write.Close()) }()
	err = write.Set(b.space.key([]byte{appliedKey}), disk.AppendUints(nil, uint64(tip.Index), uint64(tip.End)), nil)
	var key []byte
	for i := 0; i < len(mutations) && err == nil; i++ {
		m := &mutations[i]
		switch key = b.space.appendKey(key[:0], m.key); {
		case len(m.value) == 0:
			err = write.Delete(key, nil)
		case m.key[0] == rangeKey:
			err = write.DeleteRange(b.space.key(m.key[1:]), b.space.key(m.value), nil)
		default:
			err = write.Set(key, m.value, nil)
		}
	}
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := write.Commit(pebble.NoSync); err != nil {
		return err
	}
	b.applied = position{tip.Index, tip.End}
	if b.leader != nil {
		b.leader.cache.put(b.leader.epoch, mutations...)
		b.leader.retireLocked()
	}
	close(b.advanced)
	b.advanced = make(chan struct{})
	return nil
}

// await returns once the rows reflect every entry that is known to be committed.
func (b *Bucket) await(ctx context.Context) error {
	for index := b.shard.LastChange(); ; {
		b.mu.RLock()
		reached, advanced := b.applied.index >= index, b.advanced
		b.mu.RUnlock()
		if reached {
			return nil
		}
		select {
		case <-advanced:
		case <-b.ctx.Done():
			return raft.ErrNotLeader
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
