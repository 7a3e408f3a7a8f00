package cluster

import (
	"context"
	"math/rand/v2"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/raft"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// A forced catalog leaps past all that the lost majority can have given out.
const idLeap, nodeLeap = 1 << 20, 100

// ForceCatalog implements the Cluster service. leap does the rest.
func (c *Cluster) ForceCatalog(ctx context.Context, request *peerpb.ForceCatalogRequest) (*peerpb.ForceCatalogResponse, error) {
	if err := c.Network.Admit(request.Addressee); err != nil || c.Led(raft.MetadataShard) {
		return new(peerpb.ForceCatalogResponse), err
	}
	own := raft.Ref{Shard: raft.MetadataShard, Replica: c.self().MetadataReplica}
	return new(peerpb.ForceCatalogResponse), c.Host.Force(ctx, own, raft.ReplicaID(c.LastHeard().LastID+idLeap))
}

// leap is the first change of a forced catalog. Before it, the catalog would give out IDs again,
// and would pass for an old copy beside its archive.
func (c *Cluster) leap(ctx context.Context, metadata *raft.Leader) error {
	state, forced := c.Catalog(), metadata.Shard()
	floor := forced.Floor()
	if state.Version == 0 || floor <= state.Shards[raft.MetadataShard].Floor {
		return nil
	}
	draft := state.Draft()
	draft.Version, draft.LastID, draft.LastNode = draft.Version+idLeap, max(draft.LastID, uint64(floor)), draft.LastNode+nodeLeap
	placement.New(draft, c).Force(raft.MetadataShard, raft.Member{Replica: forced.Replica(), Node: c.Network.Self}, floor)
	// Only another caller's leap can come between, since a change applies to just one version.
	return metadata.Command(ctx, catalog.EncodeChange(rand.Uint64(), state, draft))
}
