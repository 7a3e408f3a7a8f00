package raft

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

// HotStart is the state before the first entry on this replica's disk. It can be ahead of what
// this node's catalog calls archived, since an image starts where its sender's did.
func (s *Shard) HotStart() log.Tip {
	base, _ := s.store.Bounds()
	return base
}

// Start is the offset of the first row on this replica's disk.
func (s *Shard) Start() log.Offset { return s.HotStart().End }

// Watch signals wake, without blocking, whenever entries are applied or
// leadership ends.
func (s *Shard) Watch(wake chan<- struct{}) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers[wake]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.watchers[wake]--; s.watchers[wake] == 0 {
			delete(s.watchers, wake)
		}
	}
}

func (s *Shard) notifyLocked() {
	for wake := range s.watchers {
		signal(wake)
	}
}

// Read returns about bytesMax of committed batches, from the one that holds an
// offset; the run's frames may hold other entries too. It returns none if that row is
// not committed yet, and log.ErrAbsent if it is before Start.
func (s *Shard) Read(from log.Offset, bytesMax int) (log.Run, error) {
	rows, err := s.rows()
	applied := s.Applied()
	if err != nil || from >= applied.End {
		return log.Run{}, err
	}
	for next := rows.SeekOffset(from); ; {
		// The start only rises, so it is checked after the seek.
		base := s.HotStart()
		if from < base.End {
			return log.Run{}, fmt.Errorf("offset %d: %w", from, log.ErrAbsent)
		}
		next = max(next, base.Index+1)
		run, err := rows.Read(next, applied.Index, bytesMax)
		if errors.Is(err, log.ErrAbsent) && s.HotStart() != base {
			continue
		}
		if err != nil {
			return log.Run{}, s.stopIfDamaged(err)
		}
		next += log.Index(len(run.Entries))
		run.Entries = slices.DeleteFunc(run.Entries, func(e log.Entry) bool { return e.Count == 0 || e.Tip().End <= from })
		if len(run.Entries) > 0 {
			return run, nil
		}
	}
}

// SeekTime returns the offset of the first row up to through that arrived at or
// after t, or else through's end. It gives log.ErrAbsent if that row could be before Start.
func (s *Shard) SeekTime(t log.Micros, through log.Tip) (log.Offset, error) {
	rows, err := s.rows()
	if err != nil {
		return 0, err
	}
	offset, err := rows.SeekTime(t, through)
	return offset, s.stopIfDamaged(err)
}

func (s *Shard) rows() (*log.Log, error) {
	rows, ok := s.store.(*log.Log)
	if !ok {
		return nil, fmt.Errorf("shard %d holds no rows", s.id)
	}
	return rows, s.Err()
}

// Entries returns about bytesMax of the entries from first on, which must be committed.
// It gives log.ErrAbsent unless first is after HotStart.
func (s *Shard) Entries(first log.Index, bytesMax int) (log.Run, error) {
	run, err := s.store.Read(first, s.Applied().Index, bytesMax)
	return run, s.stopIfDamaged(err)
}

// stopIfDamaged passes on an error from reading the log.
func (s *Shard) stopIfDamaged(err error) error {
	if err = unreadableIsCorrupt(err); errors.Is(err, disk.ErrCorrupt) {
		s.fail(err)
	}
	return err
}

// unreadableIsCorrupt takes a bad sector for damage, since reopening would not cure it.
func unreadableIsCorrupt(err error) error {
	if disk.Unreadable(err) {
		return disk.Corruptf("%v", err)
	}
	return err
}
