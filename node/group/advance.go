package group

import (
	"context"
	"slices"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

const positionsMax = 64

// Advance commits positions in one put with some Reserved keys. If a lease is out of date it commits
// nothing, and says so. Its error is for the client.
func (c *Coordinator) Advance(ctx context.Context, leader *raft.Leader, positions []*pb.GroupPosition, with map[string][]byte) (stale bool, err error) {
	if len(positions) > positionsMax {
		return false, pb.Refuse(pb.Code_CODE_TOO_LARGE, "a transaction commits at most %d groups' positions", positionsMax)
	}
	var keys []string
	byKey := map[string][]*pb.GroupPosition{}
	for _, p := range positions {
		if p.GetStream() == 0 || p.Member == 0 {
			return false, pb.Refuse(pb.Code_CODE_INVALID, "a group's position needs a stream and a member")
		}
		k := keyOf(catalog.DatasetID(p.Stream), p.Group)
		keys, byKey[k] = append(keys, k), append(byKey[k], p)
	}
	made, err := c.edit(ctx, leader, keys, with, func(k string, r *record) bool {
		return len(r.partitions) > 0 && !slices.ContainsFunc(byKey[k], func(p *pb.GroupPosition) bool { return !r.advance(p) })
	})
	return !made && err == nil, err
}

// advance reports whether the member still holds every lease.
func (r *record) advance(position *pb.GroupPosition) bool {
	for _, lease := range position.Leases {
		if int(lease.GetPartition()) >= len(r.partitions) {
			return false
		}
		p := &r.partitions[lease.GetPartition()]
		if p.owner != position.Member || p.generation != lease.GetGeneration() {
			return false
		}
		p.offset = max(p.offset, lease.GetOffset())
	}
	return true
}
