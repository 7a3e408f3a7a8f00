// Package placement decides which nodes hold and lead each shard. It only edits a draft of the
// catalog; nodes and shard leaders carry the result out. It is not public API.
//
// Invariants:
//  1. A shard gets as many replicas as it asks for and there are nodes. An odd number of them
//     vote, so a second node holds a copy without a vote until a third joins.
//  2. A replica that is replaced stays, as leaving, until its group has let it go.
//  3. A shard loses a replica without a successor only at an admin's word.
//  4. Every move lessens an imbalance, so moves come to an end.
package placement

import (
	"cmp"
	"slices"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

// systemVotersMax lets five nodes survive two losses, without slowing larger clusters.
const systemVotersMax = 5

// View is the cluster as one node sees it now.
type View interface {
	Alive(raft.NodeID) bool
	// Lost means down for longer than the grace period.
	Lost(raft.NodeID) bool
	Led(raft.ShardID) bool
}

// AllWell is the View of a cluster without faults.
type AllWell struct{}

func (AllWell) Alive(raft.NodeID) bool { return true }
func (AllWell) Lost(raft.NodeID) bool  { return false }
func (AllWell) Led(raft.ShardID) bool  { return true }

// standing is how welcome a node is, from the most to the least.
type standing uint8

const (
	good standing = iota
	draining
	down
	lost
	removing
)

// share is a dataset's part of a node.
type share struct {
	dataset catalog.DatasetID
	node    raft.NodeID
}

// load counts datasets' shards. The system's are on most nodes anyway. Jobs are counted apart, since
// each takes its leader's cores, however many partitions that has.
type load struct {
	nodes, jobs map[raft.NodeID]int
	shares      map[share]int
}

func newLoad() load { return load{map[raft.NodeID]int{}, map[raft.NodeID]int{}, map[share]int{}} }

func (l load) add(shard *catalog.Shard, node raft.NodeID, n int) {
	if shard.Dataset != 0 {
		l.nodes[node] += n
		l.shares[share{shard.Dataset, node}] += n
	} else if shard.Job != 0 {
		l.jobs[node] += n
	}
}

// gap is how much more one node has than another, in all and of a shard's dataset.
func (l load) gap(shard *catalog.Shard, a, b raft.NodeID) (all, dataset int) {
	if shard.Job != 0 {
		return l.jobs[a] - l.jobs[b], l.jobs[a] - l.jobs[b]
	}
	return l.nodes[a] - l.nodes[b], l.shares[share{shard.Dataset, a}] - l.shares[share{shard.Dataset, b}]
}

func (l load) compare(shard *catalog.Shard, a, b raft.NodeID) int { return cmp.Or(l.gap(shard, a, b)) }

// Placer edits one draft.
type Placer struct {
	draft           *catalog.State
	view            View
	nodes           []*catalog.Node
	standing        map[raft.NodeID]standing
	replicas, leads load
}

// New takes the nodes' standing from a view.
func New(draft *catalog.State, view View) *Placer {
	p := &Placer{draft: draft, view: view, standing: map[raft.NodeID]standing{}, replicas: newLoad(), leads: newLoad()}
	p.nodes = catalog.InOrder(draft.Nodes)
	for _, node := range p.nodes {
		switch alive := view.Alive(node.ID); {
		case node.Fate == catalog.Removing:
			p.standing[node.ID] = removing
		case !alive && (node.Fate == catalog.Draining || view.Lost(node.ID)):
			p.standing[node.ID] = lost
		case !alive:
			p.standing[node.ID] = down
		case node.Fate == catalog.Draining:
			p.standing[node.ID] = draining
		}
	}
	for _, shard := range draft.Shards {
		p.count(shard, 1)
	}
	return p
}

func (p *Placer) count(shard *catalog.Shard, n int) {
	for _, m := range shard.Replicas {
		p.replicas.add(shard, m.Node, n)
	}
	p.leads.add(shard, shard.Lead, n)
}

// edit changes a copy of a shard, which does not count towards the loads meanwhile. It then gives
// out the votes and the lead, and stores it if anything is new.
func (p *Placer) edit(old *catalog.Shard, change func(*catalog.Shard)) {
	shard := *old
	shard.Replicas, shard.Leaving = slices.Clone(old.Replicas), slices.Clone(old.Leaving)
	p.count(old, -1)
	change(&shard)
	p.giveVotes(&shard)
	if p.giveLead(&shard); shard.Founders == nil {
		// The first founder leads at first.
		shard.Founders = slices.Clone(shard.Replicas)
		first := max(0, slices.IndexFunc(shard.Founders, func(m raft.Member) bool { return m.Node == shard.Lead }))
		shard.Founders[0], shard.Founders[first] = shard.Founders[first], shard.Founders[0]
	}
	p.count(&shard, 1)
	if shard.Lead != old.Lead || !slices.Equal(shard.Replicas, old.Replicas) || !slices.Equal(shard.Leaving, old.Leaving) {
		p.draft.Shards[shard.ID] = &shard
	}
}

// Found makes the catalog of a new cluster.
func Found(draft *catalog.State, first catalog.Node) {
	draft.Nodes[first.ID], draft.LastNode = &first, first.ID
	draft.Databases[catalog.DefaultDatabase] = &catalog.Database{Name: catalog.DefaultDatabase}
	for _, id := range []raft.ShardID{raft.MetadataShard, catalog.GroupShard} {
		// The first IDs go to these shards, and the same numbers to their replicas.
		only := []raft.Member{{Replica: raft.ReplicaID(draft.NewID()), Node: first.ID, Voter: true}}
		draft.Shards[id] = &catalog.Shard{ID: id, Replicas: only, Founders: only}
	}
}

// AddNode gives a node its ID, and the replicas that shards were short of. It counts as alive.
func (p *Placer) AddNode(node catalog.Node) {
	p.draft.LastNode++
	node.ID = p.draft.LastNode
	p.draft.Nodes[node.ID], p.nodes = &node, append(p.nodes, &node)
	for _, shard := range catalog.InOrder(p.draft.Shards) {
		p.edit(shard, p.fit)
	}
}

// PutDataset stores a new or altered dataset, with the shards that its options ask for.
func (p *Placer) PutDataset(dataset catalog.Dataset) {
	dataset.Shards = slices.Clone(dataset.Shards)
	p.draft.Datasets[dataset.ID] = &dataset
	for _, id := range dataset.Shards {
		p.edit(p.draft.Shards[id], p.fit)
	}
	for len(dataset.Shards) < dataset.Options.Partitions {
		id := raft.ShardID(p.draft.NewID())
		dataset.Shards = append(dataset.Shards, id)
		p.edit(&catalog.Shard{ID: id, Dataset: dataset.ID}, p.fit)
	}
}

// AddJob stores a job with a new shard.
func (p *Placer) AddJob(job catalog.Job) {
	job.Shard = raft.ShardID(p.draft.NewID())
	p.draft.Jobs[job.ID] = &job
	p.edit(&catalog.Shard{ID: job.Shard, Job: job.ID}, p.fit)
}

// PutSeeded stores a new dataset whose shards start from an archived version.
func (p *Placer) PutSeeded(d catalog.Definition, from *catalog.Version) {
	d.Seeded = len(from.Shards)
	p.PutDataset(catalog.Dataset{Definition: d})
	for position, reach := range from.Shards {
		p.draft.Shards[p.draft.Datasets[d.ID].Shards[position]].Base = log.Tip{End: reach.End, Time: reach.Time}
	}
}

// Rebuild puts a new replica on the same node in place of a damaged one. It must have
// a new ID, as it knows nothing of the votes and entries of the old.
func (p *Placer) Rebuild(ref raft.Ref) {
	old := p.draft.Shards[ref.Shard]
	if old == nil {
		return
	}
	if i := slices.IndexFunc(old.Replicas, func(m raft.Member) bool { return m.Replica == ref.Replica }); i >= 0 {
		p.edit(old, func(shard *catalog.Shard) {
			shard.Leaving, shard.Damaged = append(shard.Leaving, shard.Replicas[i]), append(slices.Clip(shard.Damaged), ref.Replica)
			shard.Replicas[i].Replica = raft.ReplicaID(p.draft.NewID())
		})
	}
}

// Release retires a shard's leaving replicas, which its group no longer has, and frees their
// nodes for any replicas that it is short of.
func (p *Placer) Release(id raft.ShardID) {
	p.edit(p.draft.Shards[id], func(shard *catalog.Shard) {
		p.draft.Retire(id, shard.Leaving)
		for _, replica := range shard.Damaged {
			p.draft.Retired[replica].Damaged = true
		}
		shard.Leaving, shard.Damaged = nil, nil
		p.fit(shard)
	})
}

func (p *Placer) wanted(shard *catalog.Shard) (replicas, votersMax int) {
	switch {
	case shard.ID == raft.MetadataShard:
		return len(p.nodes), systemVotersMax
	case shard.System():
		return systemVotersMax, systemVotersMax
	case shard.Job != 0:
		// Its checkpoints should survive what its rows do.
		replicas = catalog.DefaultOptions().Replicas
		for _, use := range p.draft.Jobs[shard.Job].Uses {
			replicas = max(replicas, p.draft.Datasets[use.Dataset].Options.Replicas)
		}
	default:
		replicas = p.draft.Datasets[shard.Dataset].Options.Replicas
	}
	return replicas, replicas
}

// fit brings a shard to its number of replicas.
func (p *Placer) fit(shard *catalog.Shard) {
	want, _ := p.wanted(shard)
	for len(shard.Replicas) < want {
		node := p.choose(shard, shard.Replicas, lost)
		if node == 0 {
			break
		}
		shard.Replicas = append(shard.Replicas, p.memberOn(shard, node))
	}
	if len(shard.Replicas) > want {
		kept := p.pick(shard.Replicas, want)
		for _, m := range shard.Replicas {
			if !slices.Contains(kept, m) {
				shard.Leaving = append(shard.Leaving, m)
			}
		}
		shard.Replicas = kept
	}
}

// memberOn takes back a replica that was to leave a node, or else makes one.
func (p *Placer) memberOn(shard *catalog.Shard, node raft.NodeID) raft.Member {
	i := slices.IndexFunc(shard.Leaving, func(m raft.Member) bool { return m.Node == node })
	if i < 0 {
		return raft.Member{Replica: raft.ReplicaID(p.draft.NewID()), Node: node}
	}
	m := shard.Leaving[i]
	shard.Leaving = slices.Delete(shard.Leaving, i, i+1)
	return m
}

func holds(members []raft.Member, node raft.NodeID) bool {
	return slices.ContainsFunc(members, func(m raft.Member) bool { return m.Node == node })
}

func (p *Placer) inZoneOf(node raft.NodeID, members []raft.Member) (n int) {
	for _, m := range members {
		if p.draft.Nodes[m.Node].Zone == p.draft.Nodes[node].Zone {
			n++
		}
	}
	return n
}

// choose finds the best node to join some of a shard's members, or 0: by standing, then in the zone
// that they use least, then with the least to do.
func (p *Placer) choose(shard *catalog.Shard, beside []raft.Member, worst standing) raft.NodeID {
	var free []*catalog.Node
	for _, node := range p.nodes {
		damaged := slices.ContainsFunc(shard.Leaving, func(m raft.Member) bool { return m.Node == node.ID && slices.Contains(shard.Damaged, m.Replica) })
		if p.standing[node.ID] <= worst && !damaged && !holds(shard.Replicas, node.ID) {
			free = append(free, node)
		}
	}
	if len(free) == 0 {
		return 0
	}
	// The first of several replicas is the one that leads.
	work := p.replicas
	if want, _ := p.wanted(shard); len(shard.Replicas) == 0 && want > 1 {
		work = p.leads
	}
	return slices.MinFunc(free, func(a, b *catalog.Node) int {
		return cmp.Or(
			cmp.Compare(p.standing[a.ID], p.standing[b.ID]), trueFirst(a.Room < catalog.RoomLow, b.Room < catalog.RoomLow),
			trueFirst(holds(shard.Leaving, a.ID), holds(shard.Leaving, b.ID)),
			cmp.Compare(p.inZoneOf(a.ID, beside), p.inZoneOf(b.ID, beside)), work.compare(shard, a.ID, b.ID))
	}).ID
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// pick takes the best n members, in as many zones as it can, and changes the least that it must.
func (p *Placer) pick(members []raft.Member, n int) (picked []raft.Member) {
	rank := func(m raft.Member) standing {
		if s := p.standing[m.Node]; s != down || !m.Voter {
			return s
		}
		return good // it may be back in a moment
	}
	for rest := slices.Clone(members); len(picked) < n; {
		best := slices.MinFunc(rest, func(a, b raft.Member) int {
			return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(p.inZoneOf(a.Node, picked), p.inZoneOf(b.Node, picked)), trueFirst(a.Voter, b.Voter))
		})
		picked, rest = append(picked, best), slices.DeleteFunc(rest, func(m raft.Member) bool { return m == best })
	}
	return picked
}

func (p *Placer) giveVotes(shard *catalog.Shard) {
	_, votersMax := p.wanted(shard)
	n := min(len(shard.Replicas), votersMax)
	voters := p.pick(shard.Replicas, n-(1-n%2))
	for i, m := range shard.Replicas {
		shard.Replicas[i].Voter = slices.Contains(voters, m)
	}
}

func voterNodes(shard *catalog.Shard) (nodes []raft.NodeID) {
	for _, m := range shard.Replicas {
		if m.Voter {
			nodes = append(nodes, m.Node)
		}
	}
	return nodes
}

// giveLead leaves it with a node that may be back in a moment.
func (p *Placer) giveLead(shard *catalog.Shard) {
	voters, now := voterNodes(shard), p.standing[shard.Lead]
	if shard.System() {
		return
	}
	best := slices.MinFunc(voters, func(a, b raft.NodeID) int {
		return cmp.Or(cmp.Compare(p.standing[a], p.standing[b]), p.leads.compare(shard, a, b))
	})
	if !slices.Contains(voters, shard.Lead) || now != down && p.standing[best] < now {
		shard.Lead = best
	}
}
