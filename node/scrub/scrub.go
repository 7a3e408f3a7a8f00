// Package scrub finds damaged and diverged replicas before a reader does. A pass reads all that
// this node stores, and has the replicas of the shards that it leads compare their hashes. A
// replica that fails either stops, and is then rebuilt like any other. It is not public API.
package scrub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/raft"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const (
	backgroundBytesPerSecond = 32 << 20
	askedBytesPerSecond      = 256 << 20

	// After a pass comes a rest some times as long, so that scrubbing costs a fixed share of the node.
	restTimes = 20
	restMin   = 20 * time.Second
	restMax   = 24 * time.Hour
	// A shard that takes no writes is audited this often all the same.
	auditIdleEvery = 24 * time.Hour
)

// Scrubber is one node's.
type Scrubber struct {
	cluster *cluster.Cluster
	bytes   atomic.Int64
	passed  atomic.Int64 // when the last pass ended, or else the node started, in Unix seconds

	auditing sync.Mutex // a second audit of a shard would end the first

	mu      sync.Mutex
	audited map[raft.ShardID]outcome // of the shards that this node leads
}

type outcome struct {
	index    log.Index
	at       time.Time
	disputed bool
}

// New needs a cluster that has been entered.
func New(c *cluster.Cluster) *Scrubber {
	s := &Scrubber{cluster: c, audited: map[raft.ShardID]outcome{}}
	s.passed.Store(time.Now().Unix())
	return s
}

// Run makes passes until ctx ends.
func (s *Scrubber) Run(ctx context.Context) {
	for rest := restMin; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
		started := time.Now()
		s.pass(ctx, backgroundBytesPerSecond, s.due)
		rest = min(max(restTimes*time.Since(started), restMin), restMax)
	}
}

func (s *Scrubber) due(shard *raft.Shard) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, known := s.audited[shard.ID()]
	written := shard.LastRows()
	if shard.Machine() != nil {
		written = shard.Applied().Index - 1 // an audit's announcement follows it
	}
	return len(shard.Members()) > 1 && (written > last.index || known && time.Since(last.at) > auditIdleEvery)
}

func (s *Scrubber) pass(ctx context.Context, bytesPerSecond int64, due func(*raft.Shard) bool) *peerpb.ScrubNodeResponse {
	var pace raft.Pace
	pace.SetRate(bytesPerSecond)
	result := new(peerpb.ScrubNodeResponse)
	for _, shard := range s.cluster.Host.Shards() {
		bytes, err := shard.Scrub(ctx, &pace)
		s.bytes.Add(bytes)
		if result.Bytes += bytes; err == nil {
			result.Replicas++
		} else if errors.Is(err, disk.ErrCorrupt) {
			s.find(result, shard, "the replica at %s is damaged: %v", s.cluster.Address, err)
		}
		if leader, err := shard.Leader(); err == nil && due(shard) {
			s.audit(ctx, leader, result)
		}
	}
	bytes, err := s.cluster.Tables.Scrub(ctx, &pace)
	s.bytes.Add(bytes)
	if result.Bytes += bytes; err != nil {
		result.Findings = append(result.Findings, strings.ToValidUTF8(fmt.Sprintf("a file of the tables at %s is damaged or unreadable: %v", s.cluster.Address, err), "?"))
	}
	if ctx.Err() == nil {
		s.passed.Store(time.Now().Unix())
	}
	s.Disputed() // which forgets the shards that others lead now
	return result
}

func (s *Scrubber) find(result *peerpb.ScrubNodeResponse, shard *raft.Shard, format string, args ...any) {
	result.Findings = append(result.Findings, strings.ToValidUTF8(s.cluster.Catalog().ShardName(shard.ID())+": "+fmt.Sprintf(format, args...), "?"))
}

// audit leaves it to the next pass if it is cut short.
func (s *Scrubber) audit(ctx context.Context, leader *raft.Leader, result *peerpb.ScrubNodeResponse) {
	s.auditing.Lock()
	defer s.auditing.Unlock()
	shard := leader.Shard()
	verdict, err := leader.Audit(ctx)
	if err != nil {
		return
	}
	disputed, complete := !verdict.Agreed() && len(verdict.Outvoted) == 0, len(verdict.Hashes) == len(shard.Members())
	for _, m := range verdict.Outvoted {
		s.find(result, shard, "the replica at %s differs from the others", s.cluster.Network.Book.Lookup(m.Node))
	}
	if disputed {
		s.find(result, shard, "its replicas differ, and none has a majority")
		s.cluster.Logger.Error("a shard's replicas have diverged, and none has a majority", "shard", shard.ID(), "hashes", fmt.Sprint(verdict.Hashes))
	} else if complete && verdict.Agreed() {
		result.Agreed = append(result.Agreed, uint64(shard.ID()))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if disputed {
		s.audited[shard.ID()] = outcome{disputed: true} // which stays due
	} else if complete {
		s.audited[shard.ID()] = outcome{index: verdict.Index, at: time.Now()}
	}
}

// Disputed returns the shards that this node leads whose replicas differ, with no majority for any.
func (s *Scrubber) Disputed() (shards []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.audited, func(id raft.ShardID, _ outcome) bool { return s.cluster.Host.LeaderOf(id) != s.cluster.Network.Self })
	for id, last := range s.audited {
		if last.disputed {
			shards = append(shards, uint64(id))
		}
	}
	slices.Sort(shards)
	return shards
}
