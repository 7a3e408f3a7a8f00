package job

import (
	"bytes"
	"hash/maphash"
	"iter"
	"math/bits"

	"github.com/tarnstore/tarn/node/sql/query"
)

// groupSet finds groups by their key. It is not a map, since a map cannot be asked for many keys'
// memory at once, and waiting for that was most of what a row cost.
type groupSet struct {
	slots []slot // a power of two of them, at most three quarters used; a key takes the first free one from its hash on
	count int
}

type slot struct {
	hash uint64
	*group
}

// warmMin is the size below which a set is in the processor's cache anyway.
const warmMin = 4096

var groupSeed = maphash.MakeSeed()

func (s *groupSet) at(hash uint64) *slot { return &s.slots[hash&uint64(len(s.slots)-1)] }

func (s *groupSet) find(key []byte) *group {
	if s.count == 0 {
		return nil
	}
	hash := maphash.Bytes(groupSeed, key)
	for i := hash; ; i++ {
		if at := s.at(i); at.group == nil || at.hash == hash && bytes.Equal(at.key, key) {
			return at.group
		}
	}
}

func (s *groupSet) add(gr *group) {
	if s.count++; 4*s.count > 3*len(s.slots) {
		s.resize()
	}
	s.put(slot{maphash.Bytes(groupSeed, gr.key), gr})
}

func (s *groupSet) put(entry slot) {
	i := entry.hash
	for s.at(i).group != nil {
		i++
	}
	*s.at(i) = entry
}

func (s *groupSet) resize() {
	old := s.slots
	s.slots = make([]slot, 1<<bits.Len(uint(s.count+s.count/2+1)))
	for _, entry := range old {
		if entry.group != nil {
			s.put(entry)
		}
	}
}

func (s *groupSet) all() iter.Seq[*group] {
	return func(yield func(*group) bool) {
		for _, entry := range s.slots {
			if entry.group != nil && !yield(entry.group) {
				return
			}
		}
	}
}

func (s *groupSet) deleteFunc(unwanted func(*group) bool) {
	before := s.count
	for i, entry := range s.slots {
		if entry.group != nil && unwanted(entry.group) {
			s.slots[i], s.count = slot{}, s.count-1
		}
	}
	if s.count < before {
		s.resize()
	}
}

// warm has the processor fetch the slots and groups of at most warmedAtOnce changes.
func (s *groupSet) warm(changes []query.Change) {
	if s.count < warmMin {
		return
	}
	var hashes [warmedAtOnce]uint64
	var groups [warmedAtOnce]*group
	for i := range changes {
		hashes[i] = maphash.Bytes(groupSeed, changes[i].Key)
	}
	for i := range changes {
		groups[i] = s.at(hashes[i]).group
	}
	for i := range changes {
		for at := hashes[i]; groups[i] != nil && s.at(at).hash != hashes[i]; groups[i] = s.at(at).group {
			at++
		}
	}
	warm(groups[:len(changes)])
}
