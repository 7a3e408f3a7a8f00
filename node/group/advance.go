package group

import (
	"context"
	"maps"
	"slices"

	"github.com/tarnstore/tarn/bucket"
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
	keys, locks := make([]string, len(positions)), map[uint64]bool{}
	for i, p := range positions {
		if p.GetStream() == 0 || p.Member == 0 {
			return false, pb.Refuse(pb.Code_CODE_INVALID, "a group's position needs a stream and a member")
		}
		keys[i] = keyOf(catalog.DatasetID(p.Stream), p.Group)
		locks[c.lockOf(keys[i])] = true
	}
	for _, lock := range slices.Sorted(maps.Keys(locks)) {
		c.locks[lock].Lock()
		defer c.locks[lock].Unlock()
	}
	puts := maps.Clone(with)
	for i, k := range keys {
		stored := puts[k]
		if stored == nil {
			if _, stored, err = c.Load(ctx, leader, k); err != nil || stored == nil {
				return err == nil, err
			}
		}
		r, err := decodeRecord(stored)
		if err != nil {
			return false, pb.Refuse(pb.Code_CODE_INTERNAL, "%v", err)
		} else if !r.advance(positions[i]) {
			return true, nil
		}
		puts[k] = r.encode()
	}
	store, err := bucket.LeadSystem(ctx, leader, table)
	if err != nil {
		return false, c.cluster.Redirect(catalog.GroupShard)
	}
	return false, c.Commit(ctx, store, puts)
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
