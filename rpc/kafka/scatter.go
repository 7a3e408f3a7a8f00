package kafka

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/rpc/pb"
)

// A table's rows go to their own buckets, whichever partition the client chose. They go under the
// lane's second producer, which has a sequence in each bucket.

func (l *lane) sequenceIn(shard uint64) *uint64 {
	if l.scattered == nil {
		l.scattered = map[uint64]*uint64{}
	}
	if l.scattered[shard] == nil {
		l.scattered[shard] = new(uint64)
	}
	return l.scattered[shard]
}

// scatter stores a table's rows. A dynamic table may have grown without this node's knowing, so
// some rows take a second round, in which their homes are asked where they live.
func (w *write) scatter(ctx context.Context) error {
	left, err := w.scatterOnce(ctx, w.rows.each(), false)
	if err == nil {
		_, err = w.scatterOnce(ctx, left, true)
	}
	return err
}

// scatterOnce returns the rows that need their homes' assignment. With assign there are none.
func (w *write) scatterOnce(ctx context.Context, all [][]byte, assign bool) (left [][]byte, _ error) {
	if len(all) == 0 {
		return nil, nil
	}
	placed, err := w.topic.Place(ctx, all, assign)
	if err != nil {
		return nil, err
	}
	parts := map[uint64]rows{}
	for i, shard := range placed {
		part, begun := parts[shard]
		if !begun {
			part = newRows(len(w.rows.data) / len(w.topic.Shards))
		}
		part.data, part.count = append(part.data, all[i]...), part.count+1
		parts[shard] = part
	}
	unsure, err := w.putAll(ctx, parts, w.topic.Dynamic && !assign)
	if err != nil {
		return nil, err
	}
	for i, shard := range placed {
		if unsure[shard] {
			left = append(left, all[i])
		}
	}
	return left, nil
}

// putAll stores each shard's part. If the rows' places were guessed, it returns the homes whose
// parts may have keys that live in other buckets.
func (w *write) putAll(ctx context.Context, parts map[uint64]rows, guessed bool) (unsure map[uint64]bool, _ error) {
	shards := slices.Sorted(maps.Keys(parts))
	if err := w.enlist(ctx, shards...); err != nil {
		return nil, err
	}
	receipts, errs := make([]*pb.ProduceResponse, len(shards)), make([]error, len(shards))
	var calls errgroup.Group
	calls.SetLimit(callsMax)
	for i, shard := range shards {
		sequence := w.lane.sequenceIn(shard)
		calls.Go(func() error {
			receipts[i], errs[i] = w.put(ctx, shard, parts[shard], sequence)
			return nil
		})
	}
	_ = calls.Wait() // each has its own error
	unsure = map[uint64]bool{}
	for i, shard := range shards {
		switch {
		case guessed && codeOf(errs[i]) == pb.Code_CODE_KEYS_ELSEWHERE:
			unsure[shard] = true
		case errs[i] != nil:
			return nil, errs[i]
		case guessed && receipts[i] == nil:
			// An earlier attempt took part here, but perhaps with only the keys that live here. The
			// sequence is past that part now, where the second round would store it again.
			unsure[shard], *w.lane.sequenceIn(shard) = true, 0
		}
	}
	return unsure, nil
}

// put stores a shard's part of a batch once, under the lane's second producer. That has gaps in
// Kafka's sequences, so its digest names the last batch that it took part in, and that batch's transaction.
// There is no receipt for a part that was there already.
func (w *write) put(ctx context.Context, shard uint64, part rows, sequence *uint64) (*pb.ProduceResponse, error) {
	l := w.lane
	h := batch.Header{Producer: l.id, Digest: w.batch.Checksum + uint32(w.txn.GetNumber())}
	if h.Producer[0] ^= 1; !l.idempotent {
		h.Digest = l.expect
	}
	for guess := 1; ; guess++ {
		// A call that was given up may still be reading the bytes.
		h.Sequence, part.data = *sequence, slices.Clone(part.data)
		receipt, err := w.conn.relay(ctx, w.stamp(shard, part, h))
		if err == nil {
			*sequence += uint64(part.count)
		}
		if !misplaced(err) || guess == guessesMax {
			return receipt, err
		}
		known, err := w.lookUpProducer(ctx, shard, h.Producer)
		if err != nil {
			return nil, err
		} else if *sequence = known.NextSequence; *sequence > 0 && known.Digest == h.Digest {
			return nil, nil
		} else if !l.idempotent {
			continue
		}
		// The digest may be of a later batch. If so, the lane had passed this one before.
		if lane, err := w.lookUpProducer(ctx, w.shard, l.id); err != nil {
			return nil, err
		} else if lane.Digest != w.batch.Sequence {
			return nil, errOvertaken
		}
	}
}
