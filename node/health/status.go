package health

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/node/archiver"
	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// Status implements the Tarn service. It answers without a quorum too, since that is when
// it is needed most.
func (in *Inspector) Status(ctx context.Context, _ *pb.StatusRequest) (*pb.StatusResponse, error) {
	state, err := in.Cluster.Sync(ctx)
	if err != nil {
		state = in.Cluster.LastHeard()
	}
	rights, err := auth.RightsIn(ctx, state)
	if err != nil {
		return nil, err
	}
	view := rights.View()
	status := new(pb.StatusResponse)
	archive := make(chan archiver.Condition, 1)
	go func() { archive <- in.Archive.Survey(ctx, state) }()
	survey := in.Survey(ctx)
	survives, outage, problems := judge(state, survey, in.Cluster.Unsettled(state))
	status.Survives = uint32(survives)
	in.judgeNodes(state, survey, status)
	ofNodes := status.Problems
	status.Problems = slices.Concat(outage, ofNodes, in.judgeFailures(state, survey), problems)
	judgeArchive(<-archive, status)
	// The other problems name datasets.
	if others := len(status.Problems) - len(ofNodes); others > 0 && rights.On(catalog.Scope{}) == catalog.NoRole {
		status.Problems = slices.Concat(ofNodes, []string{"some replicas or the archive need attention; a viewer of the whole cluster is told which"})
	}
	status.Warnings = append(status.Warnings, in.JobWarnings(ctx, view)...)
	status.Healthy = len(status.Problems) == 0
	for _, dataset := range catalog.InOrder(view.Datasets) {
		if dataset.Database == catalog.SystemDatabase {
			continue
		}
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

// judgeFailures gives a line for each node, since one full disk can stop all its replicas.
func (in *Inspector) judgeFailures(state *catalog.State, survey *Survey) (problems []string) {
	for _, node := range slices.Sorted(maps.Keys(survey.Nodes)) {
		var stopped, disputed []raft.ShardID
		var cause string
		for _, f := range survey.Failures {
			switch {
			case raft.NodeID(f.Node) != node:
			case f.Shard == tablesShard:
				problems = append(problems, fmt.Sprintf("node %d at %s has a damaged file in tables/; restart it, and it rebuilds them", node, in.Cluster.Network.Book.Lookup(node)))
			default:
				stopped, cause = append(stopped, raft.ShardID(f.Shard)), f.Error
			}
		}
		if slices.Sort(stopped); len(stopped) > 0 {
			problems = append(problems, fmt.Sprintf("the replica of %s at %s has stopped: %s; it is reopened or rebuilt if it can be, so if this lasts, check that node's disk",
				state.ShardNames(stopped), in.Cluster.Network.Book.Lookup(node), cause))
		}
		for _, shard := range survey.Nodes[node].GetDisputed() {
			disputed = append(disputed, raft.ShardID(shard))
		}
		if len(disputed) > 0 {
			problems = append(problems, "replicas differ, and none has a majority: "+state.ShardNames(disputed)+"; bring up any that are down, so that they can decide")
		}
	}
	return problems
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

// judge returns how many more nodes every shard can lose and keep a caught-up majority. An outage
// is the problem that comes before all others.
func judge(state *catalog.State, survey *Survey, unsettled []raft.ShardID) (survives int, outage, problems []string) {
	if state.Version == 0 {
		return 0, []string{"this node has no catalog yet"}, nil
	}
	var leaderless, electing, short, moving []raft.ShardID
	survives = math.MaxInt
	for _, shard := range catalog.InOrder(state.Shards) {
		report := survey.Shards[shard.ID]
		if report == nil && survey.intact(shard) {
			survives, electing = 0, append(electing, shard.ID)
			continue
		} else if report == nil {
			survives, leaderless = 0, append(leaderless, shard.ID)
			continue
		}
		spare, complete := judgeMembers(shard, report, survey)
		survives = min(survives, spare)
		if _, moves := slices.BinarySearch(unsettled, shard.ID); moves {
			moving = append(moving, shard.ID)
		} else if !complete {
			short = append(short, shard.ID)
		}
	}
	if len(leaderless) > 0 {
		outage = []string{"no leader, so no writes or reads: " + state.ShardNames(leaderless) +
			"; start the nodes that are down, or as a last resort run tarn node remove ADDR --accept-data-loss"}
	}
	for _, problem := range []struct {
		shards       []raft.ShardID
		what, remedy string
	}{
		{electing, "between leaders", "their nodes are all up, so this should pass in a moment; if it lasts, check the nodes' disks and network"},
		{short, "replicas missing or behind", "they catch up by themselves once their nodes are up"},
		{moving, "replicas being moved or rebuilt", "wait for that before stopping a node"},
	} {
		if len(problem.shards) > 0 {
			problems = append(problems, fmt.Sprintf("%s: %s; %s", problem.what, state.ShardNames(problem.shards), problem.remedy))
		}
	}
	return survives, outage, problems
}

// judgeMembers returns how many sound voters a shard has beyond a majority, and whether it has
// exactly the replicas that it should, all caught up.
func judgeMembers(shard *catalog.Shard, report *peerpb.ShardReport, survey *Survey) (spare int, complete bool) {
	voters, sound := 0, 0
	complete = len(report.Members) == len(shard.Replicas)
	for _, m := range report.Members {
		member := raft.Member{Replica: raft.ReplicaID(m.Replica), Node: raft.NodeID(m.Node), Voter: m.Voter}
		current := m.CaughtUp && survey.Failure(member.Replica) == nil
		complete = complete && current && slices.Contains(shard.Replicas, member)
		if !m.Voter {
			continue
		}
		voters++
		if current && !slices.Contains(shard.Damaged, member.Replica) {
			sound++
		}
	}
	return max(0, sound-(voters/2+1)), complete
}
