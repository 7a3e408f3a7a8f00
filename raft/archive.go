package raft

import (
	"context"
	"fmt"

	"github.com/tarnstore/tarn/log"
)

// Cut returns what is applied, and the resumable producers as of then, for Originate. They are
// the same bytes on every replica, and empty if there are none.
func (s *Shard) Cut() (tip log.Tip, producers []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.tip, s.state.producers.Resumable()
}

// Originate ends the seeding of a shard from an archived version, and installs the producers from
// that version's Cut. Only the first to commit has any effect.
func (l *Leader) Originate(ctx context.Context, producers []byte) error {
	if l.shard.Origin() != 0 {
		return nil
	}
	// Bytes that cannot be applied would stop every replica.
	if err := new(log.Producers).Adopt(producers); err != nil {
		return fmt.Errorf("the origin of shard %d: %w", l.shard.id, err)
	}
	return l.commit(ctx, log.KindOrigin, producers)
}

// Origin is the index of the entry that Originate committed, or 0.
func (s *Shard) Origin() log.Index {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.origin
}

// arrival is when the first entry with rows or changes after some index arrived.
type arrival struct {
	after, index log.Index
	time         log.Micros
}

// Backlog returns about how much committed log follows an entry, and when the first entry with
// rows or changes after it arrived, or else the one at LastRows. Both are 0 exactly if there is no
// such entry. It reads the log once for each such first entry, and otherwise no disk.
func (s *Shard) Backlog(after log.Index) (bytes int64, since log.Micros) {
	s.mu.Lock()
	tip, lastRows := s.state.tip, s.state.lastRows
	s.mu.Unlock()
	segments, ok := s.store.(*log.Log)
	if !ok || lastRows <= after {
		return 0, 0
	}
	bytes = max(1, segments.Size(after, tip.Index))
	if known := s.arrival.Load(); known != nil && known.after <= after && after < known.index {
		return bytes, known.time
	}
	for next := after + 1; ; {
		run, err := segments.Read(next, lastRows, 0)
		if s.stopIfDamaged(err) != nil {
			// The caller's catalog is behind, or the replica has stopped.
			if base := s.HotStart(); base.Index > after {
				return bytes, base.Time
			}
			return bytes, tip.Time
		}
		for _, e := range run.Entries {
			if e.Kind == log.KindRows || e.Kind == log.KindChanges || e.Index == lastRows {
				s.arrival.Store(&arrival{after, e.Index, e.Time})
				return bytes, e.Time
			}
		}
		next += log.Index(len(run.Entries))
	}
}
