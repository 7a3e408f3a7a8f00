package group

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const sweepEvery = 10 * time.Second

func (c *Coordinator) liveMembers(leader *raft.Leader, k key, r *record) (live int) {
	for _, heard := range c.contacts(leader, k, r.members, 0) {
		if time.Since(heard.last) < session {
			live++
		}
	}
	return live
}

// Report lists the groups, by stream and name.
func (c *Coordinator) Report(leader *raft.Leader) ([]*peerpb.GroupReport, error) {
	var reports []*peerpb.GroupReport
	rows := storeOf(leader).all()
	for _, k := range slices.Sorted(maps.Keys(rows)) {
		r, err := decodeRecord(rows[k])
		if err != nil {
			return nil, err
		}
		report := &peerpb.GroupReport{Stream: uint64(k.stream()), Name: k.name(), Members: uint32(c.liveMembers(leader, k, r))}
		for _, p := range r.partitions {
			report.Offsets = append(report.Offsets, p.offset)
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// DropGroup implements the Admin service.
func (c *Coordinator) DropGroup(ctx context.Context, request *peerpb.DropGroupRequest) (*peerpb.DropGroupResponse, error) {
	if err := c.cluster.Network.Admit(request.Addressee); err != nil {
		return nil, err
	}
	leader, err := c.cluster.Host.Leader(catalog.GroupShard)
	if err == nil {
		_, err = leader.Confirm(ctx)
	}
	if err != nil {
		return nil, c.cluster.Redirect(catalog.GroupShard)
	}
	k := keyOf(catalog.DatasetID(request.Stream), request.Name)
	defer c.lock(k)()
	stored := storeOf(leader).get(k)
	if stored == nil {
		var names []string
		for other := range storeOf(leader).all() {
			if other.stream() == k.stream() {
				names = append(names, other.name())
			}
		}
		slices.Sort(names)
		return nil, pb.Refuse(pb.Code_CODE_NOT_FOUND, "the stream has no group %.300q%s", request.Name, suggest.Hint(request.Name, names))
	}
	if r, err := decodeRecord(stored); err == nil && c.liveMembers(leader, k, r) > 0 {
		return nil, pb.Refuse(pb.Code_CODE_INVALID, "group %q still has members; stop them first", request.Name)
	}
	return &peerpb.DropGroupResponse{}, c.remove(ctx, leader, map[key][]byte{k: nil})
}

func (c *Coordinator) remove(ctx context.Context, leader *raft.Leader, rows map[key][]byte) error {
	c.mu.Lock()
	for k := range rows {
		delete(c.heard, k)
	}
	c.mu.Unlock()
	return c.commit(ctx, leader, rows)
}

// Sweep removes the groups of dropped streams, until ctx ends.
func (c *Coordinator) Sweep(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(sweepEvery):
		}
		leader, err := c.cluster.Host.Leader(catalog.GroupShard)
		if err != nil {
			continue
		}
		state, orphans := c.cluster.Catalog(), map[key][]byte{}
		for k := range storeOf(leader).all() {
			if state.DatasetDropped(k.stream()) {
				orphans[k] = nil
			}
		}
		if len(orphans) > 0 {
			_ = c.remove(ctx, leader, orphans) // if leadership was lost, the next leader sweeps
		}
	}
}
