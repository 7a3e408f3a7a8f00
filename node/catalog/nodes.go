package catalog

import (
	"cmp"
	"slices"

	"github.com/tarnstore/tarn/raft"
)

// Node is a member of the cluster.
type Node struct {
	ID      raft.NodeID `json:"id"`
	Token   string      `json:"token"` // from its data directory
	Address string      `json:"address"`
	Starts  uint64      `json:"starts"`
	Zone    string      `json:"zone,omitempty"`
	Version string      `json:"version"`
	Kafka   string      `json:"kafka,omitempty"` // its gateway's address
	Room    Room        `json:"room,omitempty"`
	Fate    Fate        `json:"fate,omitempty"`
}

// Room is how much space a node's disk has left.
type Room uint8

// From the most to the least.
const (
	RoomAmple Room = iota
	RoomShort      // its shards are archived and trimmed at once
	RoomLow        // writers are slowed too
	RoomNone       // writes are refused
)

// Fate is what an admin has asked of a node.
type Fate uint8

// As stored.
const (
	Staying  Fate = iota
	Draining      // it leads nothing, and keeps only the replicas that have nowhere else to go
	Removing      // it gives up all of them, and then leaves the catalog
)

// NodeRemoved is certain even when s is stale, since IDs only rise.
func (s *State) NodeRemoved(id raft.NodeID) bool { return id <= s.LastNode && s.Nodes[id] == nil }

// EditNode replaces a node in a draft, if it has one of that ID and the edit changes it.
func (s *State) EditNode(id raft.NodeID, edit func(*Node)) {
	if known := s.Nodes[id]; known != nil {
		node := *known
		if edit(&node); node != *known {
			s.Nodes[id] = &node
		}
	}
}

// Members are a shard's replicas, wanted or leaving.
func (s *Shard) Members() []raft.Member { return slices.Concat(s.Replicas, s.Leaving) }

// Wants reports whether a replica is one that its shard should have.
func (s *State) Wants(ref raft.Ref) bool {
	shard := s.Shards[ref.Shard]
	return shard != nil && slices.ContainsFunc(shard.Replicas, func(m raft.Member) bool { return m.Replica == ref.Replica })
}

// MetadataReplica is 0 if the catalog wants none on a node.
func (s *State) MetadataReplica(node raft.NodeID) raft.ReplicaID {
	for _, m := range cmp.Or(s.Shards[raft.MetadataShard], new(Shard)).Replicas {
		if m.Node == node {
			return m.Replica
		}
	}
	return 0
}
