package client

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/rpc/pb"
)

func (s shards) Settle(ctx context.Context, shard uint64, t batch.Txn, commit bool) (rejected int64, err error) {
	request := &pb.SettleRequest{Shard: s.ref(shard), Transaction: pb.TransactionOf(t), Commit: commit}
	rejected, err = s.await(ctx, request.Shard, func(a *attempt) (grpc.ServerStreamingClient[pb.Progress], error) {
		return a.conn.api.Settle(a.ctx, request)
	})
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	return rejected, err
}

func (s shards) Rejects(ctx context.Context, shard uint64, of *batch.Txn, visit func(*pb.Reject) error) error {
	request := &pb.RejectsRequest{Shard: s.ref(shard)}
	if of != nil {
		request.Transaction = pb.TransactionOf(*of)
	}
	var visitErr error
	err := s.call(ctx, shard, func(a *attempt) error {
		rejects, err := a.conn.api.Rejects(a.ctx, request)
		for err == nil && visitErr == nil {
			var reject *pb.Reject
			if reject, err = rejects.Recv(); err == nil {
				a.idle()
				request.Position, visitErr = reject.Position, visit(reject)
				a.progress()
			}
		}
		if err == io.EOF {
			return nil
		}
		return err
	})
	if visitErr != nil {
		return visitErr
	}
	return err
}

func (s shards) Floor(ctx context.Context, open batch.Txn, age time.Duration) (floor batch.Txn, err error) {
	request := &pb.LookupFloorRequest{Shard: s.ref(s.groupShard.Load()), Transaction: pb.TransactionOf(open), AgeMicros: age.Microseconds()}
	err = s.call(ctx, request.Shard.Shard, func(a *attempt) error {
		response, err := a.conn.api.LookupFloor(a.ctx, request)
		if err == nil {
			floor, err = response.Txn()
		}
		return err
	})
	return floor, err
}
