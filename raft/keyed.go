package raft

import "github.com/tarnstore/tarn/log"

// KeyedStore holds the state that entries of KindChanges build, which is too large for a
// marker. It follows each shard's committed entries at its own pace, and knows how far it
// has got, so it may be behind the marker or ahead of it.
type KeyedStore interface {
	// Open is called for every shard of rows, so it must cost nothing until there are changes.
	Open(*Shard) Keyed
	// Receive stores, beside a replica's own state, the chunks that an Export gave. It
	// knows which is the last.
	Receive(replica ReplicaID, next func() ([]byte, error)) (Received, error)
	// Installed reports whether the Received with some ID is durably a closed replica's state.
	Installed(replica ReplicaID, id uint64) (bool, error)
}

// Keyed is one open replica's part of a KeyedStore.
type Keyed interface {
	// Changed tells that Shard.LastChange or AuditDue has risen. It must not block, nor call the shard.
	Changed()
	// Export captures the state as it is now.
	Export() (Export, error)
	// Durable returns an index through which the state would survive a crash, and sees to it that
	// a later call gives at least what is applied now.
	Durable() (log.Index, error)
	// Close returns once the shard is no longer read.
	Close()
}

// Export is keyed state on its way into an image.
type Export interface {
	// Chunks may reuse a chunk's memory for the next.
	Chunks(emit func(chunk []byte) error) error
	Close() error
}

// Received is keyed state from an image.
type Received interface {
	// ID differs from that of the state which it would replace.
	ID() uint64
	// Install durably puts it in place of the state of a closed replica.
	Install() error
	// Close discards it, unless it was installed.
	Close() error
}

// Keyed is nil for a shard of commands.
func (s *Shard) Keyed() Keyed { return s.keyed }

// LastChange is the index of the latest entry of KindChanges that is known to be committed, or
// of a later one that dropped staged batches. Keyed state must follow the log that far.
func (s *Shard) LastChange() log.Index {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.lastChange
}

// Fail stops the replica, for a fault in its keyed state.
func (s *Shard) Fail(err error) { s.fail(unreadableIsCorrupt(err)) }
