package archiver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/stream"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const (
	// A round takes at most this much of a partition, so that trimming follows a long backlog closely.
	roundBytesMax = 1 << 30
	roundBytesMin = 4 << 20
	pieceBytes    = 1 << 20
)

func (a *Archiver) ref(shard uint64) *pb.ShardRef {
	return &pb.ShardRef{Cluster: a.Cluster.Network.Cluster, Shard: shard}
}

// Upload implements the Archiver service.
func (a *Archiver) Upload(request *peerpb.UploadRequest, call peerpb.Archiver_UploadServer) error {
	if err := a.Cluster.Network.Admit(request.Addressee); err != nil {
		return err
	}
	leader, served, err := a.Streams.Open(a.ref(request.Shard))
	if err != nil {
		return err
	}
	ctx, cancel := whileLeading(call.Context(), leader)
	defer cancel()
	u := &upload{Archiver: a, request: request, leader: leader, served: served}
	part, err := u.run(ctx)
	if part != nil {
		encoded, encodeErr := json.Marshal(part)
		for piece := range slices.Chunk(encoded, pieceBytes) {
			encodeErr = cmp.Or(encodeErr, call.Send(&peerpb.UploadResponse{Piece: piece, Through: uint64(u.stretch.Through.Index)}))
		}
		err = cmp.Or(err, encodeErr)
	}
	return a.blame(leader, served, err)
}

func whileLeading(ctx context.Context, leader *raft.Leader) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-leader.Done():
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// blame sends the caller on if this node no longer leads the shard.
func (a *Archiver) blame(leader *raft.Leader, served *stream.Served, err error) error {
	if err == nil || pb.ErrorOf(err) != nil {
		return err
	}
	if current, _ := leader.Shard().Leader(); current != leader || errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrOutcomeUnknown) {
		return a.Cluster.Redirect(served.Shard)
	}
	return pb.Errorf(pb.Code_CODE_INTERNAL, "%s %s %d: %v", served.FullName(), served.ShardKind(), served.Position, err)
}

// upload is one shard's part of a round.
type upload struct {
	*Archiver
	request *peerpb.UploadRequest
	leader  *raft.Leader
	served  *stream.Served
	stretch archive.Stretch
}

// run returns no part if the version has all of the shard already.
func (u *upload) run(ctx context.Context) (*archive.Part, error) {
	shard, position := u.leader.Shard(), u.served.Position
	base, err := archive.ParseVersion(u.request.Snapshot)
	if err == nil {
		_, err = u.leader.Confirm(ctx)
	}
	if err != nil {
		return nil, err
	}
	// What a shard was seeded with is in the version already.
	after := max(log.Index(u.request.After), shard.Origin())
	if _, since := shard.Backlog(after); since == 0 && len(u.request.Damaged) == 0 && !u.request.Reverted && !base.Reach(position).Lost {
		if after == log.Index(u.request.After) {
			return nil, nil
		}
		return &archive.Part{Position: position, Reach: base.Reach(position), Index: after}, nil
	}
	if err := u.writing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer u.writing.Release(1)
	u.stretch = archive.Stretch{Shard: shard, Position: position, After: after, Damaged: u.request.Damaged, Reverted: u.request.Reverted}
	if u.served.Bucket != nil {
		return u.bucket(ctx, base)
	}
	u.stretch.Through, u.stretch.Producers = shard.Cut()
	round, err := u.round(ctx, base)
	if err != nil {
		return nil, err
	}
	bytesMax := int64(roundBytesMax)
	if u.Disk.Level() > catalog.RoomAmple {
		bytesMax = min(max(u.Disk.Free()/8, roundBytesMin), bytesMax) // the archive may share the disk
	}
	return round.UploadStream(ctx, &u.stretch, bytesMax)
}

func (u *upload) bucket(ctx context.Context, base *archive.Version) (_ *archive.Part, err error) {
	b, err := bucket.Lead(ctx, u.leader, u.served.Bucket)
	if err != nil {
		return nil, err
	}
	cut, err := b.Cut(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, cut.Close()) }()
	u.stretch.Through, u.stretch.Producers = cut.Tip, cut.Producers
	round, err := u.round(ctx, base)
	if err != nil {
		return nil, err
	}
	cut.ReadAs(round.Table)
	return round.UploadBucket(ctx, &u.stretch, cut)
}

// round goes by the current catalog, whose schema is as new as any in the log or the version.
func (u *upload) round(ctx context.Context, base *archive.Version) (*archive.Round, error) {
	at, err := u.begin(ctx, u.served.ID)
	switch {
	case err != nil:
		return nil, err
	case at.epoch != u.request.Epoch:
		return nil, errMoving
	case at.latest.Number() != base.Number():
		return nil, errOvertaken
	}
	contents, err := at.files.Open(ctx, base)
	if err != nil {
		return nil, err
	}
	return contents.NewRound(u.request.Round), nil
}
