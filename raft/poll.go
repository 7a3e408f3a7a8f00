package raft

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	pollTimeout = time.Second
	// widenAfter is how long a poll leaves the other voters in peace.
	widenAfter = 5 * time.Millisecond
)

// polling is one question to a shard's voters.
type polling struct {
	shard   *Shard
	message Message
	agrees  func(Reply) bool
	needed  int
	ctx     context.Context
	end     context.CancelFunc
	calls   sync.WaitGroup

	mu     sync.Mutex
	spared []Member
	open   int // voters who have not answered
	agreed []ReplicaID
	timer  *time.Timer
	slow   bool
}

// poll sends m to the other voters, and reports whether, with this replica, a majority agrees,
// and who did. It returns as soon as that is known. Given an earlier poll's majority as usual, it
// asks the rest only if one of those is slow or does not agree.
//
// Every read pays for one, so in the usual case it starts no goroutine.
func (s *Shard) poll(m Message, usual []ReplicaID, agrees func(Reply) bool) (agreed []ReplicaID, majority bool) {
	voters := s.voters()
	p := &polling{shard: s, message: m, agrees: agrees, needed: len(voters)/2 + 1, open: len(voters)}
	p.ctx, p.end = context.WithCancel(s.ctx)
	var asked []Member
	p.mu.Lock()
	for _, voter := range voters {
		switch {
		case voter.Replica == s.self.Replica:
			p.agreed, p.open = append(p.agreed, voter.Replica), p.open-1
		case len(usual) == 0 || slices.Contains(usual, voter.Replica):
			asked = append(asked, voter)
		default:
			p.spared = append(p.spared, voter)
		}
	}
	if p.timer = time.AfterFunc(widenAfter, p.tick); p.decideLocked() {
		asked = nil
	} else if len(p.agreed)+len(asked) < p.needed {
		asked, p.spared = append(asked, p.spared...), nil
	}
	p.mu.Unlock()
	for i, voter := range asked {
		if i < len(asked)-1 {
			p.calls.Go(func() { p.ask(voter) })
		} else {
			p.ask(voter)
		}
	}
	<-p.ctx.Done()
	p.mu.Lock()
	p.timer.Stop()
	agreed, p.spared = slices.Clone(p.agreed), nil
	p.mu.Unlock()
	p.calls.Wait()
	return agreed[:min(len(agreed), p.needed)], len(agreed) >= p.needed
}

func (p *polling) ask(voter Member) {
	agrees := p.shard.host.Alive(voter.Node)
	if own := p.message; agrees {
		reply, err := p.shard.send(p.ctx, voter, &own)
		agrees = err == nil && p.agrees(reply)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open--; agrees {
		p.agreed = append(p.agreed, voter.Replica)
	}
	if !p.decideLocked() && !agrees {
		p.widenLocked()
	}
}

// decideLocked ends the poll if its outcome is known.
func (p *polling) decideLocked() bool {
	known := len(p.agreed) >= p.needed || len(p.agreed)+p.open < p.needed
	if known {
		p.end()
	}
	return known
}

func (p *polling) widenLocked() {
	for _, voter := range p.spared {
		p.calls.Go(func() { p.ask(voter) })
	}
	p.spared = nil
}

// tick widens the poll the first time, and ends it the second.
func (p *polling) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.slow || p.ctx.Err() != nil {
		p.end()
		return
	}
	p.slow = true
	p.widenLocked()
	p.timer.Reset(pollTimeout - widenAfter)
}
