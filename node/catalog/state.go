// Package catalog is the metadata group's state machine: nodes, databases, datasets, jobs, users,
// grants, and where each shard's replicas are. It is not public API.
//
// Invariants:
//  1. A published State, and everything it points to, never changes. An edit works on
//     a Draft, and replaces the values that it changes.
//  2. The log holds results, never requests: a change is a list of puts and deletes,
//     which applies only to the version that it was made from. So a later release can
//     validate or place differently without making replicas diverge.
//  3. IDs only rise, and are never reused.
//  4. A replica's data is deleted only once the catalog lists it as retired.
//
// States, changes and definitions are JSON, which package disk seals as TCAT, TCHG and TDEF, each
// of version 1. A shard's settings are:
//
//	| revision varint | dataset varint | position varint | sealed definition |
package catalog

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/raft"
)

const (
	// GroupShard holds the consumer groups.
	GroupShard raft.ShardID = 2
	// DefaultDatabase always exists.
	DefaultDatabase = "default"

	// FirstNode founds a cluster, with FirstReplica of the metadata group.
	FirstNode    raft.NodeID    = 1
	FirstReplica raft.ReplicaID = 1
)

// DatasetID tells a dataset from any other that has had its name.
type DatasetID uint64

// State is the catalog at one version.
type State struct {
	Version  uint64      `json:"version"`
	LastID   uint64      `json:"last_id"` // of datasets, shards and replicas
	LastNode raft.NodeID `json:"last_node"`

	Nodes     map[raft.NodeID]*Node       `json:"nodes,omitempty"`
	Databases map[string]*Database        `json:"databases,omitempty"` // by folded name
	Datasets  map[DatasetID]*Dataset      `json:"datasets,omitempty"`
	Shards    map[raft.ShardID]*Shard     `json:"shards,omitempty"`
	Retired   map[raft.ReplicaID]*Retired `json:"retired,omitempty"`
	Jobs      map[JobID]*Job              `json:"jobs,omitempty"`

	Users  map[UserID]*User  `json:"users,omitempty"`
	Grants map[Grant]*Roles  `json:"grants,omitempty"`
	Events map[uint64]*Event `json:"events,omitempty"`

	Tuning *Tuning `json:"tuning,omitempty"`

	Site    *Site                  `json:"site,omitempty"`
	Heads   map[DatasetID]*Head    `json:"heads,omitempty"`
	Tags    map[string]*Tag        `json:"tags,omitempty"`
	Dropped map[DatasetID]*Dropped `json:"dropped,omitempty"`

	// Recent names the latest changes, so that one whose answer was lost is not made twice.
	Recent []uint64 `json:"recent,omitempty"`
}

// Database is a namespace of datasets.
type Database struct {
	Name string `json:"name"`
}

// Dataset is a stream and its partitions, or a table and its buckets.
type Dataset struct {
	Definition
	Shards []raft.ShardID `json:"shards"`
	// HighestDroppedID is, on main, the highest field ID of any branch that was dropped.
	HighestDroppedID int `json:"highest_dropped_id,omitempty"`
}

// Definition is what each of a dataset's shards also keeps in its own log.
type Definition struct {
	ID        DatasetID         `json:"id"`
	Database  string            `json:"database"`
	Name      string            `json:"name"`
	Revision  uint64            `json:"revision"`
	SchemaID  uint32            `json:"schema_id"`
	Schema    *row.Schema       `json:"schema"`
	History   evolve.History    `json:"history,omitempty"`  // of the schemas before it
	Comments  map[string]string `json:"comments,omitempty"` // by column name
	Metadata  map[int]string    `json:"metadata,omitempty"` // the paths of METADATA FROM, by field ID
	Watermark *Watermark        `json:"watermark,omitempty"`
	Options   Options           `json:"options"`
	Comment   string            `json:"comment,omitempty"`
	// Table is nil for a stream. A table's Options.Partitions is its present number of buckets.
	Table *spec.Definition `json:"table,omitempty"`

	// Branch is empty on main. Any other branch has main's ID in BranchOf.
	Branch   string    `json:"branch,omitempty"`
	BranchOf DatasetID `json:"branch_of,omitempty"`
	// ForkSchema is the ID of the schema that a branch began with.
	ForkSchema uint32 `json:"fork_schema,omitempty"`
	// Seeded is how many of the shards start from an archived version, and not empty.
	Seeded int `json:"seeded,omitempty"`
	// Reseeded are the positions of shards that did so later, having lost all their replicas.
	Reseeded []int `json:"reseeded,omitempty"`
	// Truncated is where each partition ended at the last TRUNCATE.
	Truncated []log.Offset `json:"truncated,omitempty"`
}

// Seeds reports whether the shard at a position starts from an archived version.
func (d *Definition) Seeds(position int) bool {
	return position < d.Seeded || slices.Contains(d.Reseeded, position)
}

// Watermark declares a stream's event time, and how late it may run.
type Watermark struct {
	Column string        `json:"column"`
	Delay  time.Duration `json:"delay_ns"`
}

// Shard says which replicas a Raft group should have. Its leader gets it there.
type Shard struct {
	ID       raft.ShardID  `json:"id"`
	Dataset  DatasetID     `json:"dataset,omitempty"`
	Job      JobID         `json:"job,omitempty"`
	Replicas []raft.Member `json:"replicas"`
	// Leaving replicas keep running until the group has removed them.
	Leaving []raft.Member `json:"leaving,omitempty"`
	// Damaged are those of them that cannot be taken back.
	Damaged []raft.ReplicaID `json:"damaged,omitempty"`
	// Lead is the node that should lead a dataset's shard, while it is able to.
	Lead raft.NodeID `json:"lead,omitempty"`
	// Floor is set once the shard has lost its majority: see raft.Host.Force. One replica at most is below it.
	Floor raft.ReplicaID `json:"floor,omitempty"`
	// Founders is the first configuration, which only they store by themselves. The
	// first of them leads at first, if it is up.
	Founders []raft.Member `json:"founders"`
	// Base is where the log of a shard that starts from an archived version begins.
	Base log.Tip `json:"base,omitzero"`
}

// System reports whether the shard is the whole cluster's, and no dataset's or job's.
func (s *Shard) System() bool { return s.Dataset == 0 && s.Job == 0 }

// Retired is a replica that its node has yet to delete.
type Retired struct {
	Shard   raft.ShardID `json:"shard"`
	Node    raft.NodeID  `json:"node"`
	Damaged bool         `json:"damaged,omitempty"` // so it is kept for a while
}

// Draft returns a copy whose maps can be changed.
func (s *State) Draft() *State {
	d := *s
	d.Nodes, d.Databases, d.Datasets = cloneMap(s.Nodes), cloneMap(s.Databases), cloneMap(s.Datasets)
	d.Shards, d.Retired, d.Jobs = cloneMap(s.Shards), cloneMap(s.Retired), cloneMap(s.Jobs)
	d.Heads, d.Tags, d.Dropped = cloneMap(s.Heads), cloneMap(s.Tags), cloneMap(s.Dropped)
	d.Users, d.Grants, d.Events = cloneMap(s.Users), cloneMap(s.Grants), cloneMap(s.Events)
	return &d
}

func cloneMap[K comparable, V any](m map[K]V) map[K]V {
	clone := make(map[K]V, len(m))
	maps.Copy(clone, m)
	return clone
}

// InOrder returns a map's values by ascending key.
func InOrder[K cmp.Ordered, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

// NewID gives out an ID, in a draft.
func (s *State) NewID() uint64 {
	s.LastID++
	return s.LastID
}

// DatasetDropped is certain even when s is stale, since IDs only rise.
func (s *State) DatasetDropped(id DatasetID) bool {
	return uint64(id) <= s.LastID && s.Datasets[id] == nil
}

// ShardDropped is as certain.
func (s *State) ShardDropped(id raft.ShardID) bool {
	return uint64(id) <= s.LastID && s.Shards[id] == nil
}

// DropDataset removes a dataset from a draft with its tags, and retires its replicas. A main
// branch takes the others with it. It refuses one that a job uses.
func (s *State) DropDataset(dataset *Dataset) error {
	dropped := []*Dataset{dataset}
	if dataset.Branch == "" {
		dropped = s.Family(dataset.ID)
	}
	for _, d := range dropped {
		if err := s.checkUnused(d); err != nil {
			return err
		}
	}
	if dataset.Branch != "" {
		s.EditHead(dataset.BranchOf, func(h *Head) { h.Released++ })
		main := *s.Datasets[dataset.BranchOf]
		main.HighestDroppedID = max(main.HighestDroppedID, dataset.Schema.HighestID())
		s.Datasets[main.ID] = &main
	}
	for _, d := range dropped {
		s.forget(d)
	}
	s.Dropped[dataset.ID] = &Dropped{Database: dataset.Database, Name: dataset.Name, Branch: dataset.Branch}
	return nil
}

func (s *State) forget(dataset *Dataset) {
	maps.DeleteFunc(s.Tags, func(_ string, t *Tag) bool { return t.Dataset == dataset.ID })
	delete(s.Heads, dataset.ID)
	s.RevokeAllOn(Scope{Dataset: dataset.ID})
	for _, id := range dataset.Shards {
		shard := s.Shards[id]
		s.Retire(id, shard.Members())
		delete(s.Shards, id)
	}
	delete(s.Datasets, dataset.ID)
}

// Retire marks replicas for deletion, in a draft.
func (s *State) Retire(shard raft.ShardID, replicas []raft.Member) {
	for _, m := range replicas {
		s.Retired[m.Replica] = &Retired{Shard: shard, Node: m.Node}
	}
}

// ReplicasOn returns the replicas that a node should have, oldest first.
func (s *State) ReplicasOn(node raft.NodeID) []raft.Ref {
	var refs []raft.Ref
	for _, shard := range s.Shards {
		for _, members := range [][]raft.Member{shard.Replicas, shard.Leaving} {
			for _, m := range members {
				if m.Node == node {
					refs = append(refs, raft.Ref{Shard: shard.ID, Replica: m.Replica})
				}
			}
		}
	}
	slices.SortFunc(refs, func(a, b raft.Ref) int { return cmp.Compare(a.Replica, b.Replica) })
	return refs
}
