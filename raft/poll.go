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

// poll sends m to the other voters, and reports whether, with this replica, a majority agrees,
// and who did. It returns as soon as that is known. Given an earlier poll's majority as usual, it
// asks the rest only if one of those is slow or does not agree.
func (s *Shard) poll(m Message, usual []ReplicaID, agrees func(Reply) bool) (agreed []ReplicaID, majority bool) {
	type answer struct {
		from   ReplicaID
		agrees bool
	}
	voters := s.voters()
	ctx, cancel := context.WithTimeout(s.ctx, pollTimeout)
	var calls sync.WaitGroup
	defer calls.Wait()
	defer cancel()
	answers := make(chan answer, len(voters))
	ask := func(voter Member) {
		if voter.Replica == s.self.Replica || !s.host.Alive(voter.Node) {
			answers <- answer{voter.Replica, voter.Replica == s.self.Replica}
			return
		}
		own := m
		calls.Go(func() {
			reply, err := s.send(ctx, voter, &own)
			answers <- answer{voter.Replica, err == nil && agrees(reply)}
		})
	}
	var spared []Member
	for _, voter := range voters {
		if len(usual) == 0 || slices.Contains(usual, voter.Replica) {
			ask(voter)
		} else {
			spared = append(spared, voter)
		}
	}
	slow := time.NewTimer(widenAfter)
	defer slow.Stop()
	needed := len(voters)/2 + 1
	for open := len(voters); len(agreed) < needed && len(agreed)+open >= needed; {
		select {
		case a := <-answers:
			if open--; a.agrees {
				agreed = append(agreed, a.from)
				continue
			}
		case <-slow.C:
		}
		for _, voter := range spared {
			ask(voter)
		}
		spared = nil
	}
	return agreed, len(agreed) == needed
}
