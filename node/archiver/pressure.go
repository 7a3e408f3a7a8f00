package archiver

import (
	"context"
	"time"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const (
	// A dataset that is to leave the disks sooner than its rounds come has one early at this backlog.
	promptBacklogBytes = 256 << 20
	// On a short disk any dataset has, at this.
	shortBacklogBytes = 16 << 20
)

type reliefKey catalog.DatasetID

// backlog is what a replica on this node holds that no published version has.
func backlog(state *catalog.State, dataset *catalog.Dataset, position int, shard *raft.Shard) (bytes int64, since log.Micros) {
	if dataset.Seeds(position) && shard.Origin() == 0 {
		return 0, 0
	}
	var archived log.Index
	if head := state.Heads[dataset.ID]; head != nil {
		archived = head.Published.Reach(position).Index
	}
	return shard.Backlog(max(archived, shard.Origin()))
}

// relieve asks for a round ahead of its time, if this node's disk calls for one.
func (a *Archiver) relieve(ctx context.Context, state *catalog.State, dataset *catalog.Dataset, spawn spawner) {
	limit, short := int64(promptBacklogBytes), a.Disk.Level() > catalog.RoomAmple
	if keeping := dataset.Keeping(); short {
		limit = min(shortBacklogBytes, a.Disk.Free()/16)
	} else if keeping.Hot >= keeping.Interval {
		return
	}
	var held int64
	for position, id := range dataset.Shards {
		if shard := a.Cluster.Host.Shard(id); shard != nil {
			bytes, _ := backlog(state, dataset, position, shard)
			held += bytes
		}
	}
	// Every replica would ask for the same round, so without need only the coordinator's node does,
	// or one with a shard that that node lacks.
	coordinator := a.Cluster.Host.LeaderOf(dataset.Shards[0])
	if held <= limit || !short && coordinator != a.Cluster.Network.Self && holdsAll(state, dataset, coordinator) {
		return
	}
	spawn(reliefKey(dataset.ID), func() {
		if a.askForRound(ctx, dataset, &peerpb.RoundRequest{Hurried: true}, 0) != nil {
			sleep(ctx, 2*time.Second) // the coordinator reports it
		}
	})
}

func holdsAll(state *catalog.State, dataset *catalog.Dataset, node raft.NodeID) bool {
	held := 0
	for _, id := range dataset.Shards {
		for _, m := range state.Shards[id].Replicas {
			if m.Node == node {
				held++
			}
		}
	}
	return held == len(dataset.Shards)
}
