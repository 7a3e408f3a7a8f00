package auth

import (
	"encoding/binary"
	"slices"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// permission is what a call needs of a user who is signed in.
type permission struct {
	nodesOnly bool
	// relayed is for a call that only a node may make, but on behalf of a user.
	relayed   bool
	onCluster catalog.Role
	// check sees each request, and may change it.
	check func(c *call, request any) error
}

var (
	anyUser = permission{}
	// filtered is for a call that finds names, whose handler asks RightsIn.
	filtered     = permission{}
	relayed      = permission{relayed: true} // and filtered
	nodes        = permission{nodesOnly: true}
	clusterOwner = permission{onCluster: catalog.Owner}
)

var permissions = map[string]permission{
	pb.Tarn_Ping_FullMethodName:           anyUser,
	pb.Tarn_LookupDataset_FullMethodName:  filtered,
	pb.Tarn_Execute_FullMethodName:        filtered,
	pb.Tarn_Status_FullMethodName:         filtered,
	pb.Jobs_ListJobs_FullMethodName:       filtered,
	pb.Tarn_OpenTransactor_FullMethodName: anyUser, // each has names of its own
	pb.Tarn_EndTransaction_FullMethodName: each((*call).endTransaction),
	pb.Tarn_SyncGroup_FullMethodName:      each((*call).syncGroup),
	pb.Tarn_Subscribe_FullMethodName:      each((*call).subscribe),
	pb.Tarn_Rejects_FullMethodName:        each((*call).rejects),
	pb.Tarn_Scan_FullMethodName:           each((*call).readShard),
	pb.Jobs_JobRejects_FullMethodName:     each((*call).readShard),
	pb.Jobs_InspectJob_FullMethodName:     onShard(catalog.Viewer),
	pb.Tarn_LookupOffsets_FullMethodName:  onShard(catalog.Viewer),
	pb.Tarn_Get_FullMethodName:            onShard(catalog.Viewer),
	pb.Tarn_GetEach_FullMethodName:        onShard(catalog.Viewer),
	pb.Tarn_AssignKeys_FullMethodName:     onShard(catalog.Editor),
	pb.Tarn_Compact_FullMethodName:        onShard(catalog.Editor),
	pb.Tarn_Produce_FullMethodName:        each((*call).produce),
	pb.Tarn_LookupProducer_FullMethodName: each((*call).lookupProducer),
	pb.Tarn_Edit_FullMethodName:           each((*call).edit),
	pb.Tarn_ChangeNode_FullMethodName:     clusterOwner,
	pb.Tarn_Scrub_FullMethodName:          clusterOwner,
	pb.Tarn_LookupFloor_FullMethodName:    nodes,
	pb.Tarn_Settle_FullMethodName:         nodes,

	peerpb.Kafka_Mark_FullMethodName:       {relayed: true, check: each((*call).produce).check},
	peerpb.Kafka_Recall_FullMethodName:     {relayed: true, check: each((*call).lookupProducer).check},
	peerpb.Kafka_Fetch_FullMethodName:      relayed,
	peerpb.Kafka_Coordinate_FullMethodName: relayed,
	peerpb.Kafka_Enlist_FullMethodName:     relayed,

	peerpb.Replication_DeliverImage_FullMethodName: nodes,
	peerpb.Replication_Pulse_FullMethodName:        nodes,
	peerpb.Cluster_Greet_FullMethodName:            nodes,
	peerpb.Cluster_Join_FullMethodName:             nodes,
	peerpb.Cluster_SyncCatalog_FullMethodName:      nodes,
	peerpb.Cluster_ProveArchive_FullMethodName:     nodes,
	peerpb.Cluster_ForceCatalog_FullMethodName:     nodes,
	peerpb.Admin_Inspect_FullMethodName:            nodes,
	peerpb.Admin_DropGroup_FullMethodName:          nodes,
	peerpb.Admin_ScrubNode_FullMethodName:          nodes,
	peerpb.Archiver_Round_FullMethodName:           nodes,
	peerpb.Archiver_Upload_FullMethodName:          nodes,
	peerpb.Archiver_RestoreBucket_FullMethodName:   nodes,
	peerpb.Archiver_AwaitSeed_FullMethodName:       nodes,
	peerpb.Archiver_Pins_FullMethodName:            nodes,
	peerpb.Archiver_Suspect_FullMethodName:         nodes,
	peerpb.Archiver_Troubles_FullMethodName:        nodes,
}

func each[R any](check func(*call, R) error) permission {
	return permission{check: func(c *call, request any) error { return check(c, request.(R)) }}
}

type shardRequest interface{ GetShard() *pb.ShardRef }

func onShard(role catalog.Role) permission {
	return each(func(c *call, request shardRequest) error { return c.need(role, request) })
}

func (c *call) need(role catalog.Role, request shardRequest) error {
	return c.allow(func(r Rights) error { return r.onShard(role, request.GetShard().GetShard()) })
}

func (r Rights) onShard(role catalog.Role, id uint64) error {
	shard := r.state.Shards[raft.ShardID(id)]
	switch {
	case shard == nil:
		return errAbsent()
	case shard.Job != 0 && role == catalog.Viewer && r.Reads(r.state.Jobs[shard.Job]):
		return nil
	}
	return r.NeedOn(role, r.state.Datasets[shard.Dataset])
}

func dropped(state *catalog.State, shard uint64) bool { return state.ShardDropped(raft.ShardID(shard)) }

// own changes an ID in place. One of the wrong length is the handler's to refuse.
func (c *call) own(id []byte) {
	if len(id) == len(batch.ProducerID{}) {
		owned := c.Own([16]byte(id))
		copy(id, owned[:])
	}
}

// ownMember keeps the bits in which a member differs from its former selves. 0 is the handler's to refuse.
func (c *call) ownMember(member *uint64) {
	if *member == 0 {
		return
	}
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], *member&^pb.MemberOwnBits)
	id = c.Own(id)
	*member = binary.BigEndian.Uint64(id[:])&^pb.MemberOwnBits | *member&pb.MemberOwnBits
}

func (c *call) readShard(request shardRequest) error { return c.read(request.GetShard().GetShard()) }

func (c *call) rejects(request *pb.RejectsRequest) error {
	c.own(request.Transaction.GetOwner())
	return c.readShard(request)
}

func (c *call) subscribe(request *pb.SubscribeRequest) (err error) {
	for i := 0; err == nil && i < len(request.Open); i++ {
		err = c.readShard(request.Open[i])
	}
	return err
}

func (c *call) produce(request *pb.ProduceRequest) error {
	if len(request.Batch) >= batch.HeaderSize {
		if id := batch.DecodeHeader(request.Batch).Producer; id != (batch.ProducerID{}) {
			batch.Rename(request.Batch, c.Own(id))
		}
	}
	c.own(request.Transaction.GetOwner())
	return c.need(catalog.Editor, request)
}

func (c *call) lookupProducer(request *pb.LookupProducerRequest) error {
	c.own(request.Producer)
	return c.need(catalog.Editor, request)
}

func (c *call) edit(request *pb.EditRequest) error {
	c.own(request.Id)
	return c.need(catalog.Editor, request)
}

func (c *call) syncGroup(request *pb.SyncGroupRequest) error {
	c.own(request.Transactor.GetOwner())
	c.ownMember(&request.Member)
	return c.allow(func(r Rights) error {
		return r.NeedOn(catalog.Viewer, r.state.Datasets[catalog.DatasetID(request.Stream)])
	})
}

// endTransaction lets an abort through, without the shards that are no longer the caller's. Those sweep by themselves.
func (c *call) endTransaction(request *pb.EndTransactionRequest) error {
	c.own(request.Transaction.GetOwner())
	for _, position := range request.Positions {
		c.ownMember(&position.Member)
	}
	return c.allow(func(r Rights) (err error) {
		if !request.Commit {
			request.Shards = slices.DeleteFunc(request.Shards, func(shard uint64) bool { return r.onShard(catalog.Editor, shard) != nil })
			return nil
		}
		for _, shard := range request.Shards {
			if err == nil && !dropped(r.state, shard) {
				err = r.onShard(catalog.Editor, shard)
			}
		}
		for _, position := range request.Positions {
			if id := catalog.DatasetID(position.GetStream()); err == nil && !r.state.DatasetDropped(id) {
				err = r.NeedOn(catalog.Viewer, r.state.Datasets[id])
			}
		}
		return err
	})
}
