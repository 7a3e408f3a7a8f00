package client

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/rpc/pb"
)

// shards implements direct.Shards.
type shards struct{ *Client }

func (s shards) Scan(ctx context.Context, request *pb.ScanRequest, visit func(*pb.ScanResponse) (bool, error)) error {
	request = proto.CloneOf(request)
	request.Shard = s.ref(request.Shard.Shard)
	start := func(a *attempt) (grpc.ServerStreamingClient[pb.ScanResponse], error) {
		return a.conn.api.Scan(a.ctx, request)
	}
	return callStreaming(ctx, s.Client, request.Shard.Shard, start, func(response *pb.ScanResponse) (bool, error) {
		more, err := visit(response)
		request.Position, request.Instant = response.Position, response.Instant
		return more, err
	})
}

func (s shards) Edit(ctx context.Context, request *pb.EditRequest) (rows int64, err error) {
	request.Shard = s.ref(request.Shard.Shard)
	return s.await(ctx, request.Shard, func(a *attempt) (grpc.ServerStreamingClient[pb.Progress], error) {
		return a.conn.api.Edit(a.ctx, request)
	})
}

func (s shards) Compact(ctx context.Context, request *pb.CompactRequest) error {
	request.Shard = s.ref(request.Shard.Shard)
	_, err := s.await(ctx, request.Shard, func(a *attempt) (grpc.ServerStreamingClient[pb.Progress], error) {
		return a.conn.api.Compact(a.ctx, request)
	})
	return err
}

// await sees out a call that is safe to repeat.
func (s shards) await(ctx context.Context, shard *pb.ShardRef, start func(*attempt) (grpc.ServerStreamingClient[pb.Progress], error)) (rows int64, err error) {
	err = callStreaming(ctx, s.Client, shard.Shard, start, func(progress *pb.Progress) (bool, error) {
		rows = progress.Rows
		return true, nil
	})
	return rows, err
}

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
	start := func(a *attempt) (grpc.ServerStreamingClient[pb.Reject], error) {
		return a.conn.api.Rejects(a.ctx, request)
	}
	return callStreaming(ctx, s.Client, shard, start, func(reject *pb.Reject) (bool, error) {
		request.Position = reject.Position
		return true, visit(reject)
	})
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
