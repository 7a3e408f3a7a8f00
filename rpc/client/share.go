package client

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// gatherMax bounds what sharing adds to a Get, on a slow link or behind a call that hangs.
const gatherMax = 2 * time.Millisecond

// sharer lets the keys that are wanted of a bucket during one call travel together in the next.
// A key never joins a call that has left, so it still sees every earlier write.
type sharer struct {
	ask func(context.Context, []*lookup) error

	mu        sync.Mutex
	underWay  int
	gathering *sharedCall
}

type sharedCall struct {
	wanted  []*lookup
	waiting int // callers that have not given up; under sharer.mu
	ctx     context.Context
	cancel  context.CancelFunc
	overdue *time.Timer

	done chan struct{}
	err  error
}

// find fills in l. After an error, l may still be written to.
func (s *sharer) find(ctx context.Context, l *lookup) error {
	s.mu.Lock()
	if s.underWay == 0 {
		s.underWay++
		s.mu.Unlock()
		defer func() {
			if next := s.returned(); next != nil {
				go s.send(next)
			}
		}()
		return s.ask(ctx, []*lookup{l})
	}
	call := s.joinLocked(ctx, l)
	s.mu.Unlock()
	select {
	case <-call.done:
		return call.err
	case <-ctx.Done():
		s.leave(call)
		return publicError(context.Cause(ctx))
	}
}

func (s *sharer) joinLocked(ctx context.Context, l *lookup) *sharedCall {
	call := s.gathering
	if call == nil {
		call = &sharedCall{done: make(chan struct{})}
		call.ctx, call.cancel = context.WithCancel(context.WithoutCancel(ctx))
		call.overdue = time.AfterFunc(gatherMax, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if s.gathering == call {
				go s.send(s.departLocked())
			}
		})
		s.gathering = call
	}
	call.wanted = append(call.wanted, l)
	call.waiting++
	return call
}

// leave ends a call with its last caller.
func (s *sharer) leave(call *sharedCall) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if call.waiting--; call.waiting > 0 {
		return
	}
	call.cancel()
	if s.gathering == call {
		s.gathering = nil
	}
}

// returned gives the call that has gathered meanwhile, if any, which must then be sent.
func (s *sharer) returned() *sharedCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.underWay--; s.gathering == nil {
		return nil
	}
	return s.departLocked()
}

func (s *sharer) departLocked() *sharedCall {
	call := s.gathering
	s.gathering = nil
	s.underWay++
	call.overdue.Stop()
	return call
}

// send goes on with the following calls, since a new goroutine would first have to grow its stack.
func (s *sharer) send(call *sharedCall) {
	for ; call != nil; call = s.returned() {
		call.err = s.ask(call.ctx, call.wanted)
		call.cancel()
		close(call.done)
		runtime.Gosched() // so that the callers who were just answered can join the next call
	}
}
