// Package health asks the shards' leaders how they are, and puts the answers into words.
// It is not public API.
package health

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/outside"
	"github.com/tarnstore/tarn/node/archiver"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/group"
	"github.com/tarnstore/tarn/node/scrub"
	"github.com/tarnstore/tarn/node/stream"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const (
	inspectTimeout = 3 * time.Second
	confirmsMax    = 32
	// A failure of this shard, which does not exist, is one of the node's store of tables.
	tablesShard = 0
)

// Inspector answers for this node, and asks the others.
type Inspector struct {
	Cluster  *cluster.Cluster
	Streams  *stream.Service
	Groups   *group.Coordinator
	Archive  *archiver.Archiver
	Scrubber *scrub.Scrubber
	// JobWarnings names the jobs that need a user.
	JobWarnings func(context.Context, *catalog.State) []string
}

// Survey is what the nodes that could be reached had to say.
type Survey struct {
	Shards   map[raft.ShardID]*peerpb.ShardReport // only those with a leader
	Failures []*peerpb.Failure
	Groups   []*peerpb.GroupReport
	Traffic  map[catalog.DatasetID]*peerpb.Traffic
	Nodes    map[raft.NodeID]*peerpb.NodeReport
	Replicas map[raft.ReplicaID]*peerpb.ReplicaReport // only from SurveyReplicas
	Moments  []*peerpb.Moment                         // only from SurveyDataset: each node's
	began    time.Time
}

// Failure is nil unless a replica's node says that it has stopped.
func (s *Survey) Failure(replica raft.ReplicaID) *peerpb.Failure {
	if i := slices.IndexFunc(s.Failures, func(f *peerpb.Failure) bool { return f.Replica == uint64(replica) }); i >= 0 {
		return s.Failures[i]
	}
	return nil
}

// intact reports that nothing keeps a shard from electing a leader.
func (s *Survey) intact(shard *catalog.Shard) bool {
	return len(shard.Damaged) == 0 && !slices.ContainsFunc(shard.Members(), func(m raft.Member) bool {
		return s.Nodes[m.Node] == nil || s.Failure(m.Replica) != nil
	})
}

// Inspect implements the Admin service.
func (in *Inspector) Inspect(ctx context.Context, request *peerpb.InspectRequest) (*peerpb.InspectResponse, error) {
	if err := in.Cluster.Network.Admit(request.Addressee); err != nil {
		return nil, err
	}
	response := &peerpb.InspectResponse{Traffic: in.Streams.Traffic(), Node: in.reportNode(), Moments: in.Streams.RecentMoments(catalog.DatasetID(request.MomentsOf))}
	for ref, err := range in.Cluster.Host.Failures() {
		response.Failures = append(response.Failures, &peerpb.Failure{
			Shard: uint64(ref.Shard), Replica: uint64(ref.Replica), Node: request.Addressee.Node, Error: strings.ToValidUTF8(err.Error(), "?"),
		})
	}
	if in.Cluster.Tables.Damaged() {
		response.Failures = append(response.Failures, &peerpb.Failure{Shard: tablesShard, Node: request.Addressee.Node})
	}
	if request.WithReplicas {
		state := in.Cluster.LastHeard()
		for _, shard := range in.Cluster.Host.Shards() {
			response.Replicas = append(response.Replicas, in.reportReplica(state, shard))
		}
	}
	slices.Sort(request.Shards)
	var mu sync.Mutex
	var confirms errgroup.Group
	confirms.SetLimit(confirmsMax)
	for _, shard := range in.Cluster.Host.Shards() {
		leader, err := shard.Leader()
		if _, asked := slices.BinarySearch(request.Shards, uint64(shard.ID())); err != nil || !asked && len(request.Shards) > 0 {
			continue
		}
		confirms.Go(func() (err error) {
			report := in.report(ctx, leader, len(request.Shards) > 0)
			mu.Lock()
			defer mu.Unlock()
			if report != nil {
				response.Shards = append(response.Shards, report)
			}
			if report != nil && request.WithGroups && shard.ID() == catalog.GroupShard {
				response.Groups, err = in.Groups.Report(ctx, leader)
			}
			return err
		})
	}
	return response, confirms.Wait()
}

func (in *Inspector) reportNode() *peerpb.NodeReport {
	report := &peerpb.NodeReport{ClockMicros: outside.Now().UnixMicro(), DiskStalled: in.Cluster.Host.DiskStalled(), Disputed: in.Scrubber.Disputed()}
	for _, other := range in.Cluster.Network.Book.All() {
		if !in.Cluster.Alive(other.Node) {
			report.Silent = append(report.Silent, uint64(other.Node))
		}
	}
	return report
}

func (in *Inspector) reportReplica(state *catalog.State, shard *raft.Shard) *peerpb.ReplicaReport {
	tip := shard.Stored()
	var reach catalog.Reach
	if wanted := state.Shards[shard.ID()]; wanted != nil && wanted.Dataset != 0 {
		reach = state.Heads[wanted.Dataset].Latest().Reach(slices.Index(state.Datasets[wanted.Dataset].Shards, shard.ID()))
	}
	report := &peerpb.ReplicaReport{
		Shard: uint64(shard.ID()), Replica: uint64(shard.Replica()), Node: uint64(in.Cluster.Network.Self), Floor: uint64(shard.Floor()),
		Index: uint64(tip.Index), Term: uint64(tip.Term), End: int64(tip.End), TimeMicros: int64(tip.Time),
		Archived: uint64(reach.Index), ExtendsArchive: shard.Extends(log.Tip{Index: reach.Index, End: reach.End, Time: reach.Time}),
	}
	for _, m := range shard.Members() {
		if m.Voter {
			report.Voters = append(report.Voters, uint64(m.Replica))
		}
	}
	return report
}

// report returns nil for a leader that a majority no longer follows.
func (in *Inspector) report(ctx context.Context, leader *raft.Leader, sizes bool) *peerpb.ShardReport {
	tip, err := leader.Confirm(ctx)
	if err != nil {
		return nil
	}
	shard := leader.Shard()
	settings, _ := shard.Settings()
	report := &peerpb.ShardReport{
		Shard: uint64(shard.ID()), Node: uint64(in.Cluster.Network.Self), Term: uint64(leader.Term()),
		Start: int64(shard.Start()), End: int64(tip.End), Revision: catalog.ReadSettings(settings).Revision,
	}
	if sizes && shard.LastChange() > 0 && report.Revision > 0 {
		b, _, err := in.Streams.Bucket(ctx, &pb.ShardRef{Cluster: in.Cluster.Network.Cluster, Shard: report.Shard})
		if err == nil {
			report.Rows, report.Bytes, err = b.Size(ctx)
		}
		if err != nil {
			return nil
		}
	}
	for _, m := range shard.Members() {
		report.Members = append(report.Members, &peerpb.MemberReport{
			Replica: uint64(m.Replica), Node: uint64(m.Node), Voter: m.Voter, CaughtUp: leader.CaughtUp(m),
		})
	}
	return report
}

// Survey asks every live node about some shards, or about all if none is given. It
// brings the groups if it is asked about their shard by name.
func (in *Inspector) Survey(ctx context.Context, shards ...raft.ShardID) *Survey {
	request := &peerpb.InspectRequest{WithGroups: slices.Contains(shards, catalog.GroupShard)}
	for _, shard := range shards {
		request.Shards = append(request.Shards, uint64(shard))
	}
	return in.survey(ctx, request)
}

// SurveyDataset is a Survey of a dataset's shards that has its recent traffic too.
func (in *Inspector) SurveyDataset(ctx context.Context, dataset *catalog.Dataset) *Survey {
	request := &peerpb.InspectRequest{MomentsOf: uint64(dataset.ID)}
	for _, shard := range dataset.Shards {
		request.Shards = append(request.Shards, uint64(shard))
	}
	return in.survey(ctx, request)
}

// SurveyReplicas is a Survey of all shards that has the followers too.
func (in *Inspector) SurveyReplicas(ctx context.Context) *Survey {
	return in.survey(ctx, &peerpb.InspectRequest{WithReplicas: true})
}

func (in *Inspector) survey(ctx context.Context, request *peerpb.InspectRequest) *Survey {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	survey := &Survey{
		Shards: map[raft.ShardID]*peerpb.ShardReport{}, Traffic: map[catalog.DatasetID]*peerpb.Traffic{},
		Nodes: map[raft.NodeID]*peerpb.NodeReport{}, Replicas: map[raft.ReplicaID]*peerpb.ReplicaReport{}, began: outside.Now(),
	}
	nodes := in.Cluster.Network.Book.All()
	responses := make([]*peerpb.InspectResponse, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		calls.Go(func() { responses[i] = in.ask(ctx, node.Node, proto.CloneOf(request)) })
	}
	calls.Wait()
	for i, response := range responses {
		if response != nil {
			survey.add(nodes[i].Node, response)
		}
	}
	return survey
}

// ask returns nil for a node that does not answer, whose shards then show as leaderless.
func (in *Inspector) ask(ctx context.Context, node raft.NodeID, request *peerpb.InspectRequest) *peerpb.InspectResponse {
	channel, addressee, err := in.Cluster.Network.To(node)
	if err != nil || !in.Cluster.Host.Alive(node) {
		return nil
	}
	request.Addressee = addressee
	ctx, cancel := in.Cluster.Host.WhileAlive(ctx, node)
	defer cancel()
	var response *peerpb.InspectResponse
	if node == in.Cluster.Network.Self {
		response, err = in.Inspect(ctx, request)
	} else {
		response, err = peerpb.NewAdminClient(channel).Inspect(ctx, request)
	}
	if err != nil {
		return nil
	}
	return response
}

func (s *Survey) add(node raft.NodeID, response *peerpb.InspectResponse) {
	s.Nodes[node], s.Moments = response.Node, append(s.Moments, response.Moments...)
	for _, report := range response.Replicas {
		s.Replicas[raft.ReplicaID(report.Replica)] = report
	}
	s.Failures = append(s.Failures, response.GetFailures()...)
	for _, report := range response.GetShards() {
		if id := raft.ShardID(report.Shard); report.Term > s.Shards[id].GetTerm() {
			if s.Shards[id] = report; id == catalog.GroupShard {
				s.Groups = response.Groups
			}
		}
	}
	for id, t := range response.GetTraffic() {
		if sum := s.Traffic[catalog.DatasetID(id)]; sum != nil {
			t.Seconds, t.Batches, t.Expired = max(t.Seconds, sum.Seconds), t.Batches+sum.Batches, t.Expired+sum.Expired
			t.RawBytes, t.StoredBytes = t.RawBytes+sum.RawBytes, t.StoredBytes+sum.StoredBytes
			t.SampleRawBytes, t.SamplePackedBytes = t.SampleRawBytes+sum.SampleRawBytes, t.SamplePackedBytes+sum.SamplePackedBytes
		}
		s.Traffic[catalog.DatasetID(id)] = t
	}
}
