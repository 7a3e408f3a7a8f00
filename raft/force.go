package raft

import (
	"context"
	"slices"

	hraft "github.com/hashicorp/raft"

	"github.com/tarnstore/tarn/log"
)

// termLeap puts a forced replica's terms past any that the lost majority can have reached.
const termLeap = 1 << 32

// Force makes a replica its shard's only voter, and so gives up what only the others had. From then
// on it ignores every replica below floor, which must be above all the IDs given out so far.
func (h *Host) Force(ctx context.Context, ref Ref, floor ReplicaID) error {
	r, s := h.replica(ref), h.Shard(ref.Shard)
	if r == nil || s == nil {
		return ErrNoReplica
	} else if s.Floor() >= floor {
		return nil
	}
	return r.closeFor(ctx, func(closed *Shard) error { return closed.votes.raiseFloor(floor) })
}

// Floor is that of the last Force of this replica, or 0.
func (s *Shard) Floor() ReplicaID { return s.floor }

func (s *Shard) shuns(m Member) bool { return m.Replica < s.floor && m.Replica != s.self.Replica }

// finishForce runs at each opening, so storing the floor is Force's one commit point.
func (s *Shard) finishForce() error {
	if s.floor = s.votes.floor; s.floor == 0 {
		return nil
	}
	latest := s.state.members
	for _, e := range s.unapplied {
		if e.Kind == log.KindMembers {
			latest = e.payload
		}
	}
	// A replica that was never sent anything knows no members.
	if len(latest) > 0 && !slices.ContainsFunc(decodeMembers(hraft.DecodeConfiguration(latest)), s.shuns) {
		return nil
	}
	_, tip := s.store.Bounds()
	header := log.Header{Kind: log.KindMembers, Index: tip.Index + 1, Term: log.Term(s.votes.term), Offset: tip.End, Time: tip.Time}
	entry := log.NewEntry(header, encodeMembers([]Member{{Replica: s.self.Replica, Node: s.self.Node, Voter: true}}))
	if err := s.store.Append([]log.Entry{entry}); err != nil {
		return err
	}
	s.logger.Warn("going on without the shard's other replicas", "entry", tip.Index, "end_offset", tip.End)
	summary, err := summarize(&entry)
	s.unapplied = append(s.unapplied, summary)
	return err
}

// Foresee brings an empty Machine to where the shard's would be, if all its stored entries were committed.
func (s *Shard) Foresee(m Machine) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := m.Restore(s.state.machine.Encode())
	for _, e := range s.unapplied {
		if err == nil && e.Kind == log.KindCommand {
			err = m.Apply(e.payload)
		}
	}
	return err
}

// Extends reports whether this replica's log holds what an archive has: the entries through
// archived.Index, of which one with the same end arrived at its time. A tail that was never
// committed can reach as far, with other entries.
func (s *Shard) Extends(archived log.Tip) bool {
	for index := archived.Index; index > s.Applied().Index; index-- {
		run, err := s.store.Read(index, index, 0)
		if err != nil || run.Entries[0].Tip().End != archived.End {
			return false
		} else if run.Entries[0].Time == archived.Time {
			return true
		}
	}
	return s.Applied().End >= archived.End
}
