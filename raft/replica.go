package raft

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnstore/tarn/log/disk"
)

const (
	choresEveryDefault = 2 * time.Second
	// reopenAfter is the wait after an I/O error, such as a full disk.
	reopenAfter = 3 * time.Second
)

// replica supervises one directory: it opens a Shard there, and opens another
// whenever that one stops for a reason that may pass.
type replica struct {
	Ref
	host     *Host
	stopping context.Context
	cancel   context.CancelFunc
	done     chan struct{}
	closeErr error // read only after done

	undecided   atomic.Int32
	receiving   sync.Mutex // held while an image arrives
	whileClosed chan func(closed *Shard, err error)

	// Guarded by Host.mu.
	shard   *Shard
	failure error
}

// Start runs a stored replica, in place of any other of its shard. It returns
// before the replica is open. Start and Stop must not overlap for one shard.
func (h *Host) Start(ref Ref) {
	h.mu.Lock()
	running := h.replicas[ref.Shard]
	h.mu.Unlock()
	if running != nil && running.Ref == ref {
		return
	} else if running != nil {
		h.Stop(running.Ref)
	}
	ctx, cancel := context.WithCancel(h.ctx)
	r := &replica{Ref: ref, host: h, stopping: ctx, cancel: cancel, done: make(chan struct{}), whileClosed: make(chan func(*Shard, error))}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ctx.Err() == nil {
		h.replicas[ref.Shard] = r
		h.workers.Go(func() { r.supervise(ctx) })
	}
}

// Stop returns once a replica, if it was running, no longer uses its directory.
func (h *Host) Stop(ref Ref) {
	r := h.replica(ref)
	if r == nil {
		return
	}
	r.cancel()
	<-r.done
	h.mu.Lock()
	delete(h.replicas, ref.Shard)
	h.mu.Unlock()
	r.receiving.Lock() // for good: no image may arrive from now on
}

func (h *Host) replica(ref Ref) *replica {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r := h.replicas[ref.Shard]; r != nil && r.Ref == ref {
		return r
	}
	return nil
}

// closeFor has the supervisor close the open Shard, run work on it, and open another. Once work
// has begun, it waits for that whatever becomes of ctx.
func (r *replica) closeFor(ctx context.Context, work func(closed *Shard) error) error {
	outcome := make(chan error, 1)
	select {
	case r.whileClosed <- func(closed *Shard, err error) {
		if err == nil {
			err = work(closed)
		}
		outcome <- err
	}:
		return <-outcome
	case <-r.done:
		return ErrNoReplica
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *replica) publish(s *Shard, failure error) {
	r.host.mu.Lock()
	defer r.host.mu.Unlock()
	r.shard, r.failure = s, failure
	signal(r.host.changed)
}

func (r *replica) supervise(ctx context.Context) {
	defer close(r.done)
	for ctx.Err() == nil {
		err := r.serve(ctx)
		if ctx.Err() != nil {
			r.closeErr = err
		}
		r.publish(nil, err)
		if err == nil {
			continue
		}
		r.host.Logger.Error("a replica stopped", "shard", r.Shard, "replica", r.Replica, "error", err)
		if errors.Is(err, disk.ErrCorrupt) || errors.Is(err, disk.ErrNewer) {
			return
		}
		sleep(ctx, reopenAfter)
	}
}

// serve runs one Shard from open to close.
func (r *replica) serve(ctx context.Context) error {
	r.host.opens <- struct{}{}
	s, err := r.host.openShard(r.Ref, &r.undecided)
	<-r.host.opens
	if err != nil {
		return unreadableIsCorrupt(err)
	}
	r.publish(s, nil)
	s.chores.Go(s.doChores)
	for {
		select {
		case <-s.raft.LeaderCh():
			s.followLibrary()
		case <-s.changed:
			s.followLibrary()
			s.seekElection()
		case work := <-r.whileClosed:
			err := s.close()
			work(s, err)
			return err
		case <-s.ctx.Done():
			return s.close()
		case <-ctx.Done():
			return s.close()
		}
	}
}
