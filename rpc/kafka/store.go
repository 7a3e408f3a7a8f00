package kafka

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// guessesMax bounds the tries of a batch that other connections keep getting ahead of.
const guessesMax = 3

// store sends a write's rows on. For a stream that is led here it only proposes them, and sets w.wait.
func (w *write) store(ctx context.Context, here bool) (err error) {
	l := w.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.idempotent:
		err = w.storeInOrder(ctx, here)
	case w.topic.isTable():
		err = w.scatter(ctx)
	case w.rows.count == 0:
	case here:
		err = w.send(ctx, true, w.stamp(w.shard, w.rows, batch.Header{}))
	default:
		w.receipt, err = w.put(ctx, w.shard, w.rows, l.sequenceIn(w.shard))
	}
	if err != nil { // its sequences are past the parts that were stored, where a retry would store them again
		l.refused, l.scattered = true, nil
	}
	switch {
	case l.idempotent:
	case err != nil:
		l.renew()
	default:
		l.expect++
	}
	return inDoubt(err)
}

// inDoubt is for a batch that may have been stored. A client would take NOT_LEADER to mean that it was
// not, and could give its sequence to other records.
func inDoubt(err error) error {
	if errorCode(err, kerr.InvalidRecord) == kerr.NotLeaderForPartition.Code {
		return &refusal{kerr.RequestTimedOut, err}
	}
	return err
}

// storeInOrder moves the lane on with the rows themselves if they all go to its partition, and otherwise
// with a mark, once they are stored. So at most one of its batches is ever stored in part.
func (w *write) storeInOrder(ctx context.Context, here bool) (err error) {
	l := w.lane
	if l.expect != w.batch.Sequence {
		err = w.locate(ctx)
	}
	if err == nil && w.topic.isTable() {
		if err = w.scatter(ctx); err == errOvertaken {
			err = cmp.Or(w.locate(ctx), refuse(kerr.RequestTimedOut, "another connection is sending the same batch"))
		}
	} else if err == nil {
		err = w.enlist(ctx, w.shard)
	}
	for guess := 1; err == nil; guess++ {
		if err = w.advance(ctx, here, guess > 1); !misplaced(err) || guess == guessesMax {
			break
		}
		err = w.locate(ctx)
	}
	if err == errStored {
		l.scattered = nil
		return nil
	}
	return err
}

func (w *write) advance(ctx context.Context, here, again bool) (err error) {
	l, count := w.lane, w.rows.count
	h := batch.Header{Producer: l.id, Sequence: l.next, Digest: w.end()}
	if count > 0 && !w.topic.isTable() {
		rows := w.rows
		if again { // an abandoned call may still be sending the bytes
			rows.data = slices.Clone(rows.data)
		}
		err = w.send(ctx, here, w.stamp(w.shard, rows, h))
	} else {
		mark := make([]byte, batch.HeaderSize+1)
		count, h.Count, h.RawSize = 1, 1, 1
		batch.Stamp(mark, h)
		err = w.conn.relays.Call(ctx, w.shard, func(a direct.Attempt) error {
			_, err := peerpb.NewKafkaClient(a).Mark(a.Ctx, &pb.ProduceRequest{Shard: w.conn.relays.Ref(w.shard), Batch: mark})
			return err
		})
	}
	if err == nil {
		l.next, l.expect = l.next+uint64(count), w.end()
	}
	return err
}

func (w *write) stamp(shard uint64, r rows, h batch.Header) *pb.ProduceRequest {
	data := r.data
	if h.Schema, h.Count, h.RawSize = w.topic.SchemaID, uint32(r.count), uint32(len(data)-batch.HeaderSize); w.topic.Compress {
		data, h.Codec = batch.Compress(data)
	}
	batch.Stamp(data, h)
	return &pb.ProduceRequest{Shard: w.conn.relays.Ref(shard), Transaction: w.txn, Batch: data}
}

func (w *write) send(ctx context.Context, here bool, request *pb.ProduceRequest) (err error) {
	if !here {
		w.receipt, err = w.conn.relay(ctx, request)
	} else if wait, refusal := w.conn.Node.Append(ctx, request); refusal == nil {
		w.wait = wait
	} else {
		err = refusal
	}
	return err
}

// relay stores one batch through the SDK's routing and retries.
func (c *conn) relay(ctx context.Context, request *pb.ProduceRequest) (receipt *pb.ProduceResponse, err error) {
	err = c.relays.Call(ctx, request.Shard.Shard, func(a direct.Attempt) error {
		call, err := pb.NewTarnClient(a).Produce(a.Ctx)
		if err != nil {
			return err
		}
		_ = call.Send(request) // a failure has ended the call; Recv learns why
		receipt, err = call.Recv()
		return err
	})
	return receipt, err
}

// enlist names the transaction anew for each batch, since one that has ended may not be refused by its shards yet.
func (w *write) enlist(ctx context.Context, shards ...uint64) error {
	if !w.batch.Transactional {
		return nil
	} else if w.txnID == nil {
		return refuse(kerr.InvalidRecord, "the batch is of a transaction, and the request names none")
	}
	relays := w.conn.relays
	var response *peerpb.EnlistResponse
	err := relays.Call(ctx, relays.GroupShard(), func(a direct.Attempt) (err error) {
		response, err = peerpb.NewKafkaClient(a).Enlist(a.Ctx, &peerpb.EnlistRequest{
			Shard: relays.Ref(relays.GroupShard()), TransactionalId: []byte(*w.txnID), Producer: w.batch.Producer, Epoch: int32(w.batch.Epoch), Shards: shards,
		})
		return err
	})
	if kind := kerr.TypedErrorForCode(int16(response.GetErrorCode())); err == nil && kind != nil {
		return refuse(kind, "the transaction is not open: it has ended or expired, or a later producer has its ID")
	}
	w.txn = response.GetTransaction()
	return err
}
