package raft

import (
	"errors"
	"fmt"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

// Ref names a replica's directory.
type Ref struct {
	Shard   ShardID
	Replica ReplicaID
}

func (r Ref) String() string { return fmt.Sprintf("%d-%d", r.Shard, r.Replica) }

func (h *Host) replicaDir(ref Ref) string { return h.FS.PathJoin(h.Dir, ref.String()) }

// Stored lists the replicas on disk.
func (h *Host) Stored() ([]Ref, error) {
	if err := disk.MakeDir(h.FS, h.Dir); err != nil {
		return nil, err
	}
	names, err := h.FS.List(h.Dir)
	var refs []Ref
	for _, name := range names {
		var ref Ref
		if _, err := fmt.Sscanf(name, "%d-%d", &ref.Shard, &ref.Replica); err == nil && ref.String() == name {
			refs = append(refs, ref)
		}
	}
	return refs, err
}

// Create stores an empty replica, replacing any half-made one. The caller must know
// that it has never run, or it would forget its votes. Each of a shard's founders is
// given the same list of them, so that any majority can start it; later replicas get none.
// All are given the same base, whose End and Time are where the log's offsets and times start.
func (h *Host) Create(ref Ref, founders []Member, base log.Tip) error {
	dir := h.replicaDir(ref)
	if err := h.FS.RemoveAll(dir); err != nil {
		return err
	}
	store, err := h.createStore(ref.Shard, h.FS.PathJoin(dir, logDir), log.Tip{End: base.End, Time: base.Time})
	if err != nil {
		return err
	}
	v := &votes{fs: h.FS, path: h.FS.PathJoin(dir, voteFile), wait: h.onDisk}
	if len(founders) > 0 {
		v.term = 1
		first := log.Header{Kind: log.KindMembers, Index: 1, Term: 1, Offset: base.End, Time: base.Time}
		err = store.Append([]log.Entry{log.NewEntry(first, encodeMembers(founders))})
	}
	if err := errors.Join(err, store.Close()); err != nil {
		return err
	}
	return v.storeLocked()
}

func (h *Host) abandon(ref Ref) {
	h.Stop(ref)
	h.journal.Abandon(h.FS.PathJoin(h.replicaDir(ref), logDir))
}

// Delete stops a replica and removes its data.
func (h *Host) Delete(ref Ref) error {
	h.abandon(ref)
	if err := h.FS.RemoveAll(h.replicaDir(ref)); err != nil {
		return err
	}
	return disk.SyncDir(h.FS, h.Dir)
}

// SetAside stops a replica and moves its data into another directory.
func (h *Host) SetAside(ref Ref, into string) error {
	h.abandon(ref)
	if err := disk.MakeDir(h.FS, into); err != nil {
		return err
	}
	return disk.Rename(h.FS, h.replicaDir(ref), h.FS.PathJoin(into, ref.String()))
}
