package stream

import (
	"context"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/rpc/pb"
)

// SettleShard ends a transaction in a shard that this node leads, and counts its rejects there.
// It asks for no room on the disk: a commit cannot be refused, so that was set aside when its batches were staged.
func (s *Service) SettleShard(ctx context.Context, ref *pb.ShardRef, t batch.Txn, commit bool) (rejected int64, err error) {
	leader, served, err := s.Open(ref)
	if err != nil {
		return 0, err
	}
	var b *bucket.Leader
	if served.Bucket == nil {
		err = leader.Settle(ctx, t, commit)
	} else if b, err = bucket.Lead(ctx, leader, served.Bucket); err == nil {
		rejected, err = b.Settle(ctx, t, commit)
	}
	if e := pb.ErrorOf(s.Refusal(ctx, served, err)); e != nil {
		e.NoEffect = false
		return 0, e
	}
	return rejected, nil
}
