package raft

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

// An image is a series of chunks, each after its length as a little-endian u32.
// The first is sealed, and holds the Tip that the entries follow and a marker.
// Then come frames, up to the marker's entry; a shard of commands sends none. If the
// first chunk says so, the chunks of an Export end it.
const (
	incomingDir   = "log.new"
	outgoingDir   = "log.old"
	keyedFile     = "keyed"
	chunkBytesMax = 1 << 30

	flushPollFirst = 25 * time.Millisecond
	flushPollMax   = time.Second
)

var (
	imageFormat = disk.Format{Name: "the shard's image", Magic: "TIMG", Version: 1}
	keyedFormat = disk.Format{Name: "the ID of an image's keyed state", Magic: "TKEY", Version: 1}
)

func writeChunk(w io.Writer, chunk []byte) error {
	if _, err := w.Write(binary.LittleEndian.AppendUint32(nil, uint32(len(chunk)))); err != nil {
		return err
	}
	_, err := w.Write(chunk)
	return err
}

// readChunk reuses buffer, and grows it only as bytes really arrive.
func readChunk(r io.Reader, buffer []byte) ([]byte, error) {
	var length [4]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return nil, err
	}
	size := int(binary.LittleEndian.Uint32(length[:]))
	if size == 0 || size > chunkBytesMax {
		return nil, disk.Corruptf("an image has a chunk of %d bytes", size)
	}
	for buffer = buffer[:0]; len(buffer) < size; {
		start, step := len(buffer), min(size-len(buffer), 2*readBytesMax)
		buffer = slices.Grow(buffer, step)[:start+step]
		if _, err := io.ReadFull(r, buffer[start:]); err != nil {
			return nil, err
		}
	}
	return buffer, nil
}

// sendImage waits its turn before it reads any rows. A shard whose entries nobody reads is small,
// and does not wait. The library takes the image to end at marked.
func (s *Shard) sendImage(ctx context.Context, to Member, term log.Term, marked log.Index) (Reply, error) {
	s.imaging.Add(1)
	defer s.imaging.Add(-1)
	// A voter may be needed for the next commit, and the catalog for everything.
	member, _ := findMember(s.Members(), to.Replica)
	small := s.retention().Unread
	pace, paced := new(Pace), !member.Voter && !small
	if paced {
		pace = &s.host.Copying
	}
	if turns := s.host.peer(to.Node).images[paced]; !small {
		if err := turns.Acquire(ctx, 1); err != nil {
			return Reply{}, err
		}
		defer turns.Release(1)
	}
	if log.Term(s.raft.CurrentTerm()) != term {
		return Reply{}, errSuperseded
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stuck := time.AfterFunc(callTimeout, cancel)
	defer stuck.Stop()
	// The export must not end before the entries start, so their start is taken first.
	base, err := s.imageStart(ctx)
	if err != nil {
		return Reply{}, err
	}
	var export Export
	if s.LastChange() > 0 {
		if export, err = s.keyed.Export(); err != nil {
			return Reply{}, err
		}
		defer export.Close() //nolint:errcheck // only read
	}
	m, write := s.image(to, term, base, export)
	reply, err := s.host.Transport.DeliverImage(ctx, to.Node, m, func(w io.Writer) error {
		return write(watchedWriter{w, s.host, stuck, func(bytes int) error { return pace.Wait(ctx, bytes) }})
	})
	if err == nil && reply.OK {
		s.noteProgress(to, term, m.Index, marked, time.Time{})
	}
	return reply, err
}

// imageStart leaves out what is archived, whether or not this replica still keeps it. It waits
// until keyed state is known to have got that far.
func (s *Shard) imageStart(ctx context.Context) (log.Tip, error) {
	base, archived := s.HotStart(), s.archived(s.retention())
	start := max(base.Index, archived)
	for delay := flushPollFirst; ; delay = min(2*delay, flushPollMax) {
		durable, err := s.durableThrough(start)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return log.Tip{}, err
		} else if durable == start {
			break
		}
		sleep(ctx, delay)
	}
	if start == base.Index {
		return base, nil
	}
	run, err := s.store.Read(start, start, 0)
	if err != nil {
		return log.Tip{}, s.stopIfDamaged(err)
	}
	return run.Entries[0].Tip(), nil
}

// watchedWriter puts off a timer for as long as bytes flow.
type watchedWriter struct {
	io.Writer
	host  *Host
	stuck *time.Timer
	wait  func(bytes int) error
}

func (w watchedWriter) Write(p []byte) (int, error) {
	w.stuck.Stop()
	if err := w.wait(len(p)); err != nil {
		return 0, err
	}
	w.stuck.Reset(callTimeout)
	n, err := w.Writer.Write(p)
	if err == nil {
		w.stuck.Reset(callTimeout)
		w.host.imageMovedAt.Store(w.host.now())
	}
	return n, err
}

// image describes all that is applied now, and returns a function that streams it. That
// needs no lock, since committed entries never change. If they are trimmed meanwhile, it fails.
func (s *Shard) image(to Member, term log.Term, base log.Tip, export Export) (*Message, func(io.Writer) error) {
	s.mu.Lock()
	tip, state := s.state.tip, s.state.encode()
	s.mu.Unlock()
	if s.Machine() != nil {
		base = tip
	}
	m := &Message{Kind: KindImage, Shard: s.id, From: s.self, To: to.Replica, Term: term, Index: tip.Index, LogTerm: tip.Term}
	return m, func(w io.Writer) error {
		var exports uint64
		if export != nil {
			exports = 1
		}
		err := writeChunk(w, imageFormat.Seal(disk.AppendUints(disk.AppendBytes(encodeTip(base), state), exports)))
		for next := base.Index + 1; err == nil && next <= tip.Index; {
			var run log.Run
			if run, err = s.store.Read(next, tip.Index, readBytesMax); err != nil {
				return s.stopIfDamaged(err)
			}
			err, next = writeChunk(w, run.Frames), next+log.Index(len(run.Entries))
		}
		if err != nil || export == nil {
			return err
		}
		return export.Chunks(func(chunk []byte) error { return writeChunk(w, chunk) })
	}
}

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
	installed := make(chan error, 1)
	select {
	case r.whileClosed <- func(closed *Shard, err error) {
		if err == nil {
			reply, err = closed.install(m, keyed)
		}
		installed <- err
	}:
		err := <-installed
		return reply, err
	case <-r.done:
		return Reply{}, ErrNoReplica
	case <-ctx.Done():
		return Reply{}, ctx.Err()
	}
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
