package raft

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	hraft "github.com/hashicorp/raft"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
)

// Machine is what a shard of commands builds from them. Its whole state goes into
// each marker, so such a shard trims its log. Calls never overlap.
type Machine interface {
	// Apply must be deterministic. An error stops this replica.
	Apply(command []byte) error
	Encode() []byte
	// Restore reverses Encode. It is called at most once, before any Apply.
	Restore(data []byte) error
}

// state is a function of the committed entries up to tip.
type state struct {
	tip           log.Tip
	members       []byte
	membersIndex  log.Index
	settings      []byte
	settingsIndex log.Index
	lastChange    log.Index
	lastRows      log.Index // of the last entry with rows or changes, or that drops batches staged after those
	origin        log.Index
	hash          uint64 // of all the entries
	producers     *log.Producers
	owners        *log.Owners
	machine       Machine // nil for a shard of rows
}

// summary is what applying needs of a stored entry, so that it reads no disk.
type summary struct {
	log.Header
	size     int
	checksum uint32
	batch    batch.Header // of rows, changes or a staged batch
	txn      batch.Txn    // that is staged or settled
	keyed    bool         // it is settled in a shard with keyed state
	payload  []byte       // of any other kind
	proposal *proposal    // on the leader that made it
}

func summarize(e *log.Entry) (summary, error) {
	s := summary{Header: e.Header, size: e.Size(), checksum: e.Checksum()}
	var err error
	switch e.Kind {
	case log.KindRows, log.KindMark:
		s.batch, err = batch.ParseHeader(e.Payload)
	case log.KindChanges:
		s.batch, err = cause(e.Payload)
	case log.KindStaged, log.KindSettled:
		var data []byte
		if s.txn, data, err = log.ParseTxnPayload(e.Payload); err == nil && e.Kind == log.KindStaged {
			s.batch, err = batch.ParseHeader(data)
		}
		s.keyed = e.Kind == log.KindSettled && len(data) > 0
	default:
		s.payload = bytes.Clone(e.Payload)
	}
	return s, err
}

// cause returns the header of the batch that some changes result from. It is all zero if none does.
func cause(payload []byte) (batch.Header, error) {
	if len(payload) < batch.HeaderSize {
		return batch.Header{}, fmt.Errorf("an entry of changes has only %d bytes", len(payload))
	}
	return batch.DecodeHeader(payload), nil
}

func (st *state) apply(e *summary) error {
	switch e.Kind {
	case log.KindRows:
		st.record(e)
		st.lastRows = e.Index
	case log.KindChanges:
		st.record(e)
		st.lastChange, st.lastRows = e.Index, e.Index
	case log.KindMark:
		st.producers.Record(e.batch, e.Offset, e.Time)
	case log.KindStaged:
		st.producers.Record(e.batch, e.Offset, e.Time)
		st.owners.Stage(log.Staged{Txn: e.txn, Index: e.Index, Count: e.batch.Count, Bytes: uint32(e.size)}, e.Time)
	case log.KindSettled:
		// Dropped batches leave the disk as rows do: the archive and keyed state pass this entry, and then trimming.
		if st.owners.Settle(e.txn, e.Time) > st.lastRows {
			st.lastRows = e.Index
			if e.keyed {
				st.lastChange = e.Index
			}
		}
	case log.KindOrigin:
		if st.origin == 0 {
			if err := st.producers.Adopt(e.payload); err != nil {
				return fmt.Errorf("entry %d: %w", e.Index, err)
			}
			st.origin = e.Index
		}
	case log.KindMembers:
		st.members, st.membersIndex = e.payload, e.Index
	case log.KindSettings:
		st.settings, st.settingsIndex = e.payload, e.Index
	case log.KindCommand:
		if st.machine == nil {
			return fmt.Errorf("entry %d is a command, in a shard of rows", e.Index)
		}
		if err := st.machine.Apply(e.payload); err != nil {
			return fmt.Errorf("entry %d: %w", e.Index, err)
		}
	}
	st.tip = e.Tip()
	st.hash = mix(st.hash, uint64(e.Kind), uint64(e.Term), uint64(st.tip.End), uint64(e.Time), uint64(e.checksum))
	return nil
}

// record notes where an entry's rows came from.
func (st *state) record(e *summary) {
	if e.batch.Producer == batch.Releaser {
		st.owners.Release(e.batch, e.Time)
	} else {
		st.producers.Record(e.batch, e.Offset, e.Time)
	}
}

// applyThrough applies the stored entries up to a committed index.
func (s *Shard) applyThrough(index log.Index) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, lastChange := 0, s.state.lastChange
	for ; n < len(s.unapplied) && s.unapplied[n].Index <= index && s.Err() == nil; n++ {
		e := &s.unapplied[n]
		if err := s.state.apply(e); err != nil {
			s.fail(err)
			break
		}
		s.unmarkedBytes += e.size
		if e.Kind == log.KindAudit {
			s.beginAuditLocked(e)
		}
		if e.proposal != nil {
			e.proposal.leader.committedLocked(e.proposal, e.Index)
		}
	}
	clear(s.unapplied[:n])
	s.unapplied = s.unapplied[n:]
	s.notifyLocked()
	if s.state.lastChange > lastChange {
		s.keyed.Changed()
	}
}

func (l *Leader) committedLocked(p *proposal, index log.Index) {
	if l.ended {
		return
	}
	if l.ahead[p.producer].last == p {
		delete(l.ahead, p.producer)
	}
	l.pending[0] = nil
	l.pending, l.stored, l.waitingSince = l.pending[1:], l.stored-1, time.Now()
	if !l.ready {
		l.ready = true
		signal(l.shard.host.leading)
	}
	p.index = index
	p.finishLocked(nil)
}

// commitListener is the library's state machine. It hears only how far the log
// is committed.
type commitListener struct{ shard *Shard }

var errOwnSnapshots = errors.New("markers and images are handled outside the library")

func (c commitListener) Apply(entry *hraft.Log) any {
	c.shard.applyThrough(log.Index(entry.Index))
	return nil
}

func (c commitListener) ApplyBatch(entries []*hraft.Log) []any {
	c.Apply(entries[len(entries)-1])
	return make([]any, len(entries))
}

func (commitListener) Snapshot() (hraft.FSMSnapshot, error) { return nil, errOwnSnapshots }
func (commitListener) Restore(io.ReadCloser) error          { return errOwnSnapshots }
