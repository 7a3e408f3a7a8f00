package group

import (
	"encoding/binary"
	"maps"
	"slices"
	"sync"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
)

var rowsFormat = disk.Format{Name: "the consumer groups", Magic: "TGRP", Version: 1}

// key is a stream's ID, big-endian, and then a group's name.
type key string

func keyOf(stream catalog.DatasetID, name string) key {
	return key(binary.BigEndian.AppendUint64(nil, uint64(stream))) + key(name)
}

func (k key) stream() catalog.DatasetID {
	return catalog.DatasetID(binary.BigEndian.Uint64([]byte(k[:8])))
}
func (k key) name() string { return string(k[8:]) }

// store is the group shard's state machine: a map from keys to records. A command and
// the whole state have one form, a list of pairs in which an empty value deletes.
type store struct {
	mu    sync.Mutex
	rows  map[key][]byte
	bytes int
}

// NewMachine returns an empty state machine for the group shard.
func NewMachine() raft.Machine { return &store{rows: map[key][]byte{}} }

func encodeRows(rows map[key][]byte) []byte {
	body := disk.AppendUints(nil, uint64(len(rows)))
	for _, k := range slices.Sorted(maps.Keys(rows)) {
		body = disk.AppendBytes(disk.AppendBytes(body, []byte(k)), rows[k])
	}
	return rowsFormat.Seal(body)
}

func (s *store) Apply(command []byte) error {
	body, err := rowsFormat.Unseal(command)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	f := disk.ReadFields(body)
	for range f.Count() {
		k, value := key(f.Bytes()), f.Bytes()
		s.bytes += len(value) - len(s.rows[k])
		if s.rows[k] = value; len(value) == 0 {
			delete(s.rows, k)
		}
	}
	return f.Finish(rowsFormat.Name)
}

func (s *store) Encode() []byte            { return encodeRows(s.all()) }
func (s *store) Restore(data []byte) error { return s.Apply(data) }

func (s *store) get(k key) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rows[k]
}

func (s *store) all() map[key][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.rows)
}

func (s *store) size() (groups, bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.rows), s.bytes
}
