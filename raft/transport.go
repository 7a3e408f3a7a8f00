package raft

import (
	"context"
	"errors"
	"io"

	"github.com/tarnstore/tarn/log"
)

// IDs are given out by the catalog, and never reused.
type (
	// NodeID names a data directory, wherever it is served from.
	NodeID uint64
	// ShardID names one Raft group.
	ShardID uint64
	// ReplicaID names one copy of a shard, for one life.
	ReplicaID uint64
)

// MetadataShard is the one group that is stored in BoltDB.
const MetadataShard ShardID = 1

var (
	// ErrNotLeader means that nothing was done, and another replica should be asked.
	ErrNotLeader = errors.New("this node does not lead the shard")
	// ErrOutcomeUnknown means that a proposal may or may not commit.
	ErrOutcomeUnknown = errors.New("leadership was lost before the write was confirmed")
	// ErrNoReplica means that the addressed replica is not running on this node.
	ErrNoReplica = errors.New("the replica is not running on this node")
)

// MessageKind says what a Message asks for.
type MessageKind uint32

// The kinds, as sent. Index and LogTerm name an entry, as noted.
const (
	KindAppend   MessageKind = 1  // store Frames after that entry
	KindVote     MessageKind = 2  // vote for a log that ends there
	KindPreVote  MessageKind = 3  // the library's own trial vote
	KindCanvass  MessageKind = 4  // is the leader gone, and would a log that ends there get a vote?
	KindTerm     MessageKind = 5  // report the current term
	KindCampaign MessageKind = 6  // the leader hands over: start an election now
	KindImage    MessageKind = 7  // an image that ends there follows
	KindWithdraw MessageKind = 8  // the sender's canvass failed: forget any promise to it
	KindAudit    MessageKind = 9  // report the hash as of that entry
	KindDiverged MessageKind = 10 // that hash was outvoted: stop for good
)

// Message is a request from one replica to another.
type Message struct {
	Kind    MessageKind
	Shard   ShardID
	From    Member
	To      ReplicaID
	Term    log.Term
	Index   log.Index
	LogTerm log.Term
	Commit  log.Index
	Forced  bool // vote even though a leader is known
	Frames  []byte
}

// Reply answers a Message.
type Reply struct {
	OK       bool
	Term     log.Term
	Last     log.Index // the end of the replica's log
	Mismatch bool      // an append failed only because the logs differ, or an audit was missed
	Hash     uint64
}

// Pulse tells that a node is alive, and which shards it leads.
type Pulse struct {
	Version uint64
	Unfit   bool                 // to lead: it is stopping, or its disk has stalled
	Leads   map[ShardID]log.Term // nil if the asker knows Version already
}

// Transport carries all groups' traffic. Each call reaches the Host method of the
// same name on the other node. Messages with Frames, and images, must not hold
// up the rest. Frames are reused once Deliver has returned without an error.
type Transport interface {
	Deliver(ctx context.Context, to NodeID, m *Message) (Reply, error)
	DeliverImage(ctx context.Context, to NodeID, m *Message, write func(io.Writer) error) (Reply, error)
	Pulse(ctx context.Context, to NodeID, known uint64) (Pulse, error)
}
