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
	paidOff        time.Time // when the bytes so far have had their time
}

// SetRate takes 0 for no limit.
func (p *Pace) SetRate(bytesPerSecond int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bytesPerSecond = bytesPerSecond
}

// Wait returns once the bytes of earlier calls have had their time.
func (p *Pace) Wait(ctx context.Context, bytes int) error {
	p.mu.Lock()
	now := time.Now()
	wait := max(0, p.paidOff.Sub(now))
	if p.bytesPerSecond > 0 {
		p.paidOff = now.Add(wait + time.Duration(bytes)*time.Second/time.Duration(p.bytesPerSecond))
	}
	if p.mu.Unlock(); wait > 0 {
		sleep(ctx, wait)
	}
	return ctx.Err()
}
