package bucket

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/raft"
)

// flushPatience ends the wait for a flush, which on a full disk Pebble retries for ever.
const flushPatience = 30 * time.Second

// space is the prefix of one replica's keys.
type space uint64

const directory space = 0

const spaceBytes = 8

func (sp space) key(inner []byte) []byte {
	return sp.appendKey(make([]byte, 0, spaceBytes+len(inner)), inner)
}

func (sp space) appendKey(dst, inner []byte) []byte {
	return append(binary.BigEndian.AppendUint64(dst, uint64(sp)), inner...)
}

// within bounds an iterator to the keys that start with prefix.
func (sp space) within(prefix ...byte) *pebble.IterOptions {
	return &pebble.IterOptions{LowerBound: sp.key(prefix), UpperBound: key.Beyond(sp.key(prefix))}
}

func (sp space) clear(w pebble.Writer) error {
	return w.DeleteRange(sp.key(nil), (sp + 1).key(nil), pebble.NoSync)
}

func directoryKey(replica raft.ReplicaID) []byte {
	return directory.key(binary.BigEndian.AppendUint64(nil, uint64(replica)))
}

// loadSpaces reads the directory, and clears the spaces that half an image left.
func (s *Store) loadSpaces() (err error) {
	it, err := s.db.NewIter(nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, it.Close()) }()
	for it.SeekGE(directoryKey(0)); it.Valid() && space(binary.BigEndian.Uint64(it.Key())) == directory; it.Next() {
		if len(it.Key()) != 2*spaceBytes || len(it.Value()) != spaceBytes {
			return disk.Corruptf("the directory of tables is malformed")
		}
		sp := space(binary.BigEndian.Uint64(it.Value()))
		s.spaces[raft.ReplicaID(binary.BigEndian.Uint64(it.Key()[spaceBytes:]))], s.lastSpace = sp, max(s.lastSpace, sp)
	}
	for used := slices.Sorted(maps.Values(s.spaces)); it.Valid() && err == nil; {
		sp := space(binary.BigEndian.Uint64(it.Key()))
		if _, found := slices.BinarySearch(used, sp); !found {
			err = sp.clear(s.db)
		}
		s.lastSpace = max(s.lastSpace, sp)
		it.SeekGE((sp + 1).key(nil))
	}
	return err
}

func (s *Store) newSpace() space {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastSpace++
	return s.lastSpace
}

// spaceOf gives a replica a space if it has none. Only that replica's owner calls it.
func (s *Store) spaceOf(replica raft.ReplicaID) (space, error) {
	s.mu.Lock()
	sp := s.spaces[replica]
	s.mu.Unlock()
	if sp != directory {
		return sp, nil
	}
	sp = s.newSpace()
	return sp, s.move(replica, sp)
}

// move puts a replica in another space, or with directory in none, and clears its old one.
func (s *Store) move(replica raft.ReplicaID, to space) error {
	s.mu.Lock()
	old := s.spaces[replica]
	if s.spaces[replica] = to; to == directory {
		delete(s.spaces, replica)
	}
	s.mu.Unlock()
	b := s.db.NewBatch()
	err := b.Delete(directoryKey(replica), nil)
	if to != directory {
		err = b.Set(directoryKey(replica), to.key(nil), nil)
	}
	if old != directory {
		err = errors.Join(err, old.clear(b))
	}
	return errors.Join(err, b.Commit(pebble.NoSync), b.Close())
}

// Drop durably deletes the rows of replicas that have stopped for good. Calls must not overlap.
func (s *Store) Drop(replicas []raft.ReplicaID) error {
	s.mu.Lock()
	replicas = slices.DeleteFunc(slices.Clone(replicas), func(id raft.ReplicaID) bool { return s.spaces[id] == directory })
	s.mu.Unlock()
	for _, replica := range replicas {
		s.dropping = true
		if err := s.move(replica, directory); err != nil {
			return err
		}
	}
	if !s.dropping {
		return nil
	}
	err := s.flush()
	s.dropping = err != nil
	return err
}

func (s *Store) flush() error {
	flushed, err := s.db.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-time.After(flushPatience):
		return errors.New("the tables' rows could not be flushed; see the errors before this one")
	}
}
