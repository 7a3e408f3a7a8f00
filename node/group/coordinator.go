// Package group coordinates consumer groups, on the leader of the group shard, which is a system
// bucket. It is not public API.
//
// Invariants:
//  1. A partition has at most one owner. It moves only when that releases it, leaves,
//     has been silent for a session, or is succeeded.
//  2. A position is committed only under the partition's present generation, and never falls. Kafka's
//     clients set it outright, but only while none of the SDK's members is live.
//  3. Positions, members and owners are replicated; only when members were last heard is
//     not. A new leader gives each a full session, so a failover moves no partition.
//  4. Positions never expire. They go with DROP GROUP, or with their stream.
//
// A group's key is its dataset's ID, big-endian, and its name. Its record is varints:
//
//	| version 2 | count and IDs of members | count of partitions, and for each: offset, generation, owner, target |
//	| count and positions that have notes | count of intents, and for each: owner, deadline, count and positions |
//
// A position is a partition, an offset and a note. Version 1 ends after the partitions.
//
// A Kafka group has those records too, one for each dataset, and one more for its members: see package roster.
package group

import (
	"bytes"
	"cmp"
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	session = 6 * time.Second

	// NameBytesMax bounds a group's name.
	NameBytesMax = 255

	membersMax    = 1024
	groupsMax     = 10000
	storeBytesMax = 32 << 20
)

// Coordinator serves the groups while this node leads their shard.
type Coordinator struct {
	// Fence refuses a transactor whose epoch is over. It is called under a group's lock. Set it before any use.
	Fence func(ctx context.Context, leader *raft.Leader, transactor *pb.Transaction) error

	cluster *cluster.Cluster
	seed    maphash.Seed
	// A group's lock is held from reading its record until the new one is committed.
	locks [64]sync.Mutex

	mu     sync.Mutex
	leader *raft.Leader // that the rest is of
	since  time.Time
	heard  map[string]map[uint64]contact

	rosters rosters
}

type contact struct{ first, last time.Time }

// New returns the coordinator of a node.
func New(c *cluster.Cluster) *Coordinator { return &Coordinator{cluster: c, seed: maphash.MakeSeed()} }

func (c *Coordinator) lockOf(k string) uint64 {
	return maphash.String(c.seed, k) % uint64(len(c.locks))
}

func (c *Coordinator) lock(k string) (unlock func()) {
	lock := &c.locks[c.lockOf(k)]
	lock.Lock()
	return lock.Unlock
}

func (c *Coordinator) lockAll(keys []string) (unlock func()) {
	wanted := map[uint64]bool{}
	for _, k := range keys {
		wanted[c.lockOf(k)] = true
	}
	for _, lock := range slices.Sorted(maps.Keys(wanted)) {
		c.locks[lock].Lock()
	}
	return func() {
		for lock := range wanted {
			c.locks[lock].Unlock()
		}
	}
}

// contacts returns a copy of when a group's members were heard, after noting one more.
func (c *Coordinator) contacts(leader *raft.Leader, k string, members []uint64, caller uint64) map[uint64]contact {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leader != leader {
		c.leader, c.since, c.heard = leader, time.Now(), map[string]map[uint64]contact{}
	}
	contacts := map[uint64]contact{}
	for _, m := range members {
		if contacts[m] = c.heard[k][m]; contacts[m].last.IsZero() {
			contacts[m] = contact{last: c.since}
		}
	}
	if now := time.Now(); caller != 0 {
		contacts[caller] = contact{first: cmp.Or(contacts[caller].first, now), last: now}
		c.heard[k] = maps.Clone(contacts)
	}
	return contacts
}

// SyncGroup implements the Tarn service.
func (c *Coordinator) SyncGroup(ctx context.Context, request *pb.SyncGroupRequest) (*pb.SyncGroupResponse, error) {
	partitions, err := c.check(request)
	if err != nil {
		return nil, err
	}
	leader, err := c.cluster.Leader(request.Shard)
	if err != nil {
		return nil, err
	}
	k := keyOf(catalog.DatasetID(request.Stream), request.Group)
	defer c.lock(k)()
	// Under the lock, so that a successor's first sync comes after any that passes.
	if onlyLeaves := request.Leave && !request.Succeeds; request.Transactor != nil && !onlyLeaves {
		if err := c.Fence(ctx, leader, request.Transactor); err != nil {
			return nil, err
		}
	}
	store, before, err := c.Load(ctx, leader, k)
	if err != nil {
		return nil, err
	}
	r, err := c.open(ctx, store, before, request, partitions)
	if err != nil {
		return nil, err
	}
	contacts := c.contacts(leader, k, r.members, request.Member)
	response := r.sync(request, func(m uint64) bool {
		succeeded := request.Succeeds && m&^pb.MemberOwnBits == request.Member&^pb.MemberOwnBits
		return time.Since(contacts[m].last) < session && !succeeded
	})
	if len(r.members) > membersMax {
		return nil, pb.Refuse(pb.Code_CODE_TOO_LARGE, "a group has at most %d members", membersMax)
	}
	unheard := func(m uint64) bool { return contacts[m].last.Before(contacts[request.Member].first) }
	response.Settled, response.SessionMicros = response.Settled && !slices.ContainsFunc(r.members, unheard), session.Microseconds()

	if after := r.encode(); !bytes.Equal(before, after) {
		return response, c.Commit(ctx, store, map[string][]byte{k: after})
	}
	return response, nil
}

// check returns the stream's number of partitions, as far as this node knows.
func (c *Coordinator) check(request *pb.SyncGroupRequest) (int, error) {
	if request.Group == "" || len(request.Group) > NameBytesMax {
		return 0, pb.Refuse(pb.Code_CODE_INVALID, "a group's name has 1 to %d bytes", NameBytesMax)
	}
	negative := slices.ContainsFunc(request.Initial, func(offset int64) bool { return offset < 0 })
	if request.Member == 0 || request.Stream == 0 || raft.ShardID(request.Shard.GetShard()) != catalog.GroupShard || negative {
		return 0, pb.Refuse(pb.Code_CODE_INVALID, "the request needs a member, a stream, the group shard, and offsets from 0 up")
	}
	if err := c.cluster.CheckID(request.Shard.Cluster); err != nil {
		return 0, err
	}
	state, id := c.cluster.Catalog(), catalog.DatasetID(request.Stream)
	switch stream := state.Datasets[id]; {
	case state.DatasetDropped(id):
		return 0, pb.Refuse(pb.Code_CODE_NOT_FOUND, "the stream or table was dropped")
	case stream == nil || len(stream.Shards) < len(request.Initial):
		return 0, pb.Refuse(pb.Code_CODE_UNAVAILABLE, "this node does not know the stream's partitions yet")
	default:
		return len(stream.Shards), nil
	}
}

// admit refuses a new group that there is no room for.
func (c *Coordinator) admit(ctx context.Context, store bucket.System) error {
	if full, err := full(ctx, store); err != nil {
		return c.cluster.Redirect(catalog.GroupShard)
	} else if full {
		return errFull()
	}
	return nil
}

func errFull() error {
	return pb.Refuse(pb.Code_CODE_TOO_LARGE, "a cluster has at most %d groups, in 32 MiB; remove some with DROP GROUP", groupsMax)
}

// open decodes a group or starts one, with a place for each partition.
func (c *Coordinator) open(ctx context.Context, store bucket.System, stored []byte, request *pb.SyncGroupRequest, partitions int) (*record, error) {
	r := new(record)
	if stored == nil {
		if err := c.admit(ctx, store); err != nil {
			return nil, err
		}
	} else if decoded, err := decodeRecord(stored); err != nil {
		return nil, pb.Refuse(pb.Code_CODE_INTERNAL, "%v", err)
	} else {
		r = decoded
	}
	// A partition that was added to a group of the SDK's is read from its start.
	added := partition{offset: Unset}
	if slices.ContainsFunc(r.partitions, func(p partition) bool { return p.generation > 0 }) {
		added.offset = 0
	}
	for len(r.partitions) < partitions {
		r.partitions = append(r.partitions, added)
	}
	for i := range r.partitions {
		if p := &r.partitions[i]; p.offset == Unset {
			if p.offset = 0; i < len(request.Initial) {
				p.offset = request.Initial[i]
			}
		}
	}
	for _, lease := range request.Leases {
		if int(lease.GetPartition()) >= len(r.partitions) {
			return nil, pb.Refuse(pb.Code_CODE_INVALID, "the stream has no partition %d", lease.GetPartition())
		}
	}
	return r, nil
}
