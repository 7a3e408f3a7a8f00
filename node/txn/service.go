// Package txn ends transactions. On the leader of the group shard it decides those of the SDK's
// transactors and Kafka's producers, and on the leader of any other it settles them and the jobs'.
// It is not public API.
//
// Invariants:
//  1. A decision and the groups' positions that go with it are one put.
//  2. A name has at most one decided transaction that is not finished. It is released in all its
//     shards before the name decides, expires or fences anything else, since to settle a
//     transaction drops all earlier ones.
//  3. A transaction that was once called aborted, or at or below a floor, can never commit.
//  4. A name's epoch is never given twice, also after the name was forgotten.
//
// Its keys in the group shard start with 8 zero bytes, which no dataset's ID is. Under those alone is
// the highest epoch of any forgotten name. Under those and an owner is a record of varints:
//
//	| version 2 | epoch | nonce | timeout | last use | ended number |
//	| last committed epoch, number | its rejects | count and IDs of the shards that it is not finished in |
//
// That of a Kafka producer, which version 1 lacks, goes on:
//
//	| its ID | twice its epoch, plus 1 if renewed | open number | deadline | count and IDs of shards | count and keys of groups |
package txn

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/group"
	"github.com/tarnstore/tarn/node/stream"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

const (
	sweepEvery = time.Second
	callsMax   = 32 // at once, for one transaction or one sweep
)

// Settler implements the calls of the Tarn service that concern transactions. Set its fields
// before any use.
type Settler struct {
	Cluster *cluster.Cluster
	Streams *stream.Service
	Groups  *group.Coordinator
	Client  func(context.Context) (*client.Client, error) // the node's own
	// JobFloor gives the transaction up to which all of a job's are finished or dead. It is called
	// concurrently. While it is nil, jobs' batches are not swept.
	JobFloor func(ctx context.Context, job uint64) (batch.Txn, error)

	unfinished atomic.Bool // a decided transaction may have been left

	mu    sync.Mutex
	locks map[[16]byte]chan struct{} // those that are held; closed on release
}

func (s *Settler) shards(ctx context.Context) (direct.Shards, error) {
	c, err := s.Client(ctx)
	if err != nil {
		return nil, err
	}
	return direct.Of(c), nil
}

// Settle implements the Tarn service.
func (s *Settler) Settle(request *pb.SettleRequest, call pb.Tarn_SettleServer) error {
	t, err := request.Transaction.Txn()
	if err != nil {
		return err
	}
	var rejected int64
	err = wire.WithProgress(call, func() (err error) {
		rejected, err = s.Streams.SettleShard(call.Context(), request.Shard, t, request.Commit)
		return err
	})
	if err != nil {
		return err
	}
	return call.Send(&pb.Progress{Rows: rejected})
}

// Rejects implements the Tarn service.
func (s *Settler) Rejects(request *pb.RejectsRequest, call pb.Tarn_RejectsServer) error {
	var of *batch.Txn
	if request.Transaction != nil {
		t, err := request.Transaction.Txn()
		if of = &t; err != nil {
			return err
		}
	}
	// A stream refuses no row, and so has an empty list.
	if _, served, err := s.Streams.Open(request.Shard); err != nil || served.Bucket == nil {
		return err
	}
	ctx := call.Context()
	b, served, err := s.Streams.Bucket(ctx, request.Shard)
	if err != nil {
		return err
	}
	return s.Streams.Refusal(ctx, served, b.Rejects(ctx, of, request.Position, func(r bucket.Reject) error {
		return call.Send(&pb.Reject{TimeMicros: int64(r.Time), Reason: r.Reason, Row: r.Row, Position: r.Position})
	}))
}

// Resolve sees to the transactions that nobody else ends, until ctx does.
func (s *Settler) Resolve(ctx context.Context) {
	var loops sync.WaitGroup
	for _, round := range []func(context.Context){(&sweeper{Settler: s}).sweep, (&keeper{Settler: s}).tend} {
		loops.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(sweepEvery):
					round(ctx)
				}
			}
		})
	}
	loops.Wait()
}
