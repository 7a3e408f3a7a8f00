package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarnstore/tarn/bucket/spec"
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

// ShardName is for messages.
func (s *State) ShardName(id raft.ShardID) string {
	switch shard := s.Shards[id]; {
	case id == raft.MetadataShard:
		return "the catalog"
	case id == GroupShard:
		return "the consumer groups"
	case shard != nil && shard.Job != 0:
		return "the checkpoints of job " + s.Jobs[shard.Job].Name
	case shard != nil:
		dataset := s.Datasets[shard.Dataset]
		return fmt.Sprintf("%s %s %d", dataset.FullName(), dataset.ShardKind(), slices.Index(dataset.Shards, id))
	}
	return fmt.Sprintf("shard %d", id)
}

// ShardNames keeps a thousand of them to one line.
func (s *State) ShardNames(ids []raft.ShardID) string {
	const namedMax = 3
	var names []string
	for _, id := range ids[:min(len(ids), namedMax)] {
		names = append(names, s.ShardName(id))
	}
	if len(ids) > namedMax {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(ids)-namedMax)
	}
	return strings.Join(names, ", ")
}

// The options of a cluster that Tuning holds.
const (
	OptRepairAfter = "repair.after"
	OptCopyRate    = "rebalance.rate"
)

// Tuning is how the cluster moves replicas. Zero stands for the default.
type Tuning struct {
	RepairAfter time.Duration `json:"repair_after_ns,omitempty"` // of a node's silence
	CopyRate    int64         `json:"copy_rate,omitempty"`       // bytes a second, from each node
}

// Tuned fills in the defaults.
func (s *State) Tuned() Tuning {
	t := *cmp.Or(s.Tuning, new(Tuning))
	return Tuning{RepairAfter: cmp.Or(t.RepairAfter, time.Minute), CopyRate: cmp.Or(t.CopyRate, 64e6)}
}

// Set takes one of the options.
func (t *Tuning) Set(name, value string) (err error) {
	if name == OptRepairAfter {
		if t.RepairAfter, err = spec.ParsePeriod(value); err == nil && t.RepairAfter < time.Second {
			err = errors.New("it must be at least 1s")
		}
		return err
	}
	rate, err := parseRate(Fold(strings.TrimSpace(value)))
	if err == nil && (rate < 1e6 || rate > 1e12) {
		err = errors.New("it must be from 1MB/s to 1000GB/s")
	}
	t.CopyRate = int64(rate)
	return err
}

// Texts gives the options in forms that Set takes back.
func (t Tuning) Texts() (repairAfter, copyRate string) {
	switch {
	case t.RepairAfter == Forever:
		repairAfter = "forever"
	case t.RepairAfter%time.Minute == 0:
		repairAfter = fmt.Sprintf("%dm", int64(t.RepairAfter/time.Minute))
	case t.RepairAfter%time.Second == 0:
		repairAfter = fmt.Sprintf("%ds", int64(t.RepairAfter/time.Second))
	default:
		repairAfter = fmt.Sprintf("%dms", t.RepairAfter.Milliseconds())
	}
	return repairAfter, strconv.FormatFloat(float64(t.CopyRate)/1e6, 'f', -1, 64) + "MB/s"
}

// parseRate gives infinity for too large a number.
func parseRate(text string) (bytesPerSecond float64, err error) {
	parts := throughputForm.FindStringSubmatch(text)
	if parts == nil {
		return 0, errors.New("write it like 20MB/s, in KB, MB or GB")
	}
	amount, _ := strconv.ParseFloat(parts[1], 64)
	return amount * throughputUnits[parts[2]], nil
}
