package raft

import (
	"fmt"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarnstore/tarn/log/disk"
)

const voteFile = "vote"

var voteFormat = disk.Format{Name: "the replica's term and vote", Magic: "TVOT", Version: 1}

// votes is the library's StableStore. The library panics if storing a term fails,
// so a failure instead goes to fail, which silences the replica before it can
// act on what it did not store.
type votes struct {
	fs   vfs.FS
	path string
	fail func(error)
	wait func(call func() error) error // Host.onDisk

	mu             sync.Mutex
	term, voteTerm uint64
	candidate      []byte
	nextVoteTerm   uint64
	floor          ReplicaID // see Host.Force
}

func (v *votes) load() error {
	body, err := voteFormat.Load(v.fs, v.path)
	if err != nil {
		return disk.MissingIsCorrupt(err)
	}
	f := disk.ReadFields(body)
	v.term, v.voteTerm, v.floor, v.candidate = f.Uint(), f.Uint(), ReplicaID(f.Uint()), f.Bytes()
	return f.Finish(voteFormat.Name)
}

func (v *votes) storeLocked() error {
	body := disk.AppendBytes(disk.AppendUints(nil, v.term, v.voteTerm, uint64(v.floor)), v.candidate)
	return v.wait(func() error { return voteFormat.Store(v.fs, v.path, body) })
}

func (v *votes) raiseFloor(floor ReplicaID) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.term, v.floor = v.term+termLeap, floor
	return v.storeLocked()
}

// raiseTerm stores term if it is the highest yet, and returns the highest.
func (v *votes) raiseTerm(term uint64) (uint64, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if term <= v.term {
		return v.term, nil
	}
	v.term = term
	return term, v.storeLocked()
}

// SetUint64 holds a vote's term back for Set, which always follows with the candidate.
func (v *votes) SetUint64(key []byte, value uint64) error {
	switch string(key) {
	case "CurrentTerm":
		if _, err := v.raiseTerm(value); err != nil {
			v.fail(err)
		}
	case "LastVoteTerm":
		v.mu.Lock()
		defer v.mu.Unlock()
		v.nextVoteTerm = value
	default:
		return fmt.Errorf("unknown Raft setting %q", key)
	}
	return nil
}

func (v *votes) Set(key, candidate []byte) error {
	if string(key) != "LastVoteCand" {
		return fmt.Errorf("unknown Raft setting %q", key)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.voteTerm, v.candidate = v.nextVoteTerm, candidate
	err := v.storeLocked()
	if err != nil {
		v.fail(err)
	}
	return err
}

func (v *votes) GetUint64(key []byte) (uint64, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if string(key) == "CurrentTerm" {
		return v.term, nil
	}
	return v.voteTerm, nil
}

func (v *votes) Get([]byte) ([]byte, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.candidate) == 0 {
		return nil, nil
	}
	return v.candidate, nil
}
