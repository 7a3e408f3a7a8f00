// Package admin drains and removes nodes. It records the wish in the catalog, whose leader then
// moves the replicas. It is not public API.
//
// Invariants:
//  1. Without accept_data_loss, no step gives up a replica before its group has let it go.
//  2. With it, only shards that have lost their majority are touched, and each is reported.
//  3. A dry run changes nothing, and is refused as the real one would be.
package admin

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tarnstore/tarn/node/audit"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/health"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Admin implements ChangeNode of the Tarn service.
type Admin struct {
	cluster   *cluster.Cluster
	inspector *health.Inspector
	log       *audit.Log
	changing  sync.Mutex
}

// New needs a cluster that has been entered.
func New(inspector *health.Inspector, log *audit.Log) *Admin {
	return &Admin{cluster: inspector.Cluster, inspector: inspector, log: log}
}

// change is one call.
type change struct {
	*Admin
	*pb.ChangeNodeRequest
	node     *catalog.Node
	response *pb.ChangeNodeResponse
}

func refuse(format string, args ...any) error {
	return pb.Refuse(pb.Code_CODE_INVALID, format, args...)
}

func (c *change) notice(format string, args ...any) {
	c.response.Notices = append(c.response.Notices, fmt.Sprintf(format, args...))
}

// ChangeNode implements the Tarn service.
func (a *Admin) ChangeNode(ctx context.Context, request *pb.ChangeNodeRequest) (*pb.ChangeNodeResponse, error) {
	a.changing.Lock()
	defer a.changing.Unlock()
	state, err := a.cluster.Sync(ctx)
	if err != nil {
		if state = a.cluster.LastHeard(); state.Version == 0 || request.Action == pb.NodeAction_NODE_ACTION_WATCH {
			return nil, err
		}
	}
	if id, isID := parseID(request.Node); isID && state.NodeRemoved(id) && request.Action >= pb.NodeAction_NODE_ACTION_REMOVE {
		return &pb.ChangeNodeResponse{Id: uint64(id), State: "removed", Done: true}, nil
	}
	c := &change{Admin: a, ChangeNodeRequest: request}
	if c.node, err = a.find(state, request.Node); err != nil {
		return nil, err
	}
	c.response = &pb.ChangeNodeResponse{Id: uint64(c.node.ID), Address: a.cluster.AddressOf(c.node)}
	switch request.Action {
	case pb.NodeAction_NODE_ACTION_WATCH:
	case pb.NodeAction_NODE_ACTION_UNDRAIN:
		state, err = c.edit(ctx, func(draft *catalog.State) error { return c.setFate(draft, catalog.Staying) })
	case pb.NodeAction_NODE_ACTION_DRAIN:
		state, err = c.vacate(ctx, state, catalog.Draining)
	case pb.NodeAction_NODE_ACTION_REMOVE:
		state, err = c.vacate(ctx, state, catalog.Removing)
	default:
		err = refuse("action %d is unknown to this version of Tarn", request.Action)
	}
	if err != nil {
		return nil, err
	}
	c.report(state)
	c.audit(ctx)
	return c.response, nil
}

func (c *change) audit(ctx context.Context) {
	if c.DryRun || c.Action == pb.NodeAction_NODE_ACTION_WATCH {
		return
	}
	command := fmt.Sprintf("tarn node %s %s", strings.ToLower(strings.TrimPrefix(c.Action.String(), "NODE_ACTION_")), c.response.Address)
	if c.AcceptDataLoss {
		command += " --accept-data-loss"
	}
	if err := c.log.Add(ctx, command); err != nil {
		c.notice("the change is made, but the audit table lacks it: %v", err)
	}
}

func parseID(text string) (raft.NodeID, bool) {
	id, err := strconv.ParseUint(text, 10, 64)
	return raft.NodeID(id), err == nil && id > 0
}

// find takes, of nodes that have had one address, the one that is down.
func (a *Admin) find(state *catalog.State, name string) (*catalog.Node, error) {
	id, _ := parseID(name)
	nodes := slices.DeleteFunc(catalog.InOrder(state.Nodes), func(node *catalog.Node) bool {
		return node.ID != id && a.cluster.AddressOf(node) != name
	})
	if len(nodes) == 0 {
		// The nearest name is not offered: it is another node, and this one may be removed already.
		return nil, pb.Refuse(pb.Code_CODE_NOT_FOUND, "the cluster has no node %.200q, or has removed it already; tarn node list gives their addresses and IDs", name)
	}
	return nodes[max(0, slices.IndexFunc(nodes, func(node *catalog.Node) bool { return !a.cluster.Alive(node.ID) }))], nil
}

// edit only makes a draft, in a dry run.
func (c *change) edit(ctx context.Context, edit func(draft *catalog.State) error) (*catalog.State, error) {
	if !c.DryRun {
		return c.cluster.Update(ctx, edit)
	}
	draft := c.cluster.LastHeard().Draft()
	return draft, edit(draft)
}

func (c *change) setFate(draft *catalog.State, fate catalog.Fate) error {
	if node := draft.Nodes[c.node.ID]; node != nil && node.Fate == catalog.Removing && fate != catalog.Removing {
		return refuse("%s is being removed, which cannot be undone; once it is, it can join again with an empty --data", c.response.Address)
	}
	draft.EditNode(c.node.ID, func(node *catalog.Node) { node.Fate = fate })
	return nil
}

func (c *change) vacate(ctx context.Context, state *catalog.State, fate catalog.Fate) (*catalog.State, error) {
	if err := c.checkSafe(state, fate); err != nil {
		return nil, err
	}
	rescues, err := c.planRescues(ctx, state)
	if err != nil {
		return nil, err
	} else if err := c.checkRescues(state, rescues); err != nil {
		return nil, err
	}
	if len(rescues) == 0 || rescues[0].shard != raft.MetadataShard || c.DryRun {
		return c.record(ctx, state, fate, rescues)
	}
	loss := c.describe(state, rescues[0])
	c.response.Losses = append(c.response.Losses, loss)
	if state, err = c.forceCatalog(ctx, rescues[0]); err == nil {
		rescues, err = c.planRescues(ctx, state)
	}
	if err == nil {
		state, err = c.record(ctx, state, fate, rescues)
	}
	if err != nil {
		// Forcing cannot be undone, and a retry would find a catalog with a leader and nothing to report.
		c.cluster.Logger.Warn("data may be lost", "loss", loss)
		return nil, refuse("%v; run the command again, but note this loss, which may have happened already: %s", err, loss)
	}
	return state, nil
}

func (c *change) checkRescues(state *catalog.State, rescues []rescue) error {
	switch {
	case len(rescues) == 0:
		return nil
	case !c.AcceptDataLoss:
		return c.refuseLoss(state, rescues)
	case len(c.othersUp(state)) == 0:
		return refuse("no other node is up to go on without %s; name a node that is down instead", c.response.Address)
	case rescues[0].shard == raft.MetadataShard && rescues[0].survivor == nil:
		return refuse("no node that is up has a sound copy of the catalog; rebuild the cluster with tarn serve --recover")
	}
	return nil
}

func (c *change) othersUp(state *catalog.State) []*catalog.Node {
	return slices.DeleteFunc(catalog.InOrder(state.Nodes), func(node *catalog.Node) bool { return node.ID == c.node.ID || !c.cluster.Alive(node.ID) })
}

// record puts the node's fate and the rescues of data shards in the catalog, and lists the losses.
func (c *change) record(ctx context.Context, state *catalog.State, fate catalog.Fate, rescues []rescue) (*catalog.State, error) {
	for _, r := range rescues {
		c.response.Losses = append(c.response.Losses, c.describe(state, r))
	}
	if fate == catalog.Removing && state.Site.Inside == c.node.ID && c.AcceptDataLoss {
		c.response.Losses = append(c.response.Losses, fmt.Sprintf("the archive: lies in the node's directory, at %s, so versions and cold rows go with that; "+
			"move what is left with ALTER CLUSTER SET ('archive' = …, 'accept-data-loss' = 'true')", state.Site.Location))
	}
	var kept []*catalog.Node
	next, err := c.edit(ctx, func(draft *catalog.State) error {
		// Another node may have been drained meanwhile.
		if err := c.checkSafe(draft, fate); err != nil {
			return err
		} else if err := c.setFate(draft, fate); err != nil {
			return err
		}
		kept = c.keepLastNodes(draft)
		return c.rescue(draft, state, rescues)
	})
	if err != nil {
		return nil, err
	}
	for _, node := range kept {
		c.notice("%s stays, though it was being removed, since no other node is up", c.cluster.AddressOf(node))
	}
	if note := mendable(rescues); note != "" && c.DryRun {
		c.notice("%s", note)
	}
	if !c.DryRun {
		for _, loss := range c.response.Losses {
			c.cluster.Logger.Warn("data may be lost", "loss", loss)
		}
		c.awaitLeaders(ctx, rescues)
	}
	return next, nil
}

// keepLastNodes takes back the removal of the nodes that are up, if none would be left to hold shards.
func (c *change) keepLastNodes(draft *catalog.State) []*catalog.Node {
	if slices.ContainsFunc(catalog.InOrder(draft.Nodes), func(node *catalog.Node) bool { return c.cluster.Alive(node.ID) && node.Fate != catalog.Removing }) {
		return nil
	}
	up := c.othersUp(draft)
	for _, node := range up {
		draft.EditNode(node.ID, func(node *catalog.Node) { node.Fate = catalog.Staying })
	}
	return up
}

func (c *change) checkSafe(state *catalog.State, fate catalog.Fate) error {
	alive, address := c.cluster.Alive(c.node.ID), c.response.Address
	if node := state.Nodes[c.node.ID]; node == nil || node.Fate >= fate {
		return nil
	}
	if fate == catalog.Removing && state.Site.Inside == c.node.ID && (alive || !c.AcceptDataLoss) {
		return refuse("the archive lies in the data directory of %s; move it first, with ALTER CLUSTER SET ('archive' = …)", address)
	}
	if !alive {
		return nil
	}
	var down []string
	stays := false
	for _, node := range catalog.InOrder(state.Nodes) {
		if !c.cluster.Alive(node.ID) {
			down = append(down, c.cluster.AddressOf(node))
		} else if node.ID != c.node.ID && node.Fate == catalog.Staying {
			stays = true
		}
	}
	switch shards := placement.New(state.Draft(), c.cluster).Endangered(c.node.ID); {
	case len(shards) > 0 && len(down) > 0:
		return refuse("without %s, too few nodes would be up for the quorum of %s; first start or remove the nodes that are down: %v", address, state.ShardNames(shards), down)
	case len(shards) > 0 || !stays:
		return refuse("without %s, too few nodes would be left for a quorum; first add one, or let any other drain or removal end", address)
	}
	return nil
}

func (c *change) report(state *catalog.State) {
	r, node := c.response, state.Nodes[c.node.ID]
	if node == nil {
		r.State, r.Done = "removed", true
		return
	}
	if r.State = c.cluster.Condition(node); node.Fate == catalog.Staying {
		r.Done = true
		return
	}
	moving, staying := placement.New(state.Draft(), c.cluster).Left(node.ID)
	for _, shard := range state.Shards {
		hasHeir := slices.ContainsFunc(shard.Replicas, func(m raft.Member) bool { return state.Nodes[m.Node].Fate == catalog.Staying })
		if hasHeir && c.cluster.Host.LeaderOf(shard.ID) == node.ID {
			r.Leads++
		}
	}
	r.Replicas, r.Done = uint32(moving), node.Fate == catalog.Draining && moving == 0 && r.Leads == 0
	left := len(slices.DeleteFunc(catalog.InOrder(state.Nodes), func(n *catalog.Node) bool { return n.Fate == catalog.Removing }))
	switch {
	case node.Fate == catalog.Draining && staying > 0:
		c.notice("it keeps %d of its replicas, since no other node is free to take them; they move once one is", staying)
	case node.Fate == catalog.Removing && left < 3:
		c.notice("fewer than three nodes will be left, so the data survives no further loss until more join")
	}
}
