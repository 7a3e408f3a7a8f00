package bucket

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"sync"
)

const (
	slabBytesMax = 256 << 10
	// An item is its epoch (u64), the sizes of its key and value (u32 each), and then those.
	itemHeaderBytes = 16
	// indexBytes is what an item costs in a map that has just doubled.
	indexBytes = 40
)

// cache holds the latest values of one table's keys, absent ones included, for the buckets
// that this node leads. Each Leader has an epoch of its own, so it never meets another's values.
//
// Items go into the young generation, and when that has half the room it replaces the old.
// They lie in slabs without pointers, which the garbage collector need not look at.
type cache struct {
	seed  maphash.Seed
	users int // guarded by Store.mu

	mu         sync.Mutex
	bytesMax   int64
	young, old generation
}

type generation struct {
	index map[uint64]slabPlace // by hash; a colliding key takes the place
	slabs [][]byte
	bytes int64
}

type slabPlace struct{ slab, start uint32 }

func (s *Store) acquireCache(t *Table) *cache {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.caches[t.ID] == nil {
		s.caches[t.ID] = &cache{seed: maphash.MakeSeed(), bytesMax: t.CacheBytes}
	}
	s.caches[t.ID].users++
	return s.caches[t.ID]
}

func (s *Store) releaseCache(table uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.caches[table].users--; s.caches[table].users == 0 {
		delete(s.caches, table)
	}
}

// CacheBytes is how much of its limit a table's cache takes on this node.
func (s *Store) CacheBytes(table uint64) int64 {
	s.mu.Lock()
	c := s.caches[table]
	s.mu.Unlock()
	if c == nil {
		return 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.young.bytes + c.old.bytes
}

func (c *cache) resize(bytesMax int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bytesMax = bytesMax; max(c.young.bytes, c.old.bytes) > bytesMax/2 {
		c.young, c.old = generation{}, generation{}
	}
}

func (c *cache) hash(epoch uint64, key []byte) uint64 {
	return maphash.Bytes(c.seed, key) + epoch*0x9e3779b97f4a7c15
}

// find returns an item from its header on, or nil. taken is also set if another key has the hash.
func (g *generation) find(hash, epoch uint64, key []byte) (item []byte, taken bool) {
	at, taken := g.index[hash]
	if !taken {
		return nil, false
	}
	le, item := binary.LittleEndian, g.slabs[at.slab][at.start:]
	keyEnd := itemHeaderBytes + le.Uint32(item[8:])
	if le.Uint64(item) != epoch || !bytes.Equal(item[itemHeaderBytes:keyEnd], key) {
		return nil, true
	}
	return item[:keyEnd+le.Uint32(item[12:])], true
}

// get returns a copy, which is nil for a key that is known to be absent.
func (c *cache) get(epoch uint64, key []byte) (value []byte, known bool) {
	hash := c.hash(epoch, key)
	c.mu.Lock()
	defer c.mu.Unlock()
	item, young := c.young.find(hash, epoch, key)
	if !young {
		item, _ = c.old.find(hash, epoch, key)
	}
	if item == nil {
		return nil, false
	}
	if value = append(value, item[itemHeaderBytes+len(key):]...); !young {
		c.putLocked(hash, epoch, key, value)
	}
	return value, true
}

func (c *cache) put(epoch uint64, mutations ...mutation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range mutations {
		c.putLocked(c.hash(epoch, m.key), epoch, m.key, m.value)
	}
}

func (c *cache) putLocked(hash, epoch uint64, key, value []byte) {
	le, g, size := binary.LittleEndian, &c.young, itemHeaderBytes+len(key)+len(value)
	if item, _ := g.find(hash, epoch, key); len(item) >= size {
		le.PutUint32(item[12:], uint32(len(value)))
		copy(item[size-len(value):], value)
		return
	}
	slabBytes := min(slabBytesMax, c.bytesMax/8)
	if int64(size+indexBytes) > slabBytes {
		delete(c.young.index, hash)
		delete(c.old.index, hash)
		return
	}
	full := len(g.slabs) == 0 || len(g.slabs[len(g.slabs)-1])+size > cap(g.slabs[len(g.slabs)-1])
	if grown := g.bytes + indexBytes; grown > c.bytesMax/2 || full && grown+slabBytes > c.bytesMax/2 {
		c.old, c.young, full = c.young, generation{}, true
	}
	if g.index == nil {
		g.index = map[uint64]slabPlace{}
	}
	if g.bytes += indexBytes; full {
		g.slabs, g.bytes = append(g.slabs, make([]byte, 0, slabBytes)), g.bytes+slabBytes
	}
	last := len(g.slabs) - 1
	g.index[hash] = slabPlace{uint32(last), uint32(len(g.slabs[last]))}
	header := le.AppendUint32(le.AppendUint32(le.AppendUint64(g.slabs[last], epoch), uint32(len(key))), uint32(len(value)))
	g.slabs[last] = append(append(header, key...), value...)
}
