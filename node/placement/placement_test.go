package placement

import (
	"fmt"
	"testing"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

type oneDown struct {
	AllWell
	node raft.NodeID
}

func (v oneDown) Alive(node raft.NodeID) bool { return node != v.node }

func cluster(zones ...string) *catalog.State {
	state := new(catalog.State).Draft()
	Found(state, catalog.Node{ID: catalog.FirstNode, Zone: zones[0]})
	for _, zone := range zones[1:] {
		New(state, AllWell{}).AddNode(catalog.Node{Zone: zone})
	}
	return state
}

func putStream(state *catalog.State, view View, partitions int) *catalog.Dataset {
	id := catalog.DatasetID(state.NewID())
	New(state, view).PutDataset(catalog.Dataset{Definition: catalog.Definition{ID: id, Options: catalog.Options{Partitions: partitions, Replicas: 3}}})
	return state.Datasets[id]
}

func shape(shard *catalog.Shard) string {
	voters := 0
	for _, m := range shard.Replicas {
		if m.Voter {
			voters++
		}
	}
	return fmt.Sprintf("%d/%d", voters, len(shard.Replicas))
}

func TestVotersStayOddAsNodesJoin(t *testing.T) {
	state := cluster("")
	shard := putStream(state, AllWell{}, 1).Shards[0]
	for _, want := range []string{"1/1 1/1 1/1", "1/2 1/2 1/2", "3/3 3/3 3/3", "3/3 3/4 3/4", "3/3 5/5 5/5", "3/3 5/5 5/6"} {
		if got := fmt.Sprint(shape(state.Shards[shard]), " ", shape(state.Shards[catalog.GroupShard]), " ", shape(state.Shards[raft.MetadataShard])); got != want {
			t.Fatalf("with %d nodes the dataset, groups and catalog have %s, want %s", len(state.Nodes), got, want)
		}
		New(state, AllWell{}).AddNode(catalog.Node{})
	}
	if founders := state.Shards[shard].Founders; len(founders) != 1 {
		t.Fatalf("the founders became %v", founders)
	}
}

func TestShardsSpreadOverZonesAndLeadersOverLiveNodes(t *testing.T) {
	state := cluster("a", "a", "b", "b", "c", "c")
	founded := map[raft.NodeID]int{}
	for _, id := range putStream(state, oneDown{node: 6}, 10).Shards {
		zones := map[string]bool{}
		for _, m := range state.Shards[id].Replicas {
			if zones[state.Nodes[m.Node].Zone] = true; m.Node == 6 {
				t.Fatal("a node that is down got a replica")
			}
		}
		if founded[state.Shards[id].Founders[0].Node]++; len(zones) != 3 {
			t.Fatalf("a shard is in zones %v", zones)
		}
	}
	if got := fmt.Sprint(founded); got != "map[1:2 2:2 3:2 4:2 5:2]" {
		t.Fatal(got)
	}
}

func TestARebuiltReplicaIsNewAndTheOldIsKeptUntilReleased(t *testing.T) {
	base := cluster("", "", "")
	id := putStream(base, AllWell{}, 1).Shards[0]
	old, draft := base.Shards[id].Replicas[0], base.Draft()
	for range 2 {
		New(draft, AllWell{}).Rebuild(raft.Ref{Shard: id, Replica: old.Replica})
	}
	shard := draft.Shards[id]
	if now := shard.Replicas[0]; uint64(now.Replica) != base.LastID+1 || now.Node != old.Node || len(shard.Leaving) != 1 || len(draft.Retired) != 0 {
		t.Fatalf("%+v", shard)
	}
	New(draft, AllWell{}).Release(id)
	if len(draft.Shards[id].Leaving) != 0 || draft.Retired[old.Replica] == nil || base.Shards[id].Replicas[0] != old || shard.Founders[0] != old {
		t.Fatalf("%+v, from %+v", draft.Shards[id], base.Shards[id])
	}
}

func TestNewShardsOfOneReplicaAreNotMovedAtOnce(t *testing.T) {
	state := cluster("a", "b", "c", "a")
	putStream(state, AllWell{}, 10)
	id := catalog.DatasetID(state.NewID())
	New(state, AllWell{}).PutDataset(catalog.Dataset{Definition: catalog.Definition{ID: id, Options: catalog.Options{Partitions: 4, Replicas: 1}}})
	New(state, AllWell{}).Balance()
	for _, shard := range state.Datasets[id].Shards {
		if leaving := state.Shards[shard].Leaving; len(leaving) > 0 {
			t.Errorf("shard %d leaves %v", shard, leaving)
		}
	}
}

func TestAMoveToANodeThatHasFilledUpIsTakenBack(t *testing.T) {
	state := cluster("", "", "")
	shards := putStream(state, AllWell{}, 4).Shards
	New(state, AllWell{}).AddNode(catalog.Node{})
	arriving := func() (n int) {
		New(state, AllWell{}).Balance()
		for _, id := range shards {
			if holds(state.Shards[id].Replicas, 4) {
				n++
			}
		}
		return n
	}
	if arriving() == 0 {
		t.Fatal("nothing moves to the new node")
	}
	if state.EditNode(4, func(n *catalog.Node) { n.Room = catalog.RoomNone }); arriving() > 0 {
		t.Error("shards still wait for a replica that cannot catch up")
	}
}

func TestJobsSpreadOverNodesWhateverElseTheyLead(t *testing.T) {
	state := cluster("", "", "")
	putStream(state, oneDown{node: 3}, 8)
	led := map[raft.NodeID]int{}
	for range 6 {
		id := catalog.JobID(state.NewID())
		New(state, AllWell{}).AddJob(catalog.Job{ID: id})
		led[state.Shards[state.Jobs[id].Shard].Lead]++
	}
	if got := fmt.Sprint(led); got != "map[1:2 2:2 3:2]" {
		t.Fatal(got)
	}
}
