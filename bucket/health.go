package bucket

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// stallMaxDefault leaves a client time to reach the next leader.
	stallMaxDefault = 15 * time.Second
	// After a failure Pebble leaves a part of its files alone for some minutes.
	failureLasts = 10 * time.Minute
	logEvery     = 5 * time.Second
)

// health hears of Pebble's troubles. A write that waits for a failing flush or compaction cannot
// be interrupted, and its bucket would lead on without serving. So that ends the process.
type health struct {
	Options
	metDamage atomic.Bool

	mu       sync.Mutex
	failedAt time.Time
	loggedAt time.Time
	stall    *time.Timer // while writes are stalled
}

func (h *health) listener() *pebble.EventListener {
	return &pebble.EventListener{
		DataCorruption: h.damaged, BackgroundError: h.failed,
		WriteStallBegin: func(pebble.WriteStallBeginInfo) { h.setStalled(true) },
		WriteStallEnd:   func() { h.setStalled(false) },
	}
}

// damaged replaces Pebble's default, which ends the process. The read that met the damage fails too.
func (h *health) damaged(info pebble.DataCorruptionInfo) {
	defer h.metDamage.Store(true)
	file, err := h.FS.Create(h.FS.PathJoin(h.Dir, damagedFile), vfs.WriteCategoryUnspecified)
	if err == nil {
		err = file.Close()
	}
	h.Logger.Error("a file of the tables is damaged; restart this node to rebuild them", "file", info.Path, "error", errors.Join(info.Details, err))
}

// failed logs sparingly, since Pebble tries again at once.
func (h *health) failed(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failedAt = time.Now(); h.failedAt.Sub(h.loggedAt) > logEvery {
		h.loggedAt = h.failedAt
		h.Logger.Error("the tables' files cannot be written", "error", err)
	}
}

func (h *health) setStalled(stalled bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stall != nil {
		h.stall.Stop()
	}
	if h.stall = nil; stalled {
		h.stall = time.AfterFunc(cmp.Or(h.stallMax, stallMaxDefault), h.judgeStall)
	}
}

// judgeStall bears with one that comes from a slow disk alone.
func (h *health) judgeStall() {
	h.mu.Lock()
	hopeless := h.stall != nil && time.Since(h.failedAt) < failureLasts
	if h.stall != nil && !hopeless {
		h.stall.Reset(cmp.Or(h.stallMax, stallMaxDefault))
	}
	h.mu.Unlock()
	if hopeless {
		h.Fatalf("its writes wait for files that cannot be written")
	}
}

// Infof, Errorf and Fatalf implement pebble.Logger.
func (h *health) Infof(format string, args ...any)  { h.Logger.Debug(fmt.Sprintf(format, args...)) }
func (h *health) Errorf(format string, args ...any) { h.Logger.Error(fmt.Sprintf(format, args...)) }

// Fatalf is also what Pebble calls when it cannot write its manifest.
func (h *health) Fatalf(format string, args ...any) {
	h.Errorf("the store of tables cannot go on, so this node stops: "+format, args...)
	if h.exit == nil {
		os.Exit(1)
	}
	h.exit()
}
