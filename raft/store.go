package raft

import (
	"encoding/binary"
	"fmt"
	"slices"

	hraft "github.com/hashicorp/raft"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

const (
	logDir = "log"
	// readBytesMax bounds one read for replication, an image or a restart.
	readBytesMax = 2 << 20
)

// entryStore is a *log.Log or, for the metadata group, a *boltLog.
type entryStore interface {
	Bounds() (base, tip log.Tip)
	Term(log.Index) (log.Term, bool)
	Read(first, last log.Index, bytesMax int) (log.Run, error)
	ReadSize(first, last log.Index, bytesMax int) int
	Append([]log.Entry) error
	CutAfter(log.Index) error
	TrimThrough(log.Index) error
	Close() error
}

func (h *Host) logOptions(dir string) log.Options {
	return log.Options{FS: h.FS, Dir: dir, SegmentBytes: h.SegmentBytes}
}

func (h *Host) createStore(shard ShardID, dir string, base log.Tip) (entryStore, error) {
	create := log.Create
	if shard == MetadataShard {
		create = createBoltLog
	}
	if err := create(h.logOptions(dir), base); err != nil {
		return nil, err
	}
	// The journal knows a log by its path, and this one may yet be renamed.
	return h.openStore(shard, dir, nil)
}

func (h *Host) openStore(shard ShardID, dir string, journal *log.Journal) (entryStore, error) {
	opts := h.logOptions(dir)
	if shard == MetadataShard {
		return openBoltLog(opts)
	}
	opts.Journal = journal
	return log.Open(opts)
}

// logStore is the library's view of a shard's entries. Payloads stay out of its
// queues, apart from the one request that a follower is storing: a proposal is a
// ticket in Data, and an entry from a leader is its frame in Extensions.
type logStore struct{ shard *Shard }

func encodeTicket(n uint64) []byte { return binary.LittleEndian.AppendUint64(nil, n) }

func (ls logStore) FirstIndex() (uint64, error) {
	base, _ := ls.shard.store.Bounds()
	return uint64(base.Index + 1), nil
}

func (ls logStore) LastIndex() (uint64, error) {
	_, tip := ls.shard.store.Bounds()
	return uint64(tip.Index), nil
}

// GetLog reads no disk, and so cannot give the library an error to panic on. Only
// a configuration that is not applied yet has its data; it needs no other.
func (ls logStore) GetLog(index uint64, out *hraft.Log) error {
	s := ls.shard
	term, ok := s.store.Term(log.Index(index))
	s.mu.Lock()
	defer s.mu.Unlock()
	// A leader hides its first entry behind a marker, so that an empty replica is
	// sent an image rather than every entry in turn.
	if !ok || index == 0 || index == 1 && s.marked.tip.Index > 1 && s.leader != nil {
		return hraft.ErrLogNotFound
	}
	*out = hraft.Log{Index: index, Term: uint64(term), Type: hraft.LogCommand}
	if i := int64(index) - int64(s.state.tip.Index) - 1; i >= 0 && i < int64(len(s.unapplied)) && s.unapplied[i].Kind == log.KindMembers {
		out.Type, out.Data = hraft.LogConfiguration, s.unapplied[i].payload
	}
	return nil
}

func (ls logStore) StoreLog(entry *hraft.Log) error { return ls.StoreLogs([]*hraft.Log{entry}) }

func (ls logStore) StoreLogs(references []*hraft.Log) error {
	s := ls.shard
	if err := s.Err(); err != nil {
		return err
	}
	entries, summaries, err := s.redeem(references)
	if err == nil {
		err = s.host.onDisk(func() error { return s.store.Append(entries) })
	}
	if err != nil {
		s.fail(err)
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range summaries {
		if p := summaries[i].proposal; p != nil {
			p.dropPayloadLocked()
		}
	}
	s.unapplied = append(s.unapplied, summaries...)
	return nil
}

// redeem turns the library's references into entries.
func (s *Shard) redeem(references []*hraft.Log) ([]log.Entry, []summary, error) {
	entries, summaries := make([]log.Entry, len(references)), make([]summary, len(references))
	_, tip := s.store.Bounds()
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, ref := range references {
		h := log.Header{Kind: log.KindEmpty, Index: log.Index(ref.Index), Term: log.Term(ref.Term), Offset: tip.End, Time: tip.Time}
		var p *proposal
		var err error
		switch {
		case len(ref.Extensions) > 0:
			if entries[i], err = log.ReparseFrame(ref.Extensions); err != nil {
				return nil, nil, err
			}
		case ref.Type == hraft.LogConfiguration:
			h.Kind = log.KindMembers
			entries[i] = log.NewEntry(h, ref.Data)
		default:
			if ref.Type == hraft.LogCommand && s.leader != nil {
				p = s.leader.redeemLocked(binary.LittleEndian.Uint64(ref.Data), h)
			}
			if entries[i] = log.NewEntry(h, nil); p != nil {
				entries[i] = p.entry
				entries[i].Index = h.Index
			}
		}
		if summaries[i], err = summarize(&entries[i]); err != nil {
			return nil, nil, err
		}
		summaries[i].proposal, tip = p, entries[i].Tip()
	}
	return entries, summaries, nil
}

// redeemLocked returns the proposal that may be stored at h, or nil to store a
// void entry instead.
func (l *Leader) redeemLocked(ticket uint64, h log.Header) *proposal {
	if l.stored == len(l.pending) || ticket < l.pending[l.stored].ticket {
		return nil // from an earlier Leader
	}
	p := l.pending[l.stored]
	if p.ticket != ticket || h.Term != l.term {
		l.endLocked()
		return nil
	}
	if !l.ready {
		// Only the log can tell the barrier where earlier leaders left off.
		p.entry.Offset, p.entry.Time = h.Offset, h.Time
		l.end, l.time = h.Offset, max(l.time, h.Time)
	}
	l.stored++
	return p
}

// DeleteRange is only ever asked to remove a conflicting suffix, since the library
// takes and installs no snapshots.
func (ls logStore) DeleteRange(first, last uint64) error {
	s := ls.shard
	_, tip := s.store.Bounds()
	var err error
	if applied := s.Applied().Index; log.Index(first) <= applied {
		err = disk.Corruptf("a leader contradicts entry %d, and entries up to %d are committed", first, applied)
	} else if log.Index(last) < tip.Index {
		err = fmt.Errorf("entries %d to %d are not the end of the log", first, last)
	} else {
		err = s.store.CutAfter(log.Index(first - 1))
	}
	if err != nil {
		s.fail(err)
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unapplied = slices.DeleteFunc(s.unapplied, func(e summary) bool { return e.Index >= log.Index(first) })
	return nil
}
