package group

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/group/roster"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

// rosterPrefix starts the keys of Kafka groups' members. No dataset has that ID.
const rosterPrefix = "\xff\xff\xff\xff\xff\xff\xff\xff"

// rosterTick is how late a deadline can be noticed by a member that waits.
const rosterTick = 100 * time.Millisecond

// rostersBytesMax bounds what all members have said of themselves. Their assignments get as much again.
const rostersBytesMax = 32 << 20

// rosters are the Kafka groups under one leadership.
type rosters struct {
	leader *raft.Leader
	byName map[string]*heldRoster // guarded by Coordinator.mu
	bytes  int                    // likewise: the sum of their sizes
}

type heldRoster struct {
	mu      sync.Mutex     // comes before a transactor's lock, and a group's
	roster  *roster.Roster // nil until it is loaded
	stored  bool
	size    int           // as counted in rosters.bytes
	gone    bool          // it has left the map
	changed chan struct{} // closed when it moves on
}

func (c *Coordinator) rostersLocked(leader *raft.Leader) map[string]*heldRoster {
	if c.rosters.leader != leader {
		c.rosters = rosters{leader: leader, byName: map[string]*heldRoster{}}
	}
	return c.rosters.byName
}

func (c *Coordinator) holdRoster(leader *raft.Leader, name string) (*heldRoster, error) {
	for {
		c.mu.Lock()
		// A call that has outlasted its leadership must not push out the next one's rosters.
		if current, _ := c.cluster.Host.Leader(catalog.GroupShard); current != leader {
			c.mu.Unlock()
			return nil, c.cluster.Redirect(catalog.GroupShard)
		}
		all := c.rostersLocked(leader)
		if all[name] == nil {
			all[name] = &heldRoster{changed: make(chan struct{})}
		}
		h := all[name]
		c.mu.Unlock()
		if h.mu.Lock(); !h.gone {
			return h, nil
		}
		h.mu.Unlock()
	}
}

// WithRoster runs work on a Kafka group's members, again and again until it is done, and stores what
// it changes before it returns. Its own errors are for the client.
func (c *Coordinator) WithRoster(ctx context.Context, leader *raft.Leader, name string, work func(*roster.Roster) (done bool, err error)) error {
	for {
		h, err := c.holdRoster(leader, name)
		if err != nil {
			return err
		}
		done, err := c.stepRoster(ctx, leader, name, h, work)
		changed := h.changed
		c.account(leader, name, h)
		if h.mu.Unlock(); done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-time.After(rosterTick):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// account counts a roster's size, and forgets it if it is vacant.
func (c *Coordinator) account(leader *raft.Leader, name string, h *heldRoster) {
	before := h.size
	if h.size, h.gone = 0, h.roster == nil || h.roster.Vacant(); !h.gone {
		h.size = h.roster.Size()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rosters.leader != leader {
		return
	} else if c.rosters.bytes += h.size - before; h.gone {
		delete(c.rosters.byName, name)
	}
}

func (c *Coordinator) stepRoster(ctx context.Context, leader *raft.Leader, name string, h *heldRoster, work func(*roster.Roster) (bool, error)) (bool, error) {
	if h.roster == nil {
		_, stored, err := c.Load(ctx, leader, rosterPrefix+name)
		if err != nil {
			return false, err
		} else if h.roster, err = roster.Decode(stored, time.Now()); err != nil {
			h.roster = nil
			return false, pb.Refuse(pb.Code_CODE_INTERNAL, "%v", err)
		}
		h.stored = stored != nil
	}
	r := h.roster
	state, generation := r.State, r.Generation
	r.Tick(time.Now())
	done, err := work(r)
	if r.Unsaved {
		record := r.Encode()
		if r.Unsaved = false; record != nil || h.stored {
			if failure := c.put(ctx, leader, map[string][]byte{rosterPrefix + name: record}); failure != nil {
				h.roster = nil
				return false, failure
			}
		}
		h.stored = record != nil
	}
	if r.State != state || r.Generation != generation {
		close(h.changed)
		h.changed = make(chan struct{})
	}
	return done, err
}

// CheckJoin refuses a member that would add some bytes, or a new group, to a cluster that has too many.
func (c *Coordinator) CheckJoin(leader *raft.Leader, newGroup bool, bytes int) error {
	return c.checkRoom(leader, newGroup, bytes, rostersBytesMax)
}

// CheckAssignment is CheckJoin for the assignments of members that were let in.
func (c *Coordinator) CheckAssignment(leader *raft.Leader, bytes int) error {
	return c.checkRoom(leader, false, bytes, 2*rostersBytesMax)
}

func (c *Coordinator) checkRoom(leader *raft.Leader, newGroup bool, bytes, bytesMax int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if all := c.rosters; all.leader == leader && (newGroup && len(all.byName) > groupsMax || bytes > 0 && all.bytes+bytes > bytesMax) {
		return errFull()
	}
	return nil
}

// EachRoster visits the Kafka groups that have members, and so also drops the members whose time is up.
func (c *Coordinator) EachRoster(ctx context.Context, leader *raft.Leader, visit func(name string, r *roster.Roster)) error {
	store, err := bucket.LeadSystem(ctx, leader, table)
	if err != nil {
		return c.cluster.Redirect(catalog.GroupShard)
	}
	c.mu.Lock()
	names := slices.Collect(maps.Keys(c.rosters.byName))
	c.mu.Unlock()
	err = store.Each(ctx, func(key string, _ []byte) error {
		if name, found := strings.CutPrefix(key, rosterPrefix); found {
			names = append(names, name)
		}
		return nil
	})
	if err != nil {
		return c.cluster.Redirect(catalog.GroupShard)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		err := c.WithRoster(ctx, leader, name, func(r *roster.Roster) (bool, error) {
			if len(r.Members) > 0 {
				visit(name, r)
			}
			return true, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// countConsumers counts the Kafka members that subscribe to each dataset, by its group's key.
func (c *Coordinator) countConsumers(counts map[string]int, name string, r *roster.Roster) {
	state, byTopic := c.cluster.Catalog(), map[string]int{}
	for _, m := range r.Members {
		for _, topic := range r.Topics(m) {
			byTopic[topic]++
		}
	}
	for topic, members := range byTopic {
		if d, err := state.Dataset(catalog.ParseName(topic)); err == nil {
			counts[keyOf(d.ID, name)] += members
		}
	}
}
