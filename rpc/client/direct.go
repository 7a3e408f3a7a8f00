package client

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
)

func init() {
	direct.Of = func(c any) direct.Shards { return shards{c.(*Client)} }
	direct.Received = func(sent *pb.Error) error { return publicError(sent) }
	direct.Sent = func(err error) *pb.Error {
		if e, ok := errors.AsType[*Error](err); ok {
			return e.sent
		}
		return nil
	}
}

// shards implements direct.Shards.
type shards struct{ *Client }

func (s shards) Scan(ctx context.Context, request *pb.ScanRequest, visit func(*pb.ScanResponse) (bool, error)) error {
	request = proto.CloneOf(request)
	request.Shard = s.ref(request.Shard.Shard)
	var visitErr error
	err := s.call(ctx, request.Shard.Shard, func(a *attempt) error {
		responses, err := a.conn.api.Scan(a.ctx, request)
		for more := true; err == nil && more && visitErr == nil; {
			var response *pb.ScanResponse
			if response, err = responses.Recv(); err == nil {
				a.idle() // the time that the reader takes is not the cluster's
				more, visitErr = visit(response)
				request.Position, request.Instant = response.Position, response.Instant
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
	err = s.call(ctx, shard.Shard, func(a *attempt) error {
		responses, err := start(a)
		for err == nil {
			var progress *pb.Progress
			if progress, err = responses.Recv(); err == nil {
				rows = progress.Rows
				a.progress()
			}
		}
		if err == io.EOF {
			return nil
		}
		return err
	})
	return rows, err
}
