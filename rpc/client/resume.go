package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/rpc/pb"
)

// resume asks each partition how many rows it has under the idempotency key. Sequences
// count rows, not batches, so it does not matter how an earlier run batched them.
func (p *Producer) resume(ctx context.Context) error {
	if *p.idempotencyKey == "" {
		return errorf(ErrInvalid, "the idempotency key is empty")
	}
	sum := sha256.Sum256([]byte(*p.idempotencyKey))
	id := batch.ProducerID(sum[:16])
	states := make([]*pb.LookupProducerResponse, len(p.lanes))
	err := p.client.onEach(ctx, p.stream, func(a *attempt, partition int, shard *pb.ShardRef) (err error) {
		states[partition], err = a.conn.api.LookupProducer(a.ctx, &pb.LookupProducerRequest{Shard: shard, Producer: id[:]})
		return err
	})
	if err != nil {
		return err
	}
	p.dealer.turn, p.dealer.partitions = binary.LittleEndian.Uint32(sum[16:])>>1, len(p.lanes)
	for i, state := range states {
		if state.Spread != 0 {
			p.dealer.partitions = min(p.dealer.partitions, int(state.Spread))
		}
		l := p.lanes[i]
		l.id, l.sequence, l.digest, l.skip = id, state.NextSequence, state.Digest, state.NextSequence
	}
	return nil
}

// storedBeforeLocked reports whether an earlier producer stored this row. After the last
// such row it checks that they were indeed the same rows.
func (l *lane) storedBeforeLocked(encoded []byte) (bool, error) {
	if l.skip == 0 {
		return false, nil
	}
	l.skip, l.skippedDigest = l.skip-1, batch.ExtendDigest(l.skippedDigest, encoded)
	if l.skip == 0 && l.skippedDigest != l.digest {
		p := l.producer
		p.refusal = errorf(ErrConflict, "idempotency key %q was already used for other rows", *p.idempotencyKey)
		p.failure = cmp.Or(p.failure, p.refusal)
		return true, p.refusal
	}
	return true, nil
}

// checkResumedLocked catches input that ended while it still passed for stored.
func (p *Producer) checkResumedLocked() error {
	for _, l := range p.lanes {
		if l.skip > 0 {
			return errorf(ErrConflict, "idempotency key %q was already used for more rows than these", *p.idempotencyKey)
		}
	}
	return nil
}
