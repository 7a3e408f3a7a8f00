package group

import (
	"context"
	"time"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/group/roster"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const sweepEvery = 10 * time.Second

func (c *Coordinator) liveMembers(leader *raft.Leader, k string, r *record) (live int) {
	for _, heard := range c.contacts(leader, k, r.members, 0) {
		if time.Since(heard.last) < session {
			live++
		}
	}
	return live
}

// Report lists the groups, by dataset and name.
func (c *Coordinator) Report(ctx context.Context, leader *raft.Leader) (reports []*peerpb.GroupReport, err error) {
	store, err := bucket.LeadSystem(ctx, leader, table)
	if err != nil {
		return nil, err
	}
	consumers := map[string]int{}
	if err := c.EachRoster(ctx, leader, func(name string, r *roster.Roster) { c.countConsumers(consumers, name, r) }); err != nil {
		return nil, err
	}
	err = eachGroup(ctx, store, func(k string, stored []byte) error {
		r, err := decodeRecord(stored)
		if err != nil {
			return err
		}
		dataset, name := splitKey(k)
		report := &peerpb.GroupReport{Stream: uint64(dataset), Name: name, Members: uint32(c.liveMembers(leader, k, r) + consumers[k])}
		for _, p := range r.partitions {
			report.Offsets = append(report.Offsets, p.offset)
		}
		reports = append(reports, report)
		return nil
	})
	return reports, err
}

// DropGroup implements the Admin service.
func (c *Coordinator) DropGroup(ctx context.Context, request *peerpb.DropGroupRequest) (*peerpb.DropGroupResponse, error) {
	if err := c.cluster.Network.Admit(request.Addressee); err != nil {
		return nil, err
	}
	if request.Stream == 0 {
		return nil, pb.Refuse(pb.Code_CODE_INVALID, "the request names no stream")
	}
	leader, err := c.cluster.Host.Leader(catalog.GroupShard)
	if err != nil {
		return nil, c.cluster.Redirect(catalog.GroupShard)
	}
	k, consumers := keyOf(catalog.DatasetID(request.Stream), request.Name), map[string]int{}
	err = c.WithRoster(ctx, leader, request.Name, func(r *roster.Roster) (bool, error) {
		c.countConsumers(consumers, request.Name, r)
		return true, nil
	})
	if err != nil {
		return nil, err
	}
	defer c.lock(k)()
	store, stored, err := c.Load(ctx, leader, k)
	if err != nil {
		return nil, err
	} else if stored == nil {
		var names []string
		// A failure only loses the hint.
		_ = eachGroup(ctx, store, func(other string, _ []byte) error {
			if dataset, name := splitKey(other); uint64(dataset) == request.Stream {
				names = append(names, name)
			}
			return nil
		})
		return nil, pb.Refuse(pb.Code_CODE_NOT_FOUND, "the stream has no group %.300q%s", request.Name, suggest.Hint(request.Name, names))
	}
	if r, err := decodeRecord(stored); err == nil && c.liveMembers(leader, k, r)+consumers[k] > 0 {
		return nil, pb.Refuse(pb.Code_CODE_INVALID, "group %q still has members; stop them first", request.Name)
	}
	return &peerpb.DropGroupResponse{}, c.remove(ctx, store, map[string][]byte{k: nil})
}

func (c *Coordinator) remove(ctx context.Context, store bucket.System, records map[string][]byte) error {
	c.mu.Lock()
	for k := range records {
		delete(c.heard, k)
	}
	c.mu.Unlock()
	return c.Commit(ctx, store, records)
}

// Sweep removes the groups of dropped datasets, and Kafka's silent members, until ctx ends.
func (c *Coordinator) Sweep(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(sweepEvery):
		}
		if leader, err := c.cluster.Host.Leader(catalog.GroupShard); err == nil {
			_ = c.sweep(ctx, leader) // if leadership was lost, the next leader sweeps
		}
	}
}

func (c *Coordinator) sweep(ctx context.Context, leader *raft.Leader) error {
	store, err := bucket.LeadSystem(ctx, leader, table)
	if err != nil {
		return err
	}
	if err := c.EachRoster(ctx, leader, func(string, *roster.Roster) {}); err != nil {
		return err
	}
	state, orphans := c.cluster.Catalog(), map[string][]byte{}
	err = eachGroup(ctx, store, func(k string, _ []byte) error {
		if dataset, _ := splitKey(k); state.DatasetDropped(dataset) {
			orphans[k] = nil
		}
		return nil
	})
	if err != nil || len(orphans) == 0 {
		return err
	}
	return c.remove(ctx, store, orphans)
}
