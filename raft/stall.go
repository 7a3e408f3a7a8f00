package raft

import (
	"sync/atomic"
	"time"
)

// diskStallDefault is far past a busy disk's slowest sync, and leaves clients most of their timeout.
const diskStallDefault = 5 * time.Second

// syncsMax keeps a disk's queue full. Each sync holds a thread, and thousands would starve the node's pulses.
const syncsMax = 64

// diskWatch tells a disk that has stopped from one that is slow: it has had calls to answer, and
// has answered none.
type diskWatch struct {
	slots      chan struct{}
	calls      atomic.Int32
	quietSince atomic.Int64 // by Host.now
	stalled    atomic.Bool
}

// onDisk runs a call that waits for a sync.
func (h *Host) onDisk(call func() error) error {
	if h.disk.calls.Add(1) == 1 {
		h.disk.quietSince.Store(h.now())
	}
	h.disk.slots <- struct{}{}
	err := call()
	<-h.disk.slots
	h.disk.quietSince.Store(h.now())
	h.disk.calls.Add(-1)
	return err
}

// DiskStalled reports whether this node has given up leading for its disk's sake.
func (h *Host) DiskStalled() bool { return h.disk.stalled.Load() }

// reviewDisk takes whether the last review suspected a stall, and returns the same. One alone may
// see a call that has only just begun, or a process that was frozen whole.
func (h *Host) reviewDisk(suspected bool) bool {
	stuck := h.disk.calls.Load() > 0 && h.now()-h.disk.quietSince.Load() > int64(h.diskStall)
	switch stalled := stuck && suspected; {
	case h.disk.stalled.Swap(stalled) == stalled:
	case stalled:
		h.Logger.Error("the disk does not answer, so this node gives up leading", "waited", h.diskStall)
	default:
		h.Logger.Info("the disk answers again")
	}
	return stuck
}
