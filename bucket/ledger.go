package bucket

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/raft"
)

const (
	editChunkBytes = 4 << 20
	// Edits of more chunks than this are too large for one entry.
	entryChunksMax = 4
)

// Ledger is a system bucket of plain keys and values, with no merging, cache or changelog. It
// has one writer, and lasts as long as its raft.Leader.
type Ledger struct {
	bucket *Bucket
	raft   *raft.Leader
}

// Edits are changes to a Ledger, in order. The zero value has none.
type Edits struct{ chunks [][]byte }

// Put copies a key and its value. An empty value deletes.
func (e *Edits) Put(key, value []byte) { e.add(ledgerKey, key, value) }

// DeleteRange deletes from one key up to, and without, another.
func (e *Edits) DeleteRange(from, to []byte) {
	e.add(rangeKey, keyOf(ledgerKey, from), keyOf(ledgerKey, to))
}

// Take moves another's edits to the end.
func (e *Edits) Take(other *Edits) {
	for _, chunk := range other.chunks {
		if last := len(e.chunks) - 1; last >= 0 && len(e.chunks[last])+len(chunk) <= editChunkBytes {
			e.chunks[last] = append(e.chunks[last], chunk...)
		} else {
			e.chunks = append(e.chunks, chunk)
		}
	}
	other.chunks = nil
}

// Size is in bytes.
func (e *Edits) Size() (size int) {
	for _, chunk := range e.chunks {
		size += len(chunk)
	}
	return size
}

func (e *Edits) add(kind byte, key, value []byte) {
	if len(e.chunks) == 0 || len(e.chunks[len(e.chunks)-1]) >= editChunkBytes {
		e.chunks = append(e.chunks, nil)
	}
	chunk := &e.chunks[len(e.chunks)-1]
	if need := len(key) + len(value) + 3*binary.MaxVarintLen32; cap(*chunk)-len(*chunk) < need {
		*chunk = slices.Grow(*chunk, max(need, len(*chunk)))
	}
	*chunk = append(append(binary.AppendUvarint(*chunk, uint64(1+len(key))), kind), key...)
	*chunk = append(disk.AppendBytes(*chunk, value), 0)
}

// OpenLedger returns once the keys reflect every Commit that took effect, whole.
func OpenLedger(ctx context.Context, leader *raft.Leader) (*Ledger, error) {
	l := &Ledger{leader.Shard().Keyed().(*Bucket), leader}
	if err := errors.Join(l.bucket.open(), l.Await(ctx)); err != nil {
		return nil, err
	}
	return l, l.finishPending(ctx)
}

// Commit returns once edits are durable, all or none. After an error, only a new Ledger can tell which.
func (l *Ledger) Commit(ctx context.Context, edits *Edits) error {
	if len(edits.chunks) <= entryChunksMax {
		return l.propose(ctx, edits.chunks...)
	}
	// The chunks are set aside, and the bare key then commits them.
	for i, chunk := range edits.chunks {
		if err := l.setAside(ctx, binary.BigEndian.AppendUint32(nil, uint32(i)), chunk); err != nil {
			return err
		}
	}
	if err := errors.Join(l.setAside(ctx, nil, []byte{1}), l.Await(ctx)); err != nil {
		return err
	}
	return l.finishPending(ctx)
}

func (l *Ledger) setAside(ctx context.Context, key, value []byte) error {
	var e Edits
	e.add(pendingKey, key, value)
	return l.propose(ctx, e.chunks...)
}

// finishPending carries out the chunks that were set aside, if they were committed, and deletes them.
func (l *Ledger) finishPending(ctx context.Context) error {
	found, committed := false, false
	err := l.each([]byte{pendingKey}, []byte{pendingKey + 1}, false, func(key, chunk []byte) (bool, error) {
		found = true
		switch {
		case len(key) == 0: // the bare key, which sorts first
			committed = true
			return true, nil
		case !committed:
			return false, nil
		}
		return true, l.propose(ctx, chunk)
	})
	if err != nil || !found {
		return err
	}
	var e Edits
	e.add(rangeKey, []byte{pendingKey}, []byte{pendingKey + 1})
	return errors.Join(l.propose(ctx, e.chunks...), l.Await(ctx))
}

// propose outwaits its caller, so that the next OpenLedger under this leader sees the outcome. A
// leader whose writes stall steps down, which ends the wait.
func (l *Ledger) propose(ctx context.Context, chunks ...[]byte) error {
	head := append(make([]byte, batch.HeaderSize), entryVersion, 0)
	pending, err := l.raft.AppendChanges(ctx, slices.Concat(append([][]byte{head}, chunks...)...), 0)
	if err == nil {
		_, err = pending.Wait(context.WithoutCancel(ctx))
	}
	return err
}

// Await returns once reads reflect every Commit that has returned.
func (l *Ledger) Await(ctx context.Context) error { return l.bucket.await(ctx) }

// Get returns nil for an absent key.
func (l *Ledger) Get(key []byte) ([]byte, error) {
	value, err := get(l.bucket.store.db, l.bucket.space.key(keyOf(ledgerKey, key)))
	return value, l.checked(err)
}

// checked keeps the reads of a closed replica, whose keys may be gone, from passing for true.
func (l *Ledger) checked(err error) error {
	if l.bucket.ctx.Err() != nil {
		return raft.ErrNotLeader
	}
	return l.bucket.fail(err)
}

// Each visits the keys from one up to, and without, another, as of one instant. Its arguments are valid only for the call.
func (l *Ledger) Each(from, to []byte, backward bool, visit func(key, value []byte) (more bool, err error)) error {
	if bytes.Compare(from, to) >= 0 {
		return nil
	}
	return l.each(keyOf(ledgerKey, from), keyOf(ledgerKey, to), backward, visit)
}

func (l *Ledger) each(from, to []byte, backward bool, visit func(key, value []byte) (bool, error)) (err error) {
	sp := l.bucket.space
	it, err := l.bucket.store.db.NewIter(&pebble.IterOptions{LowerBound: sp.key(from), UpperBound: sp.key(to)})
	if err != nil {
		return l.checked(err)
	}
	first, next := it.First, it.Next
	if backward {
		first, next = it.Last, it.Prev
	}
	for more := first(); more && err == nil; more = more && next() {
		value, unreadable := it.ValueAndErr()
		if err = l.checked(unreadable); err == nil {
			more, err = visit(positionOf(it), value)
		}
	}
	return errors.Join(err, l.checked(it.Close()))
}
