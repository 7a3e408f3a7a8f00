package group

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Unset is the offset of a partition for which nothing was committed.
const Unset = -1

// Position is a partition's, as Kafka's clients commit it: outright, and under no lease.
type Position struct {
	Partition int
	Offset    int64
	Note      string
	// Unstable is set, when it is read, if a transaction is about to move it.
	Unstable bool
}

// Positions are one group's, by dataset.
type Positions map[catalog.DatasetID][]Position

// Keys name the records of a group's positions, for Conclude.
func (ps Positions) Keys(name string) (keys []string) {
	for dataset := range ps {
		keys = append(keys, keyOf(dataset, name))
	}
	return keys
}

// intent is what a Kafka transaction commits to a group, unless it has lapsed by then.
type intent struct {
	owner     [16]byte
	deadline  int64 // in Unix microseconds
	positions []Position
}

func (r *record) set(positions []Position) {
	for _, p := range positions {
		for len(r.partitions) <= p.Partition {
			r.partitions = append(r.partitions, partition{offset: Unset})
		}
		r.partitions[p.Partition].offset, r.partitions[p.Partition].note = p.Offset, p.Note
	}
}

func (r *record) takeIntent(owner [16]byte) (taken intent, found bool) {
	if at := slices.IndexFunc(r.intents, func(i intent) bool { return i.owner == owner }); at >= 0 {
		taken, found = r.intents[at], true
		r.intents = slices.Delete(r.intents, at, at+1)
	}
	return taken, found
}

func (r *record) noteBytes() (size int) {
	for _, p := range r.partitions {
		size += len(p.note)
	}
	for _, i := range r.intents {
		for _, p := range i.positions {
			size += len(p.Note)
		}
	}
	return size
}

func (r *record) blank() bool {
	return len(r.members) == 0 && len(r.intents) == 0 && !slices.ContainsFunc(r.partitions, func(p partition) bool { return p.offset != Unset })
}

// edit changes some groups' records, and commits them in one put with some Reserved keys. If change
// returns false it commits nothing. Its error is for the client.
func (c *Coordinator) edit(ctx context.Context, leader *raft.Leader, keys []string, with map[string][]byte, change func(key string, r *record) bool) (made bool, _ error) {
	defer c.lockAll(keys)()
	puts := map[string][]byte{}
	maps.Copy(puts, with)
	for _, k := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		store, before, err := c.Load(ctx, leader, k)
		if err != nil {
			return false, err
		}
		r := new(record)
		if before != nil {
			if r, err = decodeRecord(before); err != nil {
				return false, pb.Refuse(pb.Code_CODE_INTERNAL, "%v", err)
			}
		}
		notes := r.noteBytes()
		if !change(k, r) {
			return false, nil
		}
		after := r.encode()
		if r.blank() {
			after = nil
		} else if before == nil || r.noteBytes() > notes {
			if err := c.admit(ctx, store); err != nil {
				return false, err
			}
		}
		if !bytes.Equal(before, after) {
			puts[k] = after
		}
	}
	return true, c.put(ctx, leader, puts)
}

func (c *Coordinator) put(ctx context.Context, leader *raft.Leader, records map[string][]byte) error {
	store, err := bucket.LeadSystem(ctx, leader, table)
	if err != nil {
		return c.cluster.Redirect(catalog.GroupShard)
	} else if len(records) == 0 {
		return nil
	}
	return c.Commit(ctx, store, records)
}

// Set commits positions, also backwards or as Unset. It does not, and says so, if the SDK's members are reading any of the datasets.
func (c *Coordinator) Set(ctx context.Context, leader *raft.Leader, name string, positions Positions) (made bool, _ error) {
	return c.edit(ctx, leader, positions.Keys(name), nil, func(k string, r *record) bool {
		if c.liveMembers(leader, k, r) > 0 {
			return false
		}
		dataset, _ := splitKey(k)
		r.set(positions[dataset])
		return true
	})
}

// Intend is Set for when a transaction commits. It is stored in one put with some Reserved keys.
func (c *Coordinator) Intend(ctx context.Context, leader *raft.Leader, name string, positions Positions, owner [16]byte, deadline time.Time, with map[string][]byte) (made bool, _ error) {
	return c.edit(ctx, leader, positions.Keys(name), with, func(k string, r *record) bool {
		dataset, _ := splitKey(k)
		earlier, _ := r.takeIntent(owner)
		latest := map[int]Position{}
		for _, p := range slices.Concat(earlier.positions, positions[dataset]) {
			latest[p.Partition] = p
		}
		r.intents = append(r.intents, intent{owner, deadline.UnixMicro(), catalog.InOrder(latest)})
		return c.liveMembers(leader, k, r) == 0
	})
}

// Conclude carries out or drops what an owner intended, in one put with some Reserved keys. If a
// commit finds that some of it has lapsed, it stores nothing, and says so.
func (c *Coordinator) Conclude(ctx context.Context, leader *raft.Leader, keys []string, owner [16]byte, commit bool, with map[string][]byte) (lapsed bool, _ error) {
	made, err := c.edit(ctx, leader, keys, with, func(k string, r *record) bool {
		dataset, _ := splitKey(k)
		taken, found := r.takeIntent(owner)
		if commit {
			r.set(taken.positions)
		}
		return found || !commit || c.cluster.Catalog().DatasetDropped(dataset)
	})
	return !made && err == nil, err
}

// PositionsOf returns a group's positions in a dataset, by partition, as far as it has any. An intent that it
// passes over for its age can never be carried out.
func (c *Coordinator) PositionsOf(ctx context.Context, leader *raft.Leader, dataset catalog.DatasetID, name string) (positions []Position, err error) {
	_, err = c.edit(ctx, leader, []string{keyOf(dataset, name)}, nil, func(_ string, r *record) bool {
		now := c.cluster.Host.Now().UnixMicro()
		r.intents = slices.DeleteFunc(r.intents, func(i intent) bool { return i.deadline < now })
		for i, p := range r.partitions {
			positions = append(positions, Position{Partition: i, Offset: p.offset, Note: p.note})
		}
		for _, i := range r.intents {
			for _, p := range i.positions {
				for len(positions) <= p.Partition {
					positions = append(positions, Position{Partition: len(positions), Offset: Unset})
				}
				positions[p.Partition].Unstable = true
			}
		}
		return true
	})
	return positions, err
}

// Forget removes a group from some datasets. It does not, and says so, if the SDK's members are reading any.
func (c *Coordinator) Forget(ctx context.Context, leader *raft.Leader, name string, datasets []catalog.DatasetID) (made bool, _ error) {
	var keys []string
	for _, dataset := range datasets {
		keys = append(keys, keyOf(dataset, name))
	}
	return c.edit(ctx, leader, keys, nil, func(k string, r *record) bool {
		idle := c.liveMembers(leader, k, r) == 0
		*r = record{}
		return idle
	})
}

// Datasets lists, for each group's name, where it has positions.
func (c *Coordinator) Datasets(ctx context.Context, leader *raft.Leader) (map[string][]catalog.DatasetID, error) {
	byName := map[string][]catalog.DatasetID{}
	store, err := bucket.LeadSystem(ctx, leader, table)
	if err == nil {
		err = eachGroup(ctx, store, func(k string, _ []byte) error {
			dataset, name := splitKey(k)
			byName[name] = append(byName[name], dataset)
			return nil
		})
	}
	if err != nil {
		return nil, c.cluster.Redirect(catalog.GroupShard)
	}
	return byName, nil
}
