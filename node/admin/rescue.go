package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/health"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const (
	// rescuePatience covers other nodes that take up new replicas of a forced catalog.
	rescuePatience = 15 * time.Second
	// leadersPatience is short, since the answer that waits for it has the only list of the losses.
	leadersPatience = 5 * time.Second
	rescuePoll      = 100 * time.Millisecond
)

// rescue is how a shard that has lost its majority can go on.
type rescue struct {
	shard raft.ShardID
	// survivor has the most of the log. It is nil if none has as much as the archive.
	survivor *peerpb.ReplicaReport
	// stopped describes replicas on live nodes that an error keeps closed. Mending one may save more.
	stopped []string
}

func unsettled(format string, args ...any) error {
	return pb.Refuse(pb.Code_CODE_UNAVAILABLE, format, args...)
}

// patiently repeats a step for as long as it finds the cluster in motion.
func patiently(ctx context.Context, step func() error) error {
	for started := time.Now(); ; {
		err := step()
		if pb.ErrorOf(err).GetCode() != pb.Code_CODE_UNAVAILABLE || time.Since(started) > rescuePatience {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(rescuePoll):
		}
	}
}

// planRescues covers the catalog, which comes first, and the shards with a replica on the node.
func (c *change) planRescues(ctx context.Context, state *catalog.State) (rescues []rescue, err error) {
	err = patiently(ctx, func() error {
		survey := c.inspector.SurveyReplicas(ctx)
		for _, node := range state.Nodes {
			if c.cluster.Alive(node.ID) && survey.Nodes[node.ID] == nil {
				return unsettled("%s does not say what it holds", c.cluster.AddressOf(node))
			}
		}
		rescues = nil
		for _, shard := range catalog.InOrder(state.Shards) {
			onNode := slices.ContainsFunc(shard.Members(), func(m raft.Member) bool { return m.Node == c.node.ID })
			if !onNode && shard.ID != raft.MetadataShard || survey.Shards[shard.ID] != nil {
				continue
			}
			// Until the catalog is forced, the nodes' copies of it may differ for good.
			r, err := c.planRescue(state, shard, survey, len(rescues) > 0 && rescues[0].shard == raft.MetadataShard)
			if err != nil {
				return err
			} else if r != nil {
				rescues = append(rescues, *r)
			}
		}
		return nil
	})
	return rescues, err
}

// planRescue gives nil for a shard that can still elect a leader.
func (c *change) planRescue(state *catalog.State, shard *catalog.Shard, survey *health.Survey, roughly bool) (*rescue, error) {
	var archived catalog.Reach
	if dataset := state.Datasets[shard.Dataset]; dataset != nil {
		archived = state.Heads[dataset.ID].Latest().Reach(slices.Index(dataset.Shards, shard.ID))
	}
	var running []*peerpb.ReplicaReport
	r := &rescue{shard: shard.ID}
	for _, m := range shard.Members() {
		report := survey.Replicas[m.Replica]
		failure := survey.Failure(m.Replica)
		// A damaged replica is no longer reported once its successor runs.
		expected := !roughly && c.cluster.Alive(m.Node) && shard.ID != raft.MetadataShard && !slices.Contains(shard.Damaged, m.Replica)
		switch {
		case failure != nil:
			r.stopped = append(r.stopped, fmt.Sprintf("%s at %s has stopped: %s", state.ShardName(shard.ID), c.cluster.Network.Book.Lookup(m.Node), failure.Error))
		case expected && (report == nil || report.Archived != uint64(archived.Index)):
			return nil, unsettled("the replica of %s on node %d is starting", state.ShardName(shard.ID), m.Node)
		}
		if report != nil && report.Index > 0 {
			running = append(running, report)
		}
	}
	if len(running) == 0 {
		return r, nil
	}
	best := slices.MaxFunc(running, func(a, b *peerpb.ReplicaReport) int {
		return cmp.Or(cmp.Compare(a.Term, b.Term), cmp.Compare(a.Index, b.Index))
	})
	present := slices.DeleteFunc(slices.Clone(best.Voters), func(id uint64) bool { return survey.Replicas[raft.ReplicaID(id)] == nil })
	switch {
	case len(present) > len(best.Voters)/2 || best.Replica < uint64(shard.Floor) && best.Floor < uint64(shard.Floor):
		return nil, nil
	case best.ExtendsArchive:
		r.survivor = best
	}
	return r, nil
}

// mendable names a stopped replica, whose writes are lost only if it is given up.
func mendable(rescues []rescue) string {
	var stopped []string
	for _, r := range rescues {
		stopped = append(stopped, r.stopped...)
	}
	if len(stopped) == 0 {
		return ""
	}
	return fmt.Sprintf("stopped replicas on nodes that are up (%d) may hold writes too, and reopen by themselves once a full or failing disk is mended; %s", len(stopped), stopped[0])
}

func (c *change) refuseLoss(state *catalog.State, rescues []rescue) error {
	var shards []raft.ShardID
	for _, r := range rescues {
		shards = append(shards, r.shard)
	}
	text := fmt.Sprintf("there is no quorum for %s, so acknowledged writes may be only on nodes that are down; start those again, "+
		"or if they are gone for good run: tarn node remove %s --accept-data-loss (with --dry-run, it lists what may be lost)", state.ShardNames(shards), c.response.Address)
	if note := mendable(rescues); note != "" {
		text += "; " + note
	}
	return refuse("%s", text)
}

// forceCatalog returns the catalog that goes on without the lost majority, and after an error this node's copy.
func (c *change) forceCatalog(ctx context.Context, r rescue) (*catalog.State, error) {
	floor := c.cluster.LastHeard().Shards[raft.MetadataShard].Floor
	err := patiently(ctx, func() error {
		channel, addressee, err := c.cluster.Network.To(raft.NodeID(r.survivor.Node))
		if err == nil {
			_, err = peerpb.NewClusterClient(channel).ForceCatalog(ctx, &peerpb.ForceCatalogRequest{Addressee: addressee})
		}
		if err != nil {
			return unsettled("the catalog cannot be forced yet: %v", err)
		}
		now, err := c.cluster.Sync(ctx)
		if err == nil && now.Shards[raft.MetadataShard].Floor <= floor {
			return unsettled("the catalog has a leader again")
		}
		return err
	})
	return c.cluster.LastHeard(), err
}

// rescue edits a draft, unless a shard has changed since the plan was made.
func (c *change) rescue(draft, planned *catalog.State, rescues []rescue) error {
	placer := placement.New(draft, c.cluster)
	for _, r := range rescues {
		shard := draft.Shards[r.shard]
		if shard == nil || r.shard == raft.MetadataShard {
			continue
		} else if !c.DryRun && !slices.Equal(shard.Members(), planned.Shards[r.shard].Members()) {
			return unsettled("%s has changed meanwhile", draft.ShardName(r.shard))
		}
		end := log.Offset(r.survivor.GetEnd())
		if r.survivor != nil {
			placer.Force(r.shard, raft.Member{Replica: raft.ReplicaID(r.survivor.Replica), Node: raft.NodeID(r.survivor.Node)}, raft.ReplicaID(draft.NewID()))
		} else {
			placer.Restart(r.shard)
			end = draft.Shards[r.shard].Base.End
		}
		if untruncate(draft, shard, end); shard.Job != 0 {
			draft.RewindJob(shard.Job, "--accept-data-loss may have lost its latest checkpoints")
		}
	}
	return nil
}

// awaitLeaders keeps the next status from advising the rescue that has just been made.
func (c *change) awaitLeaders(ctx context.Context, rescues []rescue) {
	ctx, cancel := context.WithTimeout(ctx, leadersPatience)
	defer cancel()
	err := patiently(ctx, func() error {
		if slices.ContainsFunc(rescues, func(r rescue) bool { return !c.cluster.Led(r.shard) }) {
			return unsettled("some shards have no leader yet")
		}
		return nil
	})
	if err != nil {
		c.notice("some shards have no leader yet; tarn status shows when they do")
	}
}

// untruncate keeps a TRUNCATE from hiding new rows, where offsets are given out again.
func untruncate(draft *catalog.State, shard *catalog.Shard, end log.Offset) {
	if draft.Datasets[shard.Dataset] == nil {
		return
	}
	d := *draft.Datasets[shard.Dataset]
	if position := slices.Index(d.Shards, shard.ID); position < len(d.Truncated) && d.Truncated[position] > end {
		d.Revision, d.Truncated = d.Revision+1, slices.Clone(d.Truncated)
		d.Truncated[position], draft.Datasets[d.ID] = end, &d
	}
}

func (c *change) describe(state *catalog.State, r rescue) string {
	name, dataset := state.ShardName(r.shard), state.Datasets[cmp.Or(state.Shards[r.shard], new(catalog.Shard)).Dataset]
	when := func(micros int64) string { return time.UnixMicro(micros).UTC().Format("2006-01-02T15:04:05.000Z") }
	if s := r.survivor; s != nil {
		from := fmt.Sprintf("%s: goes on from its replica at %s", name, c.cluster.Network.Book.Lookup(raft.NodeID(s.Node)))
		if dataset == nil {
			return fmt.Sprintf("%s; changes after %s may be gone", from, when(s.TimeMicros))
		}
		return fmt.Sprintf("%s; writes after %s, from offset %d on, may be gone", from, when(s.TimeMicros), s.End)
	}
	var reach catalog.Reach
	if dataset != nil {
		reach = state.Heads[dataset.ID].Latest().Reach(slices.Index(dataset.Shards, r.shard))
	}
	if reach.Time == 0 {
		return name + ": has no replica left and nothing in the archive, so it starts again empty; all that it held is gone"
	}
	return fmt.Sprintf("%s: goes on from the archive; writes after %s, from offset %d on, are gone", name, when(int64(reach.Time)), reach.End)
}
