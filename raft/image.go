package raft

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

// An image is a series of chunks, each after its length as a little-endian u32.
// The first is sealed, and holds the Tip that the entries follow and a marker.
// Then come frames, up to the marker's entry; a shard of commands sends none. If the
// first chunk says so, the chunks of an Export end it.
const (
	chunkBytesMax = 1 << 30

	flushPollFirst = 25 * time.Millisecond
	flushPollMax   = time.Second
)

var imageFormat = disk.Format{Name: "the shard's image", Magic: "TIMG", Version: 1}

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
