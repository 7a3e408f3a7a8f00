package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/rpc/pb"
)

// resume asks each partition how many rows it has under the idempotency key. Sequences
// count rows, not batches, so it does not matter how an earlier run batched them.
func (p *Producer) resume(ctx context.Context) error {
	if *p.idempotencyKey == "" {
		return errorf(ErrInvalid, "the idempotency key is empty")
	}
	sum := p.keySum()
	id := batch.ProducerID(sum)
	states := make([]*pb.LookupProducerResponse, len(p.lanes))
	err := p.client.onEach(ctx, p.stream, func(a *attempt, partition int, shard *pb.ShardRef) (err error) {
		states[partition], err = a.conn.api.LookupProducer(a.ctx, &pb.LookupProducerRequest{Shard: shard, Producer: id[:]})
		return err
	})
	if err != nil {
		return err
	}
	// The digests, and the dealer's turns, come out the same only in the earlier run's schema.
	earlier := slices.IndexFunc(states, func(s *pb.LookupProducerResponse) bool { return s.NextSequence > 0 })
	if earlier >= 0 && states[earlier].SchemaId != p.stream.schemaID {
		s, err := p.client.lookupIn(ctx, p.stream.id, p.stream.revision, states[earlier].SchemaId)
		if err != nil {
			return err
		}
		p.schema, p.layout, p.dealer = s.Schema, s.layout, newDealer(s)
		p.adopt(s)
		if len(p.lanes) > len(states) {
			return p.resume(ctx)
		}
	}
	p.dealer.turn, p.dealer.partitions = binary.LittleEndian.Uint32(sum[16:])>>1, len(p.lanes)
	for i, state := range states {
		if state.Spread != 0 {
			p.dealer.partitions = min(p.dealer.partitions, int(state.Spread))
		}
		l := p.lanes[i]
		l.sequence, l.digest = state.NextSequence, state.Digest
		l.replay, p.holding = replay{left: state.NextSequence, want: state.Digest}, p.holding || state.NextSequence > 0
	}
	return nil
}

func (p *Producer) keySum() []byte {
	sum := sha256.Sum256([]byte(*p.idempotencyKey))
	return sum[:]
}

// storedBeforeLocked reports whether an earlier producer stored a row in this one's place.
// After the last such row it checks that they were indeed the same rows.
func (l *lane) storedBeforeLocked(encoded []byte) (bool, error) {
	if l.replay.left == 0 {
		return false, nil
	}
	p := l.producer
	if !l.replay.skip(encoded) {
		return true, p.conflictLocked()
	}
	if l.replay.left == 0 && !p.replayingLocked() {
		p.releaseLocked()
	}
	return true, nil
}

// replayingLocked reports whether rows that earlier producers stored are yet to come.
func (p *Producer) replayingLocked() bool {
	return slices.ContainsFunc(p.lanes, func(l *lane) bool { return l.replay.left > 0 })
}

// replay is the rows that earlier producers stored in one partition.
type replay struct {
	left         uint64
	digest, want uint32
}

// skip returns false if this was the last row, and they were not the same.
func (r *replay) skip(encoded []byte) bool {
	r.left, r.digest = r.left-1, batch.ExtendDigest(r.digest, encoded)
	return r.left > 0 || r.digest == r.want
}

// releaseLocked lets go the new rows that were held back while the input might still have
// turned out to be another. A wait for them, or a full buffer, ends that caution early.
func (p *Producer) releaseLocked() {
	if !p.holding {
		return
	}
	p.holding = false
	for _, l := range p.lanes {
		if len(l.queue) > 0 {
			l.startLocked()
		}
	}
}

func (p *Producer) conflict() *Error {
	return errorf(ErrConflict, "idempotency key %q was already used for other rows", *p.idempotencyKey)
}

// conflictLocked fails every row that is not stored yet.
func (p *Producer) conflictLocked() error {
	p.refusal = p.conflict()
	p.failure = cmp.Or(p.failure, p.refusal)
	p.cancel(p.refusal)
	p.releaseLocked()
	return p.refusal
}

// CheckResume reads a whole input, before any of it is written, and fails with ErrConflict
// unless it contains the rows that were stored under the producer's idempotency key. It
// stores nothing. Without a key it only checks that the rows fit.
func (p *Producer) CheckResume(ctx context.Context, rows iter.Seq[any]) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	p.mu.Lock()
	s, dealer, replays := p.stream, p.dealer, make([]replay, len(p.lanes))
	for i, l := range p.lanes {
		replays[i] = l.replay
	}
	resumed := p.replayingLocked()
	p.mu.Unlock()
	dealer.scratch, dealer.values = nil, nil
	var failure error
	encoded := func(yield func([]byte) bool) {
		var data []byte
		for v := range rows {
			if ctx.Err() != nil {
				failure = publicError(ctx.Err())
			} else {
				data, failure = p.appendRow(data[:0], v)
			}
			if failure != nil || !yield(data) {
				return
			}
		}
	}
	placed := func(yield func(int, []byte) bool) {
		encoded(func(data []byte) bool { return yield(dealer.deal(p.schema, data), data) })
	}
	if resumed && p.layout != nil && len(s.shards) > p.layout.Homes {
		placed = p.located(ctx, s, encoded, &failure)
	}
	for partition, data := range placed {
		if r := &replays[partition]; r.left > 0 && !r.skip(data) {
			return p.conflict()
		}
	}
	if failure != nil {
		return failure
	}
	if slices.ContainsFunc(replays, func(r replay) bool { return r.left > 0 }) {
		return p.conflict()
	}
	return nil
}
