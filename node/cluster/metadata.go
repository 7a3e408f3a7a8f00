package cluster

import (
	"errors"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// adoptMetadataReplica makes the replica before it records it, so it has not run yet.
func (c *Cluster) adoptMetadataReplica(id raft.ReplicaID) error {
	var founders []raft.Member
	if id == catalog.FirstReplica {
		founders = []raft.Member{{Replica: id, Node: catalog.FirstNode, Voter: true}}
	}
	if err := c.Host.Create(raft.Ref{Shard: raft.MetadataShard, Replica: id}, founders, log.Tip{}); err != nil {
		return err
	}
	return c.remember(func(self *identity) { self.MetadataReplica = id })
}

// keepMetadata replaces a replica of the metadata group that is damaged, or that a forced catalog
// has given up. Without one this node cannot edit the catalog, so it asks another to.
func (c *Cluster) keepMetadata() {
	for pause(c.ctx, balanceEvery, nil) {
		ref := raft.Ref{Shard: raft.MetadataShard, Replica: c.self().MetadataReplica}
		id, err := raft.ReplicaID(c.offered.Load()), error(nil)
		if leader := c.otherLeader(ref.Shard); leader != 0 && errors.Is(c.Host.Failures()[ref], disk.ErrCorrupt) {
			var response *peerpb.JoinResponse
			response, err = c.askToJoin(c.ctx, []string{c.Network.Book.Lookup(leader)}, ref.Replica, "")
			if id = raft.ReplicaID(response.GetMetadataReplica()); id > ref.Replica {
				c.Logger.Warn("rebuilding a damaged replica", "shard", ref.Shard)
				c.Rebuilt.Add(1)
			}
		}
		if id > ref.Replica {
			if err = c.adoptMetadataReplica(id); err == nil {
				c.Host.Start(raft.Ref{Shard: ref.Shard, Replica: id})
			}
		}
		c.warn("cannot rebuild the catalog's replica yet", err)
	}
}
