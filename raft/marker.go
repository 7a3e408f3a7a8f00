package raft

import (
	"bytes"
	"cmp"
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
	// An unread log is trimmed at each marker, which costs a flush of keyed state.
	unreadMarkerBytes = 16 << 20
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
	body = disk.AppendUints(body, uint64(st.lastRows), uint64(st.origin), st.hash)
	for _, part := range [][]byte{st.members, st.settings, st.producers.Encode(nil), machine} {
		body = disk.AppendBytes(body, part)
	}
	// A shard that knows no transaction ends here.
	if !st.owners.Empty() {
		body = disk.AppendBytes(body, st.owners.Encode(nil))
	}
	return body
}

// decode restores st.machine too, if there is one.
func (st *state) decode(body []byte) (err error) {
	f := disk.ReadFields(body)
	st.tip, st.membersIndex, st.settingsIndex = readTip(f), log.Index(f.Uint()), log.Index(f.Uint())
	st.lastChange, st.lastRows, st.origin = log.Index(f.Uint()), log.Index(f.Uint()), log.Index(f.Uint())
	st.hash, st.members, st.settings = f.Uint(), f.Bytes(), f.Bytes()
	producers, machine := f.Bytes(), f.Bytes()
	if st.owners = new(log.Owners); f.More() {
		st.owners, err = log.DecodeOwners(f.Bytes())
	}
	if err := cmp.Or(f.Finish(markerFormat.Name), err); err != nil {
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
	s.state = state{producers: new(log.Producers), owners: new(log.Owners), machine: s.host.NewMachine(s.id)}
	if base := s.HotStart(); base.Index == 0 {
		s.state.tip = base
	}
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

func (s *Shard) markedIndex() log.Index {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.marked.tip.Index
}

// markerDue returns the applied index if a marker is due, and else 0. When closing, one is if
// anything is new. So it is in the metadata group, so that a node restarts with a recent catalog.
func (s *Shard) markerDue(r Retention, closing bool) log.Index {
	bytesMax := s.host.MarkerBytes
	if r.Unread {
		bytesMax = min(bytesMax, unreadMarkerBytes)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	entries := s.state.tip.Index - s.marked.tip.Index
	if entries > 0 && (closing || s.id == MetadataShard || entries >= markerEntries || s.unmarkedBytes >= bytesMax) {
		return s.state.tip.Index
	}
	return 0
}

// markThrough stores a marker, unless the last one covers an applied index.
func (s *Shard) markThrough(index log.Index) error {
	s.marking.Lock()
	defer s.marking.Unlock()
	if s.markedIndex() >= index {
		return nil
	}
	s.mu.Lock()
	next, body := s.state.marker(), s.state.encode()
	s.unmarkedBytes = 0
	s.mu.Unlock()

	if err := markerFormat.Store(s.host.FS, s.markerPath(), body); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.marked = next
	return nil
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
