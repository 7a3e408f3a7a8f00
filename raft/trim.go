package raft

import (
	"context"
	"time"

	"github.com/tarnstore/tarn/log"
)

const (
	// A shard whose entries nobody reads keeps this many before its marker, so that a
	// follower just behind needs no image.
	trailingEntries = 256
	// It keeps up to this many for an image on its way, or a live follower further behind.
	heldEntriesMax = 64 << 10

	// Rows stay longer than Retention.Hot by up to this share of it, or by slackMin, so that
	// they leave a segment at a time.
	slackShare = 8
	slackMin   = 10 * time.Second

	choreShifts = 8
)

// Retention says which of a shard's entries may leave this node's disk. The zero value keeps all.
type Retention struct {
	Archived log.Index     // published through this entry
	Hot      time.Duration // archived entries stay this long after they arrived
	Urgent   bool          // the disk is short: ignore Hot and lagging followers
	// Unread stands for all of the above in a small shard whose entries are of no use once
	// they are applied, as in any shard of commands.
	Unread bool
}

func (s *Shard) retention() Retention {
	switch {
	case s.Machine() != nil:
		return Retention{Unread: true}
	case s.host.Retain == nil:
		return Retention{}
	}
	return s.host.Retain(s.id)
}

// archived is the last entry that this replica can do without. It stops at LastRows,
// so that an idle shard has nothing to do, and keyed state is sure to get that far.
// It also stops before an open staged batch, whose rows are nowhere else.
func (s *Shard) archived(r Retention) log.Index {
	s.mu.Lock()
	defer s.mu.Unlock()
	through := min(r.Archived, s.state.lastRows)
	for _, staged := range s.state.owners.Oldest() {
		through = min(through, staged.Index-1)
	}
	return through
}

// doChores runs beside the supervisor, so that a slow deletion delays no election.
func (s *Shard) doChores() {
	for {
		sleep(s.ctx, s.untilChores())
		if s.Err() != nil {
			return
		}
		if err := s.tidy(); err != nil {
			s.fail(unreadableIsCorrupt(err))
		}
	}
}

// untilChores gathers shards into a few shifts, since waking an idle process costs more than a shard's chores.
func (s *Shard) untilChores() time.Duration {
	every := s.host.choresEvery
	shift := every / choreShifts * time.Duration(mix(0, uint64(s.id))%choreShifts)
	return every - (time.Since(s.host.started)+shift)%every
}

func (s *Shard) tidy() error {
	r := s.retention()
	segments, ok := s.store.(*log.Log)
	if !ok {
		return s.markAndTrim(r, false)
	}
	if err := segments.SyncWatermark(); err != nil {
		return err
	}
	if !r.Unread {
		if err := s.trimArchived(segments, r); err != nil {
			return err
		}
	}
	if err := segments.Sweep(s.ctx); err != nil {
		return err
	}
	return s.markAndTrim(r, false)
}

// markAndTrim stores a marker if one is due, and then trims a shard whose entries nobody reads. What an image,
// a follower or a flush holds back is trimmed by a later call.
func (s *Shard) markAndTrim(r Retention, closing bool) error {
	if err := s.markThrough(s.markerDue(r, closing)); err != nil {
		return err
	}
	marked := s.markedIndex()
	keyedClosed := closing && s.keyed != nil // so it cannot say what is durable
	if !r.Unread || marked <= s.trimmed+trailingEntries || keyedClosed {
		return nil
	}
	unneeded := max(s.replicatedThrough(), marked-min(marked, heldEntriesMax))
	through, err := s.durableThrough(min(marked-trailingEntries, unneeded))
	if err != nil || through <= s.trimmed {
		return err
	}
	if segments, ok := s.store.(*log.Log); ok {
		if err := segments.Split(through); err != nil { // or each job would keep a whole segment of old checkpoints
			return err
		}
	}
	s.trimmed = through
	return s.store.TrimThrough(through)
}

// trimArchived drops whole segments as they expire. Once all that is archived may go, it trims to
// exactly there, which can happen only once for each version.
func (s *Shard) trimArchived(segments *log.Log, r Retention) error {
	archived := s.archived(r)
	through := archived
	if !r.Urgent && r.Hot > 0 {
		now := s.Now()
		if err := segments.Roll(log.Micros(now.Add(-max(r.Hot/slackShare, slackMin)).UnixMicro()), archived); err != nil {
			return err
		}
		through = min(through, segments.ArrivedBy(log.Micros(now.Add(-r.Hot).UnixMicro())))
	}
	base := s.HotStart().Index
	if archived <= base {
		return nil
	}
	s.announce(archived)
	if !r.Urgent {
		through = min(through, s.replicatedThrough())
	}
	if through < archived {
		through = segments.Boundary(through)
	}
	if through <= base {
		return nil
	}
	through, err := s.durableThrough(through)
	if err != nil {
		return err
	}
	// What needs no new marker goes first, since that takes no room on a full disk.
	if err := s.discard(segments, min(through, s.markedIndex())); err != nil {
		return err
	}
	if err := s.markThrough(through); err != nil {
		return err
	}
	if through == archived {
		if err := segments.Split(through); err != nil {
			return err
		}
	}
	return segments.TrimThrough(through)
}

func (s *Shard) discard(segments *log.Log, through log.Index) error {
	if err := segments.TrimThrough(through); err != nil {
		return err
	}
	return segments.Sweep(s.ctx)
}

// announce lets the followers of a quiet shard trim too, which they cannot until they hear
// that its last rows are committed.
func (s *Shard) announce(archived log.Index) {
	l, err := s.Leader()
	if err != nil || archived <= s.announced || archived < s.LastRows() || len(s.Members()) == 1 {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, enqueueTimeout)
	defer cancel()
	if l.Announce(ctx) == nil {
		s.announced = archived
	}
}

// replicatedThrough is the last entry that no image and no live follower needs from this replica.
func (s *Shard) replicatedThrough() log.Index {
	if s.imaging.Load() > 0 {
		return 0
	}
	var live []ReplicaID
	for _, m := range s.Members() {
		if m.Replica != s.self.Replica && s.host.Alive(m.Node) {
			live = append(live, m.Replica)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	through := s.state.tip.Index
	if s.leader == nil {
		return through
	}
	for _, replica := range live {
		p := s.followers[replica]
		if p.term != s.leader.term {
			return 0
		}
		through = min(through, p.sent)
	}
	return through
}

// durableThrough lowers an index to what keyed state would not need again after a crash. Asking
// for that starts a flush, so the answer is remembered.
func (s *Shard) durableThrough(index log.Index) (log.Index, error) {
	if s.LastChange() == 0 || index <= log.Index(s.durable.Load()) {
		return index, nil
	}
	durable, err := s.keyed.Durable()
	if err != nil {
		return 0, err
	}
	s.durable.Store(uint64(durable))
	return min(index, durable), nil
}
