package raft

import (
	"bytes"
	"errors"
	"io"
	"os"

	hraft "github.com/hashicorp/raft"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

const (
	markerFile = "marker"

	// These bound what a restart reads again.
	markerBytesDefault = 64 << 20
	markerEntries      = 8192
	// A shard that trims keeps this many entries before its marker, so that a
	// follower just behind needs no image.
	trailingEntries = 256
)

var markerFormat = disk.Format{Name: "the shard's marker", Magic: "TMRK", Version: 1}

// marker is what the library and an image need to know of the stored marker.
type marker struct {
	tip          log.Tip
	members      []byte
	membersIndex log.Index
}

func (st *state) marker() marker { return marker{st.tip, st.members, st.membersIndex} }

func encodeTip(t log.Tip) []byte {
	return disk.AppendUints(nil, uint64(t.Index), uint64(t.Term), uint64(t.End), uint64(t.Time))
}

func readTip(f *disk.Fields) log.Tip {
	return log.Tip{Index: log.Index(f.Uint()), Term: log.Term(f.Uint()), End: log.Offset(f.Uint()), Time: log.Micros(f.Uint())}
}

func (st *state) encode() []byte {
	var machine []byte
	if st.machine != nil {
		machine = st.machine.Encode()
	}
	body := disk.AppendUints(encodeTip(st.tip), uint64(st.membersIndex), uint64(st.settingsIndex), uint64(st.lastChange))
	for _, part := range [][]byte{st.members, st.settings, st.producers.Encode(nil), machine} {
		body = disk.AppendBytes(body, part)
	}
	return body
}

// decode restores st.machine too, if there is one.
func (st *state) decode(body []byte) (err error) {
	f := disk.ReadFields(body)
	st.tip, st.membersIndex, st.settingsIndex = readTip(f), log.Index(f.Uint()), log.Index(f.Uint())
	st.lastChange, st.members, st.settings = log.Index(f.Uint()), f.Bytes(), f.Bytes()
	producers, machine := f.Bytes(), f.Bytes()
	if err := f.Finish(markerFormat.Name); err != nil {
		return err
	}
	if st.producers, err = log.DecodeProducers(producers); err != nil || st.machine == nil {
		return err
	}
	return st.machine.Restore(machine)
}

func (s *Shard) markerPath() string { return s.host.FS.PathJoin(s.dir, logDir, markerFile) }

// loadState starts from the marker, and queues the entries after it.
func (s *Shard) loadState() error {
	s.state = state{producers: new(log.Producers), machine: s.host.NewMachine(s.id)}
	body, err := markerFormat.Load(s.host.FS, s.markerPath())
	if err == nil {
		err = s.state.decode(body)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	s.marked = s.state.marker()
	if term, ok := s.store.Term(s.marked.tip.Index); !ok || term != s.marked.tip.Term {
		return disk.Corruptf("the log lacks entry %d, where its marker stands", s.marked.tip.Index)
	}
	_, tip := s.store.Bounds()
	for next := s.marked.tip.Index + 1; next <= tip.Index; {
		run, err := s.store.Read(next, tip.Index, readBytesMax)
		if err != nil {
			return err
		}
		for i := range run.Entries {
			e, err := summarize(&run.Entries[i])
			if err != nil {
				return err
			}
			s.unapplied = append(s.unapplied, e)
		}
		next += log.Index(len(run.Entries))
	}
	return nil
}

// mark stores a marker if one is due, or, when closing, if anything is new. The
// metadata group is always due, so that a node restarts with a recent catalog.
func (s *Shard) mark(closing bool) error {
	s.mu.Lock()
	entries := s.state.tip.Index - s.marked.tip.Index
	due := closing || s.id == MetadataShard || entries >= markerEntries || s.unmarkedBytes >= s.host.MarkerBytes
	if entries == 0 || !due {
		s.mu.Unlock()
		return nil
	}
	next, body := s.state.marker(), s.state.encode()
	s.unmarkedBytes = 0
	s.mu.Unlock()

	if err := markerFormat.Store(s.host.FS, s.markerPath(), body); err != nil {
		return err
	}
	s.mu.Lock()
	s.marked = next
	s.mu.Unlock()
	if !s.trims() || next.tip.Index <= trailingEntries || closing && s.keyed != nil {
		return nil
	}
	through := next.tip.Index - trailingEntries
	if s.LastChange() > 0 {
		durable, err := s.keyed.Durable()
		if err != nil {
			return err
		}
		through = min(through, durable)
	}
	return s.store.TrimThrough(through)
}

func (s *Shard) trims() bool {
	return s.Machine() != nil || s.host.Unread != nil && s.host.Unread(s.id)
}

// markerStore shows the library the latest marker as its only snapshot.
type markerStore struct{ shard *Shard }

func (m markerStore) List() ([]*hraft.SnapshotMeta, error) {
	m.shard.mu.Lock()
	marked := m.shard.marked
	m.shard.mu.Unlock()
	if marked.tip.Index == 0 {
		return nil, nil
	}
	return []*hraft.SnapshotMeta{{
		Version: hraft.SnapshotVersionMax, ID: markerFile,
		Index: uint64(marked.tip.Index), Term: uint64(marked.tip.Term),
		Configuration: hraft.DecodeConfiguration(marked.members), ConfigurationIndex: uint64(marked.membersIndex),
	}}, nil
}

// Open gives no content: the transport builds the image itself.
func (m markerStore) Open(string) (*hraft.SnapshotMeta, io.ReadCloser, error) {
	list, err := m.List()
	if len(list) == 0 {
		return nil, nil, errors.Join(err, os.ErrNotExist)
	}
	return list[0], io.NopCloser(bytes.NewReader(nil)), nil
}

func (markerStore) Create(hraft.SnapshotVersion, uint64, uint64, hraft.Configuration, uint64, hraft.Transport) (hraft.SnapshotSink, error) {
	return nil, errOwnSnapshots
}
