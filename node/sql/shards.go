package sql

import (
	"slices"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/health"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

func anyReport(*peerpb.ShardReport) bool { return true }

// survey asks until every shard has a leader with a good report, or their number has
// stopped rising. It returns how many have not.
func (x *execution) survey(shards []raft.ShardID, good func(*peerpb.ShardReport) bool) (*health.Survey, int, error) {
	fewest, improved := len(shards), time.Now()
	for {
		started := time.Now()
		survey, missing := x.inspector.Survey(x.ctx, shards...), 0
		for _, shard := range shards {
			if report := survey.Shards[shard]; report == nil || !good(report) {
				missing++
			}
		}
		if missing == 0 || missing >= fewest && time.Since(improved) > leaderPatience {
			return survey, missing, nil
		}
		if missing < fewest {
			fewest, improved = missing, time.Now()
			if err := x.flush(); err != nil {
				return nil, 0, err
			}
		}
		select {
		case <-x.ctx.Done():
			return nil, 0, pb.Errorf(pb.Code_CODE_UNAVAILABLE, "%v", x.ctx.Err())
		case <-time.After(surveyRetry + 2*time.Since(started)): // asking must not crowd out the work
		}
	}
}

// showPartitions gives nulls for what only a leader knows, where there is none.
func (x *execution) showPartitions(s *syntax.ShowPartitions) error {
	stream, err := x.stream(s.Name)
	if err != nil {
		return err
	}
	survey, _, err := x.survey(stream.Shards, anyReport)
	if err != nil {
		return err
	}
	book := &x.cluster.Network.Book
	var rows [][]any
	for partition, shard := range stream.Shards {
		report, voters := survey.Shards[shard], []string{}
		if report == nil {
			if planned := x.cluster.Catalog().Shards[shard]; planned != nil {
				for _, m := range slices.DeleteFunc(slices.Clone(planned.Replicas), func(m raft.Member) bool { return !m.Voter }) {
					voters = append(voters, book.Lookup(m.Node))
				}
			}
			rows = append(rows, []any{partition, nil, voters, nil, nil, nil})
			continue
		}
		for _, m := range report.Members {
			if m.Voter {
				voters = append(voters, book.Lookup(raft.NodeID(m.Node)))
			}
		}
		// Nothing is archived, so the first row that is not is the first of all.
		rows = append(rows, []any{partition, book.Lookup(raft.NodeID(report.Node)), voters, report.Start, report.Start, report.End})
	}
	replicas := row.Field{Name: "replicas", Type: row.Type{Kind: row.KindArray, Elem: &row.Type{Kind: row.KindString}}}
	return x.result([]row.Field{number("partition"), text("leader"), replicas, number("hot_offset"), number("archived_offset"), number("end_offset")}, rows)
}

func (x *execution) showGroups(s *syntax.ShowGroups) error {
	state, err := x.cluster.Sync(x.ctx)
	if err != nil {
		return err
	}
	streams := state.Streams
	if s.Stream != nil {
		only, err := state.Stream(nameOf(*s.Stream))
		if err != nil {
			return at(s.Stream.Pos, err)
		}
		streams = map[catalog.StreamID]*catalog.Stream{only.ID: only}
	}
	// Positions are read before ends, so that no lag is negative.
	positions, missing, err := x.survey([]raft.ShardID{catalog.GroupShard}, anyReport)
	if err != nil {
		return err
	} else if missing > 0 {
		return x.cluster.Redirect(catalog.GroupShard)
	}
	groups := slices.DeleteFunc(positions.Groups, func(g *peerpb.GroupReport) bool { return streams[catalog.StreamID(g.Stream)] == nil })
	shards := []raft.ShardID{raft.MetadataShard} // never empty, which would mean all
	for i, g := range groups {
		if i == 0 || g.Stream != groups[i-1].Stream {
			shards = append(shards, streams[catalog.StreamID(g.Stream)].Shards...)
		}
	}
	ends, _, err := x.survey(shards, anyReport)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, g := range groups {
		stream := streams[catalog.StreamID(g.Stream)]
		rows = append(rows, []any{g.Name, stream.FullName(), lag(g, stream, ends), g.Members})
	}
	return x.result([]row.Field{text("name"), text("dataset"), number("lag"), number("members")}, rows)
}

// lag is null while a partition has no leader.
func lag(g *peerpb.GroupReport, stream *catalog.Stream, ends *health.Survey) any {
	var rows int64
	for partition, shard := range stream.Shards {
		report := ends.Shards[shard]
		if report == nil {
			return nil
		}
		if rows += report.End; partition < len(g.Offsets) {
			rows -= min(g.Offsets[partition], report.End)
		}
	}
	return rows
}
