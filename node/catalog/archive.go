package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Site is where the cluster's archive is.
type Site struct {
	// Epoch numbers the cluster's claim on the location. Each move or recovery raises it.
	Epoch uint64 `json:"epoch"`
	// Claim is random, and tells this claim from any other of its number.
	Claim string `json:"claim"`
	Place
	// Inside is the node whose data directory holds the archive, or 0.
	Inside raft.NodeID `json:"inside,omitempty"`
	// Fenced is set once another cluster has taken the archive over, or with Outdated.
	Fenced bool `json:"fenced,omitempty"`
	// Outdated says what the archive has that this cluster wrote, and has forgotten.
	Outdated string `json:"outdated,omitempty"`
	// FrozenUntil holds back new versions and cleanup while a move finishes.
	FrozenUntil time.Time `json:"frozen_until,omitzero"`
	// Move is the lease of the one move that may run.
	Move Lease `json:"move,omitzero"`
	// Former is where the archive was, until that is marked as moved.
	Former *Site `json:"former,omitempty"`
}

// Place is what opens a store.
type Place struct {
	Location string `json:"location"`
	Endpoint string `json:"endpoint,omitempty"`
}

// Lease is held by a node until it stops renewing it.
type Lease struct {
	ID    string      `json:"id"`
	Node  raft.NodeID `json:"node"`
	Until time.Time   `json:"until"`
}

// Refusal is what a cluster answers once its archive is no longer its own, and otherwise nil.
func (s *Site) Refusal() error {
	const wayOut = "or give this one an archive of its own with ALTER CLUSTER SET ('archive' = …)"
	switch {
	case s == nil || !s.Fenced:
		return nil
	case s.Outdated != "":
		return fmt.Errorf("this cluster was started from an old copy of its data, since its archive has %s, so it takes no more writes; "+
			"start a node with an empty --data and --recover, %s", s.Outdated, wayOut)
	}
	return errors.New("another cluster has recovered from this one's archive, so this one takes no more writes; use that cluster, " + wayOut)
}

// Head is how far a dataset is archived.
type Head struct {
	// Earliest is the oldest version that has not expired, or 0 before the first.
	Earliest int64 `json:"earliest,omitempty"`
	// Published has its snapshot file. Only it permits trimming.
	Published *Version `json:"published,omitempty"`
	// Pending is committed, and all its files exist, but its snapshot file may not yet.
	Pending *Version `json:"pending,omitempty"`
	// Released rises whenever files may have lost their last user, and Swept follows it.
	Released uint64 `json:"released,omitempty"`
	Swept    uint64 `json:"swept,omitempty"`
}

// Latest is nil before the first version.
func (h *Head) Latest() *Version {
	if h == nil {
		return nil
	}
	return cmp.Or(h.Pending, h.Published)
}

// Version is one snapshot of a dataset's archive.
type Version struct {
	Number   int64   `json:"number"`
	Snapshot string  `json:"snapshot"` // the content of its file
	Shards   []Reach `json:"shards"`
}

// Reach is what a version holds of one shard's log: the offsets from Start up to End.
type Reach struct {
	Start log.Offset `json:"start,omitempty"`
	End   log.Offset `json:"end,omitempty"`
	Time  log.Micros `json:"time,omitempty"`  // no row before End arrived later
	Index log.Index  `json:"index,omitempty"` // of the last entry that it accounts for
}

// Reach is zero for a shard that the version lacks, or if there is no version.
func (v *Version) Reach(position int) Reach {
	if v == nil || position >= len(v.Shards) {
		return Reach{}
	}
	return v.Shards[position]
}

// Tag keeps a version from expiring.
type Tag struct {
	Dataset  DatasetID `json:"dataset"`
	Name     string    `json:"name"`
	Version  int64     `json:"version"`
	Snapshot string    `json:"snapshot"`
}

// TagKey is a tag's key in State.Tags.
func TagKey(dataset DatasetID, name string) string { return fmt.Sprintf("%d/%s", dataset, Fold(name)) }

// TagsOf returns a dataset's tags by name.
func (s *State) TagsOf(dataset DatasetID) []*Tag {
	return slices.DeleteFunc(InOrder(s.Tags), func(t *Tag) bool { return t.Dataset != dataset })
}

// Tag finds one of a dataset's tags, or suggests the nearest.
func (s *State) Tag(dataset *Dataset, name string) (*Tag, error) {
	if tag := s.Tags[TagKey(dataset.ID, name)]; tag != nil {
		return tag, nil
	}
	var names []string
	for _, tag := range s.TagsOf(dataset.ID) {
		names = append(names, tag.Name)
	}
	return nil, pb.Refuse(pb.Code_CODE_NOT_FOUND, "%s %s has no tag %.200q%s", dataset.Kind(), dataset.FullName(), name, suggest.Hint(name, names))
}

// Dropped is a dataset whose directory in the archive has yet to be cleared. Until it is, a
// new dataset of the same name is not archived.
type Dropped struct {
	Database string `json:"database"`
	Name     string `json:"name"`
	Branch   string `json:"branch,omitempty"`
}

// Covers reports whether clearing the directory would touch a dataset's files.
func (dropped *Dropped) Covers(d *Definition) bool {
	return dropped.Shares(d) && (dropped.Branch == "" || Fold(dropped.Branch) == Fold(d.Branch))
}

// Shares reports whether it has files in the directory of a dataset's branches.
func (dropped *Dropped) Shares(d *Definition) bool {
	return Fold(dropped.Database) == Fold(d.Database) && Fold(dropped.Name) == Fold(d.Name)
}

// AwaitsClearing reports whether a dropped dataset still has another's directory.
func (s *State) AwaitsClearing(d *Definition) bool {
	for _, dropped := range s.Dropped {
		if dropped.Covers(d) {
			return true
		}
	}
	return false
}

// Main is the ID of the dataset's main branch, whose directory it shares.
func (d *Definition) Main() DatasetID { return cmp.Or(d.BranchOf, d.ID) }

// Family returns a main branch and the others, oldest first.
func (s *State) Family(main DatasetID) []*Dataset {
	return slices.DeleteFunc(InOrder(s.Datasets), func(d *Dataset) bool { return d.Main() != main })
}

// EditHead replaces a dataset's head in a draft.
func (s *State) EditHead(id DatasetID, edit func(*Head)) {
	head := *cmp.Or(s.Heads[id], new(Head))
	edit(&head)
	s.Heads[id] = &head
}
