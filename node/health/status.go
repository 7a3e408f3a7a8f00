package health

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/node/archiver"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// namedMax keeps a problem of a thousand shards to one line.
const namedMax = 3

// Status implements the Tarn service. It answers without a quorum too, since that is when
// it is needed most.
func (in *Inspector) Status(ctx context.Context, _ *pb.StatusRequest) (*pb.StatusResponse, error) {
	state, err := in.Cluster.Sync(ctx)
	if err != nil {
		state = in.Cluster.Catalog()
	}
	nodes := in.Cluster.Network.Book.All()
	status := &pb.StatusResponse{Nodes: uint32(len(nodes))}
	for _, node := range nodes {
		if in.Cluster.Host.Alive(node.Node) {
			status.NodesUp++
		} else {
			status.Problems = append(status.Problems, fmt.Sprintf("node %d at %s is down", node.Node, node.Address))
		}
	}
	archive := make(chan archiver.Condition, 1)
	go func() { archive <- in.Archive.Survey(ctx, state) }()
	survey := in.Survey(ctx)
	for _, f := range survey.Failures {
		where := in.Cluster.Network.Book.Lookup(raft.NodeID(f.Node))
		status.Problems = append(status.Problems, fmt.Sprintf("the replica of %s at %s has stopped: %s", shardName(state, raft.ShardID(f.Shard)), where, f.Error))
	}
	survives, problems := judge(state, survey)
	status.Survives, status.Problems = uint32(survives), append(status.Problems, problems...)
	in.judgeDisks(state, status)
	judgeArchive(<-archive, status)
	status.Healthy = len(status.Problems) == 0
	for _, dataset := range catalog.InOrder(state.Datasets) {
		datasets, shards := &status.Streams, &status.Partitions
		if dataset.Table != nil {
			datasets, shards = &status.Tables, &status.Buckets
		}
		if *shards += uint32(len(dataset.Shards)); dataset.Branch == "" {
			*datasets++
		}
		status.Advice = append(status.Advice, Advise(dataset, survey.Traffic[dataset.ID])...)
	}
	return status, nil
}

func (in *Inspector) judgeDisks(state *catalog.State, status *pb.StatusResponse) {
	for _, node := range catalog.InOrder(state.Nodes) {
		disk := fmt.Sprintf("the disk of node %d at %s", node.ID, in.Cluster.Network.Book.Lookup(node.ID))
		switch {
		case !in.Cluster.Host.Alive(node.ID):
		case node.Room == catalog.RoomShort:
			status.Warnings = append(status.Warnings, disk+" is short of space, so its rows are archived and trimmed early")
		case node.Room == catalog.RoomLow:
			status.Problems = append(status.Problems, disk+" is nearly full, so writers are slowed")
		case node.Room == catalog.RoomNone:
			status.Problems = append(status.Problems, disk+" is full, so writes are refused")
		}
	}
}

func judgeArchive(c archiver.Condition, status *pb.StatusResponse) {
	status.Archive, status.ArchiveLagMicros, status.ArchiveLagBytes = strings.ToValidUTF8(c.Location, "?"), c.Lag.Microseconds(), c.LagBytes
	for _, problem := range c.Problems {
		status.Problems = append(status.Problems, strings.ToValidUTF8(problem, "?"))
	}
	if c.InsideNode != "" {
		status.Survives = 0
		status.Warnings = append(status.Warnings, fmt.Sprintf("the archive lies inside the data directory of the node at %s, and would be lost with it; "+
			"move it to shared storage with ALTER CLUSTER SET ('archive' = …)", c.InsideNode))
	}
}

// judge returns how many more nodes every shard can lose and keep a caught-up majority.
func judge(state *catalog.State, survey *Survey) (survives int, problems []string) {
	if state.Version == 0 {
		return 0, []string{"this node has no catalog yet"}
	}
	var leaderless, short []string
	survives = math.MaxInt
	for _, shard := range catalog.InOrder(state.Shards) {
		report := survey.Shards[shard.ID]
		if report == nil {
			survives, leaderless = 0, append(leaderless, shardName(state, shard.ID))
			continue
		}
		voters, sound, complete := 0, 0, len(report.Members) == len(shard.Replicas)
		for _, m := range report.Members {
			failed := slices.ContainsFunc(survey.Failures, func(f *peerpb.Failure) bool { return f.Replica == m.Replica })
			wanted := slices.Contains(shard.Replicas, raft.Member{Replica: raft.ReplicaID(m.Replica), Node: raft.NodeID(m.Node), Voter: m.Voter})
			if complete = complete && wanted && m.CaughtUp && !failed; m.Voter {
				voters++
			}
			if m.Voter && m.CaughtUp && !failed && (wanted || !leaving(shard, m)) {
				sound++
			}
		}
		if survives = min(survives, max(0, sound-(voters/2+1))); !complete {
			short = append(short, shardName(state, shard.ID))
		}
	}
	if len(leaderless) > 0 {
		problems = append(problems, "no leader, so no writes or reads: "+list(leaderless))
	}
	if len(short) > 0 {
		problems = append(problems, "replicas missing, behind or being moved: "+list(short))
	}
	return survives, problems
}

func leaving(shard *catalog.Shard, m *peerpb.MemberReport) bool {
	return slices.ContainsFunc(shard.Leaving, func(l raft.Member) bool { return uint64(l.Replica) == m.Replica })
}

func shardName(state *catalog.State, id raft.ShardID) string {
	switch shard := state.Shards[id]; {
	case id == raft.MetadataShard:
		return "the catalog"
	case id == catalog.GroupShard:
		return "the consumer groups"
	case shard != nil:
		dataset := state.Datasets[shard.Dataset]
		return fmt.Sprintf("%s %s %d", dataset.FullName(), dataset.ShardKind(), slices.Index(dataset.Shards, id))
	}
	return fmt.Sprintf("shard %d", id)
}

func list(names []string) string {
	if len(names) > namedMax {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:namedMax], ", "), len(names)-namedMax)
	}
	return strings.Join(names, ", ")
}
