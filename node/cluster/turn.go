package cluster

import (
	"context"
	"sync"
	"time"
)

// turnLasts is for a node to catch up and edit again, and is all that one which dies meanwhile costs the others.
const turnLasts = time.Second

// turn lets changes into the catalog in the order of their arrival at its leader. One that comes too
// late for its version keeps the turn for its next try, or a slower node would lose every race.
type turn struct {
	held chan struct{}

	mu      sync.Mutex
	keptFor uint64 // a change's ID, or 0
	lapse   *time.Timer
}

func (t *turn) take(ctx context.Context, id uint64) error {
	if t.reclaim(id) {
		return nil
	}
	select {
	case t.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *turn) release() { <-t.held }

// keep stands in for release.
func (t *turn) keep(id uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.keptFor, t.lapse = id, time.AfterFunc(turnLasts, func() { t.withdraw(id) })
}

func (t *turn) withdraw(id uint64) {
	if t.reclaim(id) {
		t.release()
	}
}

func (t *turn) reclaim(id uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if id == 0 || t.keptFor != id {
		return false
	}
	t.keptFor = 0
	t.lapse.Stop()
	return true
}
