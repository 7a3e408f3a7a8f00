package raft

import (
	"slices"
	"strconv"
	"strings"
	"time"

	hraft "github.com/hashicorp/raft"

	"github.com/tarnstore/tarn/log"
)

const (
	// A follower that had every committed entry this recently counts as caught up.
	caughtUpWithin = 2 * time.Second
	enqueueTimeout = 100 * time.Millisecond
)

// Member is one replica of a shard.
type Member struct {
	Replica ReplicaID `json:"replica"`
	Node    NodeID    `json:"node"`
	Voter   bool      `json:"voter"`
}

func (m Member) serverID() hraft.ServerID {
	return hraft.ServerID(strconv.FormatUint(uint64(m.Replica), 10))
}

// address includes the replica because the library wants addresses unique, and a
// damaged replica's successor may be on the same node.
func (m Member) address() hraft.ServerAddress {
	return hraft.ServerAddress(strconv.FormatUint(uint64(m.Node), 10) + "/" + string(m.serverID()))
}

// memberAt reverses address. Anything else gives IDs that match nothing.
func memberAt(address hraft.ServerAddress) Member {
	node, replica, _ := strings.Cut(string(address), "/")
	nodeID, _ := strconv.ParseUint(node, 10, 64)
	replicaID, _ := strconv.ParseUint(replica, 10, 64)
	return Member{Replica: ReplicaID(replicaID), Node: NodeID(nodeID)}
}

func encodeMembers(members []Member) []byte {
	var c hraft.Configuration
	for _, m := range members {
		server := hraft.Server{ID: m.serverID(), Address: m.address(), Suffrage: hraft.Nonvoter}
		if m.Voter {
			server.Suffrage = hraft.Voter
		}
		c.Servers = append(c.Servers, server)
	}
	return hraft.EncodeConfiguration(c)
}

// Members is the latest configuration in this replica's log, committed or not.
func (s *Shard) Members() []Member { return decodeMembers(s.raft.GetConfiguration().Configuration()) }

func decodeMembers(c hraft.Configuration) []Member {
	members := make([]Member, len(c.Servers))
	for i, server := range c.Servers {
		members[i] = memberAt(server.Address)
		members[i].Voter = server.Suffrage == hraft.Voter
	}
	return members
}

func (s *Shard) voters() []Member {
	return slices.DeleteFunc(s.Members(), func(m Member) bool { return !m.Voter })
}

func findMember(members []Member, replica ReplicaID) (Member, bool) {
	for _, m := range members {
		if m.Replica == replica {
			return m, true
		}
	}
	return Member{}, false
}

// progress is what a leader has seen of one follower.
type progress struct {
	term       log.Term
	match      log.Index
	sent       log.Index // the library goes on after this; an image can bring match further
	caughtUpAt time.Time
}

// CaughtUp reports whether a member is alive and has, or just had, all committed entries.
func (l *Leader) CaughtUp(m Member) bool {
	s := l.shard
	if m.Replica == s.self.Replica {
		return true
	}
	s.mu.Lock()
	p, applied := s.followers[m.Replica], s.state.tip.Index
	s.mu.Unlock()
	return s.host.Alive(m.Node) && p.term == l.term && (p.match >= applied || time.Since(p.caughtUpAt) < caughtUpWithin)
}

// Has reports whether the committed members are exactly those wanted.
func (l *Leader) Has(want []Member) bool {
	have := l.shard.Members()
	_, settled := l.shard.membersIndex()
	return settled && len(have) == len(want) && !slices.ContainsFunc(want, func(m Member) bool { return !slices.Contains(have, m) })
}

// membersIndex is the applied configuration's, and whether no later one is in the log.
func (s *Shard) membersIndex() (log.Index, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.membersIndex, !slices.ContainsFunc(s.unapplied, func(e summary) bool { return e.Kind == log.KindMembers })
}

// StepToward starts the next safe change of members, and reports whether there was
// one. Newcomers join without a vote. Nobody is promoted, demoted or removed until
// every new voter has caught up, so an even count lasts only moments.
func (l *Leader) StepToward(want []Member) bool {
	s := l.shard
	index, settled := s.membersIndex()
	if !settled || slices.ContainsFunc(want, s.shuns) {
		return false
	}
	have, previous := s.Members(), uint64(index)
	var promotions []Member
	for _, m := range want {
		now, present := findMember(have, m.Replica)
		if !present {
			s.raft.AddNonvoter(m.serverID(), m.address(), previous, enqueueTimeout)
			return true
		}
		if m.Voter && !now.Voter {
			promotions = append(promotions, m)
		}
	}
	if slices.ContainsFunc(promotions, func(m Member) bool { return !l.CaughtUp(m) }) {
		return false
	}
	if len(promotions) > 0 {
		s.raft.AddVoter(promotions[0].serverID(), promotions[0].address(), previous, enqueueTimeout)
		return true
	}
	return l.shed(have, want, previous)
}

// shed takes away one vote or replica that is not wanted, if a majority of the
// wanted voters is there to carry on.
func (l *Leader) shed(have, want []Member, previous uint64) bool {
	s := l.shard
	voters := slices.DeleteFunc(slices.Clone(want), func(m Member) bool { return !m.Voter })
	ready := slices.DeleteFunc(slices.Clone(voters), func(m Member) bool { return !l.CaughtUp(m) })
	if len(ready) <= len(voters)/2 {
		return false
	}
	if _, stays := findMember(voters, s.self.Replica); !stays {
		return l.HandOver(s.ctx, ready) == nil
	}
	surplus := slices.DeleteFunc(have, func(m Member) bool { return slices.Contains(want, m) })
	if len(surplus) == 0 {
		return false
	}
	// Shedding a healthy voter before a dead one could cost the quorum.
	m := surplus[max(0, slices.IndexFunc(surplus, func(m Member) bool { return !l.CaughtUp(m) }))]
	if _, stays := findMember(want, m.Replica); stays {
		s.raft.DemoteVoter(m.serverID(), previous, enqueueTimeout)
	} else {
		s.raft.RemoveServer(m.serverID(), previous, enqueueTimeout)
	}
	return true
}
