package peer

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/tarnstore/tarn/raft"
)

// Address is where a node was last known to listen.
type Address struct {
	Node    raft.NodeID `json:"node"`
	Address string      `json:"address"`
	// Starts is how many times the node has started, so the higher is the later.
	Starts uint64 `json:"starts"`
}

// Book resolves node IDs. It is kept apart from the catalog because nodes need it to
// elect the catalog's leader. The zero value is empty; it is safe for concurrent use.
type Book struct {
	mu        sync.Mutex
	addresses map[raft.NodeID]Address
	removed   func(raft.NodeID) bool
}

// Learn keeps the later of each node's addresses, and reports whether any was new.
func (b *Book) Learn(addresses ...Address) (changed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.addresses == nil {
		b.addresses = map[raft.NodeID]Address{}
	}
	for _, a := range addresses {
		if a.Starts > b.addresses[a.Node].Starts && (b.removed == nil || !b.removed(a.Node)) {
			b.addresses[a.Node], changed = a, true
		}
	}
	return changed
}

// Forget drops some nodes, and from now on learns nothing of them. It reports whether it had any.
func (b *Book) Forget(removed func(raft.NodeID) bool) (changed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := len(b.addresses)
	b.removed = removed
	maps.DeleteFunc(b.addresses, func(node raft.NodeID, _ Address) bool { return removed(node) })
	return len(b.addresses) < before
}

// Lookup returns a node's address, or "".
func (b *Book) Lookup(node raft.NodeID) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.addresses[node].Address
}

// All returns the addresses in the order of their nodes.
func (b *Book) All() []Address {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.SortedFunc(maps.Values(b.addresses), func(x, y Address) int { return cmp.Compare(x.Node, y.Node) })
}
