package sql

import (
	"slices"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/health"
	"github.com/tarnstore/tarn/node/history"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

func (x *execution) showGroups(s *syntax.ShowGroups) error {
	state, err := x.sync()
	if err != nil {
		return err
	}
	streams := state.Datasets
	if s.Stream != nil {
		only, err := state.Dataset(nameOf(*s.Stream))
		if err != nil {
			return at(s.Stream.Pos, err)
		}
		streams = map[catalog.DatasetID]*catalog.Dataset{only.ID: only}
	}
	// Positions are read before ends, so that no lag is negative.
	positions, missing, err := x.survey([]raft.ShardID{catalog.GroupShard}, anyReport)
	if err != nil {
		return err
	} else if missing > 0 {
		return x.cluster.Redirect(catalog.GroupShard)
	}
	groups := slices.DeleteFunc(positions.Groups, func(g *peerpb.GroupReport) bool { return streams[catalog.DatasetID(g.Stream)] == nil })
	shards := []raft.ShardID{raft.MetadataShard} // never empty, which would mean all
	for i, g := range groups {
		if i == 0 || g.Stream != groups[i-1].Stream {
			shards = append(shards, streams[catalog.DatasetID(g.Stream)].Shards...)
		}
	}
	ends, _, err := x.survey(shards, anyReport)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, g := range groups {
		stream := streams[catalog.DatasetID(g.Stream)]
		rows = append(rows, []any{g.Name, stream.FullName(), lag(state, g, stream, ends), g.Members})
	}
	return x.result([]row.Field{text("name"), text("dataset"), number("lag"), number("members")}, rows)
}

// lag is null while a partition has no leader.
func lag(state *catalog.State, g *peerpb.GroupReport, stream *catalog.Dataset, ends *health.Survey) any {
	var rows int64
	for partition, shard := range stream.Shards {
		report := ends.Shards[shard]
		if report == nil {
			return nil
		}
		next := int64(history.Start(state, &stream.Definition, partition))
		if partition < len(g.Offsets) {
			next = max(next, g.Offsets[partition])
		}
		rows += max(0, report.End-next)
	}
	return rows
}

func (x *execution) dropGroup(s *syntax.DropGroup) error {
	stream, err := x.dataset(s.Stream, anyKind)
	if err != nil {
		return unlessAbsent(s.IfExists, err)
	}
	leader := x.cluster.Host.LeaderOf(catalog.GroupShard)
	channel, addressee, err := x.cluster.Network.To(leader)
	if err != nil {
		return x.cluster.Redirect(catalog.GroupShard)
	}
	request := &peerpb.DropGroupRequest{Addressee: addressee, Stream: uint64(stream.ID), Name: s.Group.Name}
	ctx, cancel := x.cluster.Host.WhileAlive(x.ctx, leader)
	defer cancel()
	if leader == x.cluster.Network.Self {
		_, err = x.inspector.Groups.DropGroup(ctx, request)
	} else {
		_, err = peerpb.NewAdminClient(channel).DropGroup(ctx, request)
	}
	if err == nil {
		x.audit()
	} else if pb.ErrorOf(err) == nil {
		err = pb.Errorf(pb.Code_CODE_UNAVAILABLE, "%v", err)
	}
	return at(s.Group.Pos, unlessAbsent(s.IfExists, err))
}
