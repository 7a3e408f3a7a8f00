package raft

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

const (
	incomingDir = "log.new"
	outgoingDir = "log.old"
	keyedFile   = "keyed"
)

var keyedFormat = disk.Format{Name: "the ID of an image's keyed state", Magic: "TKEY", Version: 1}

// DeliverImage builds a new log beside a replica's own, and swaps it in. A read of image may
// still be waiting when it returns; the caller must end that.
func (h *Host) DeliverImage(ctx context.Context, m *Message, image io.Reader) (Reply, error) {
	r, s := h.replica(Ref{m.Shard, m.To}), h.Shard(m.Shard)
	if r == nil || s == nil || s.shuns(m.From) || !r.receiving.TryLock() {
		return Reply{}, ErrNoReplica
	}
	defer r.receiving.Unlock()
	incoming := h.FS.PathJoin(h.replicaDir(r.Ref), incomingDir)
	image, abandon := r.interruptible(image, m.From.Node)
	defer abandon()
	var keyed Received
	withExport, err := r.receive(incoming, m, image)
	if err == nil && withExport {
		var chunk []byte
		keyed, err = h.Keyed.Receive(r.Replica, func() (_ []byte, err error) {
			chunk, err = readChunk(image, chunk)
			return chunk, err
		})
	}
	if err != nil {
		return Reply{}, errors.Join(err, h.FS.RemoveAll(incoming))
	} else if keyed != nil {
		defer keyed.Close() //nolint:errcheck // the next start removes what is left
	}
	var reply Reply
	err = r.closeFor(ctx, func(closed *Shard) (err error) {
		reply, err = closed.install(m, keyed)
		return err
	})
	return reply, err
}

// interruptible fails reads once the replica stops or the sender falls silent, so that a
// frozen sender holds nothing up. Its goroutine ends with the call that the image is from.
func (r *replica) interruptible(image io.Reader, from NodeID) (io.Reader, context.CancelFunc) {
	ctx, cancel := r.host.WhileAlive(r.stopping, from)
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(errors.New("the image was abandoned")) })
	go func() {
		_, err := io.CopyBuffer(writer, image, make([]byte, 256<<10))
		writer.CloseWithError(err)
	}()
	return reader, func() { cancel(); reader.CloseWithError(nil) }
}

// receive stores an image up to its export, and reports whether it has one.
func (r *replica) receive(dir string, m *Message, image io.Reader) (withExport bool, err error) {
	chunk, err := readChunk(image, nil)
	if err != nil {
		return false, err
	}
	header, err := imageFormat.Unseal(chunk)
	if err != nil {
		return false, err
	}
	f := disk.ReadFields(header)
	tip, state, withExport := readTip(f), f.Bytes(), f.Uint() != 0
	if err := errors.Join(f.Finish(imageFormat.Name), r.host.FS.RemoveAll(dir)); err != nil {
		return false, err
	}
	store, err := r.host.createStore(r.Shard, dir, tip)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	for chunk = nil; tip.Index < m.Index; _, tip = store.Bounds() {
		if chunk, err = readChunk(image, chunk); err != nil {
			return false, err
		}
		run, err := log.ParseRun(chunk)
		if err == nil {
			err = store.Append(run.Entries)
		}
		if err != nil {
			return false, err
		}
	}
	if marked := readTip(disk.ReadFields(state)); tip != marked || tip.Index != m.Index || tip.Term != m.LogTerm {
		return false, disk.Corruptf("an image ends at %+v, and its marker at %+v", tip, marked)
	}
	return withExport, markerFormat.Store(r.host.FS, r.host.FS.PathJoin(dir, markerFile), state)
}

// install runs on a closed shard. A log that reaches the image's end is kept, as
// it may hold later entries that this replica has acknowledged.
func (s *Shard) install(m *Message, keyed Received) (Reply, error) {
	fs := s.host.FS
	current, err := s.votes.raiseTerm(uint64(m.Term))
	if err != nil {
		return Reply{}, err
	}
	reply := Reply{Term: log.Term(current), OK: log.Term(current) == m.Term}
	term, held := s.store.Term(m.Index)
	if !reply.OK || held && term == m.LogTerm || s.Applied().Index >= m.Index {
		return reply, fs.RemoveAll(fs.PathJoin(s.dir, incomingDir))
	}
	// Keyed state goes first, and is then the commit point: resumeInstall brings the log after it.
	if keyed != nil {
		if err := keyedFormat.Store(fs, fs.PathJoin(s.dir, incomingDir, keyedFile), disk.AppendUints(nil, keyed.ID())); err != nil {
			return Reply{}, err
		}
		if err := keyed.Install(); err != nil {
			return Reply{}, err
		}
	}
	if err := s.giveUp(logDir); err != nil {
		return Reply{}, err
	}
	s.logger.Info("installed an image", "through", m.Index)
	return reply, nil
}

// resumeInstall gives a replica that is about to open the log that goes with its keyed state.
// State that was ahead of its log would pass over the entries that follow a Force.
func (s *Shard) resumeInstall() error {
	fs := s.host.FS
	if err := finishSwap(fs, s.dir); err != nil {
		return err
	}
	body, err := keyedFormat.Load(fs, fs.PathJoin(s.dir, incomingDir, keyedFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	installed, err := s.host.Keyed.Installed(s.self.Replica, disk.ReadFields(body).Uint())
	if err != nil {
		return err
	} else if installed {
		return s.giveUp(logDir)
	}
	return s.giveUp(incomingDir) // its ID may be given out again
}

// giveUp durably leaves a replica with the other of its two logs.
func (s *Shard) giveUp(dir string) error {
	fs := s.host.FS
	if err := disk.Rename(fs, fs.PathJoin(s.dir, dir), fs.PathJoin(s.dir, outgoingDir)); err != nil {
		return err
	}
	return finishSwap(fs, s.dir)
}

// finishSwap completes an install that has moved the old log away. It leaves a partial
// image for the next one to replace.
func finishSwap(fs vfs.FS, dir string) error {
	_, err := fs.Stat(fs.PathJoin(dir, logDir))
	if errors.Is(err, os.ErrNotExist) {
		if _, err := fs.Stat(fs.PathJoin(dir, outgoingDir)); err != nil {
			return disk.MissingIsCorrupt(err)
		}
		err = disk.MissingIsCorrupt(disk.Rename(fs, fs.PathJoin(dir, incomingDir), fs.PathJoin(dir, logDir)))
	} else if err == nil {
		// The last process may have renamed, here or in storing a vote, and not synced.
		err = disk.SyncDir(fs, dir)
	}
	if err != nil {
		return err
	}
	return fs.RemoveAll(fs.PathJoin(dir, outgoingDir))
}
