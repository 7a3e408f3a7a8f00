package stream

import (
	"context"
	"errors"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/node/history"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Start is the offset of a shard's earliest row, in its log or in the archive.
func (s *Service) Start(served *Served) log.Offset {
	return history.Start(s.cluster.Catalog(), served.Definition, served.Position)
}

// NewCursor reads a shard's rows from its log or from the archive.
func (s *Service) NewCursor(ctx context.Context, shard *raft.Shard, served *Served, from log.Offset) *archive.Cursor {
	return archive.NewCursor(ctx, s.library.Of(served.Definition, shard), shard, served.Position, from)
}

// SeekTime returns the offset of the first kept row up to through that arrived at or after t, or
// else through's end.
func (s *Service) SeekTime(ctx context.Context, shard *raft.Shard, served *Served, t log.Micros, through log.Tip) (log.Offset, error) {
	offset, err := archive.SeekTime(ctx, s.library.Of(served.Definition, shard), shard, served.Position, t, through)
	return min(max(offset, s.Start(served)), through.End), err
}

// ReadRefusal turns an error of reading a shard's history into one for the client.
func (s *Service) ReadRefusal(leader *raft.Leader, served *Served, err error) *pb.Error {
	if gone, ok := errors.AsType[*archive.GoneError](err); ok {
		return s.goneRefusal(served, gone)
	}
	current, _ := leader.Shard().Leader()
	if deposed := current != leader || errors.Is(err, raft.ErrNotLeader); deposed && pb.ErrorOf(err) == nil {
		return s.cluster.Redirect(leader.Shard().ID())
	}
	e := pb.ErrorOf(history.Refusal(err))
	if e.Code == pb.Code_CODE_UNAVAILABLE && e.Leader == "" {
		e = &pb.Error{Code: e.Code, Message: e.Message, NoEffect: true, Leader: s.cluster.Address}
	}
	return e
}

// goneRefusal names what removed some rows, and where the shard starts now.
func (s *Service) goneRefusal(served *Served, gone *archive.GoneError) *pb.Error {
	start, cause := max(gone.Start, s.Start(served)), "'retention'"
	truncated := history.Truncated(served.Definition, served.Position) >= start
	if served.Table != nil {
		cause = "'changelog.retention'"
	} else if truncated {
		cause = "TRUNCATE"
	}
	e := pb.Refuse(pb.Code_CODE_OUT_OF_RANGE, "offsets %d to %d of %s %s %d were removed by %s before they were read",
		gone.Offset, start-1, served.FullName(), served.ShardKind(), served.Position, cause)
	e.Start, e.Truncated = int64(start), truncated
	return e
}

// LookupOffsets implements the Tarn service.
func (s *Service) LookupOffsets(ctx context.Context, request *pb.LookupOffsetsRequest) (*pb.LookupOffsetsResponse, error) {
	leader, served, err := s.Open(request.Shard)
	if err != nil {
		return nil, err
	}
	shard := leader.Shard()
	tip, err := leader.Confirm(ctx)
	if err == nil {
		served, err = s.Define(shard) // its revision must have every bucket that the end accounts for
	}
	if err != nil {
		return nil, s.cluster.Redirect(shard.ID())
	}
	var atTime log.Offset
	if request.TimeMicros != nil {
		if atTime, err = s.SeekTime(ctx, shard, served, log.Micros(*request.TimeMicros), tip); err != nil {
			return nil, s.ReadRefusal(leader, served, err)
		}
	}
	return &pb.LookupOffsetsResponse{Start: int64(min(s.Start(served), tip.End)), End: int64(tip.End), AtTime: int64(atTime), Revision: served.Revision}, nil
}
