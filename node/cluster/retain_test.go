package cluster

import (
	"testing"
	"time"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

func TestOnlyAPublishedVersionPermitsTrimming(t *testing.T) {
	state := new(catalog.State).Draft()
	for id, shards := range map[catalog.DatasetID][]raft.ShardID{5: {10, 11, 12}, 6: {13}, 7: {14}} {
		state.Datasets[id] = &catalog.Dataset{Definition: catalog.Definition{ID: id, Options: catalog.Options{HotRetention: "1min"}}, Shards: shards}
		for _, shard := range shards {
			state.Shards[shard] = &catalog.Shard{ID: shard, Dataset: id}
		}
	}
	pending := &catalog.Version{Shards: []catalog.Reach{{Index: 90}, {Index: 91}, {Index: 92}}}
	state.Heads[5] = &catalog.Head{Published: &catalog.Version{Shards: []catalog.Reach{{Index: 40}, {Index: 41}}}, Pending: pending}
	state.Heads[6] = &catalog.Head{Pending: pending}
	c := &Cluster{catalog: state}
	for shard, want := range map[raft.ShardID]raft.Retention{
		10: {Archived: 40, Hot: time.Minute}, 11: {Archived: 41, Hot: time.Minute},
		12: {Hot: time.Minute}, 13: {Hot: time.Minute}, 14: {Hot: time.Minute},
		99: {}, catalog.GroupShard: {Unread: true},
	} {
		for _, room := range []catalog.Room{catalog.RoomShort, catalog.RoomAmple} {
			c.SetRoom(room)
			if want.Urgent = room == catalog.RoomShort; c.retain(shard) != want {
				t.Errorf("shard %d: %+v, want %+v", shard, c.retain(shard), want)
			}
		}
	}
}
