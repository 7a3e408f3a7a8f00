package raft

import (
	"context"
	"sync"
	"time"
)

// Pace holds all its users together to a rate. The zero value sets no limit.
type Pace struct {
	mu             sync.Mutex
	bytesPerSecond int64
	paidOff        time.Time     // when the bytes so far have had their time
	changed        chan struct{} // closed, and replaced, with the rate
}

// SetRate takes 0 for no limit. A new rate forgives what is owed, which at a rate that was set
// far too low can be days.
func (p *Pace) SetRate(bytesPerSecond int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if bytesPerSecond == p.bytesPerSecond {
		return
	} else if p.changed != nil {
		close(p.changed)
	}
	p.bytesPerSecond, p.paidOff, p.changed = bytesPerSecond, time.Time{}, make(chan struct{})
}

// Wait returns once the bytes of earlier calls have had their time.
func (p *Pace) Wait(ctx context.Context, bytes int) error {
	for ctx.Err() == nil {
		wait, changed := p.take(bytes)
		if wait == 0 {
			return nil
		}
		select {
		case <-time.After(wait):
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// take charges for some bytes only if they may go now.
func (p *Pace) take(bytes int) (wait time.Duration, changed <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if now.Before(p.paidOff) {
		return p.paidOff.Sub(now), p.changed
	}
	if p.bytesPerSecond > 0 {
		p.paidOff = now.Add(time.Duration(bytes) * time.Second / time.Duration(p.bytesPerSecond))
	}
	return 0, nil
}
