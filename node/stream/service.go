// Package stream serves the rows of the shards that this node leads: it checks and
// appends batches, pushes them to subscribers, and measures both. A table is written and
// subscribed to in the same way, with package bucket in between. It works from the
// definition in each shard's own log, so it needs no catalog. It is not public API.
//
// Invariants:
//  1. A batch is checked in full before it is proposed, and is trusted from then on.
//  2. One call's batches are proposed, and answered, in the order in which they came.
//  3. A subscriber is read for only as far as it has credit, so a stalled one holds no rows here.
package stream

import (
	"context"
	"maps"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/history"
	"github.com/tarnstore/tarn/node/room"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Service implements the calls of the Tarn service that concern rows.
type Service struct {
	cluster *cluster.Cluster
	library *history.Library
	room    *room.Watcher
	// checks holds one decompression buffer for each batch that may be checked at once.
	checks    chan *[]byte
	grants    *semaphore.Weighted // bytes
	busyCalls atomic.Int64        // Produce calls with a batch that is not answered yet
	heldBytes atomic.Int64        // of batches that are received and not proposed yet

	mu      sync.Mutex
	served  map[raft.ShardID]*Served
	meters  map[catalog.DatasetID]*meter
	decoded map[catalog.DatasetID]*Served // the latest, whose definition a dataset's shards share
}

// Served is a shard's definition, as of the entry that set it.
type Served struct {
	*catalog.Definition
	Shard    raft.ShardID
	Position int           // among the dataset's shards
	Bucket   *bucket.Table // nil for a stream
	Lineage  *evolve.Lineage
	index    log.Index
	meter    *meter
}

// NoteRead counts rows that were sent to a reader.
func (s *Served) NoteRead(rows, bytes int) { s.meter.noteRead(rows, bytes) }

// New returns the service of a node.
func New(c *cluster.Cluster, library *history.Library, disks *room.Watcher) *Service {
	s := &Service{
		cluster: c, library: library, room: disks, grants: semaphore.NewWeighted(grantBytesMax), checks: make(chan *[]byte, min(runtime.NumCPU(), 8)),
		served: map[raft.ShardID]*Served{}, meters: map[catalog.DatasetID]*meter{}, decoded: map[catalog.DatasetID]*Served{},
	}
	for range cap(s.checks) {
		s.checks <- new([]byte)
	}
	return s
}

// Open returns the leadership and definition of a dataset's shard, or an error for the client.
func (s *Service) Open(ref *pb.ShardRef) (*raft.Leader, *Served, error) {
	if id := raft.ShardID(ref.GetShard()); id <= catalog.GroupShard {
		return nil, nil, pb.Refuse(pb.Code_CODE_INVALID, "shard %d is not a stream's or table's", id)
	}
	leader, err := s.cluster.Leader(ref)
	if err != nil {
		return nil, nil, err
	}
	served, err := s.Define(leader.Shard())
	if err == nil && served.Seeds(served.Position) && leader.Shard().Origin() == 0 {
		e := pb.Refuse(pb.Code_CODE_NOT_LEADER, "%s is still being loaded from the archive", served.FullName())
		e.Leader, err = s.cluster.Address, e
	}
	return leader, served, err
}

// Bucket returns the leader of a table's shard, once that has caught up with its log.
func (s *Service) Bucket(ctx context.Context, ref *pb.ShardRef) (*bucket.Leader, *Served, error) {
	leader, served, err := s.Open(ref)
	if err != nil {
		return nil, nil, err
	} else if served.Bucket == nil {
		return nil, nil, pb.Refuse(pb.Code_CODE_INVALID, "%s is a stream, not a table", served.FullName())
	}
	b, err := bucket.Lead(ctx, leader, served.Bucket)
	return b, served, s.Refusal(ctx, served, err)
}

// Admit returns once a shard may take a write of some size, or refuses that.
func (s *Service) Admit(ctx context.Context, shard raft.ShardID, bytes int) error {
	if err := s.cluster.Catalog().Site.Refusal(); err != nil {
		return pb.Refuse(pb.Code_CODE_INVALID, "%v", err)
	}
	return s.room.Admit(ctx, shard, bytes)
}

// Define returns the definition that a shard's log has, whether or not the shard can serve yet.
func (s *Service) Define(shard *raft.Shard) (*Served, error) {
	settings, index := shard.Settings()
	if index == 0 {
		e := pb.Refuse(pb.Code_CODE_NOT_LEADER, "the shard is still being set up")
		e.Leader = s.cluster.Address
		return nil, e
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.served[shard.ID()]; known != nil && known.index == index {
		return known, nil
	}
	read := catalog.ReadSettings(settings)
	shared := s.decoded[read.Dataset]
	if shared == nil || shared.Revision != read.Revision {
		s.forgetDroppedLocked()
		var err error
		if shared, err = s.decodeLocked(read); err != nil {
			return nil, pb.Refuse(pb.Code_CODE_INTERNAL, "%v", err)
		}
		s.decoded[read.Dataset] = shared
	}
	served := *shared
	if served.Shard, served.Position, served.index = shard.ID(), read.Position, index; shared.Bucket != nil {
		served.Bucket = new(*shared.Bucket)
		served.Bucket.Number = read.Position
	}
	s.served[shard.ID()] = &served
	return &served, nil
}

func (s *Service) decodeLocked(settings catalog.Settings) (*Served, error) {
	d, err := settings.Definition()
	if err != nil {
		return nil, err
	} else if s.meters[d.ID] == nil {
		s.meters[d.ID] = newMeter(d)
	}
	served := &Served{Definition: d, meter: s.meters[d.ID]}
	if d.Table == nil {
		served.Lineage = d.Lineage()
	} else if served.Bucket, err = d.Bucket(settings.Position); err == nil {
		served.Lineage = served.Bucket.Lineage
	}
	return served, err
}

func (s *Service) forgetDroppedLocked() {
	state := s.cluster.Catalog()
	maps.DeleteFunc(s.served, func(id raft.ShardID, _ *Served) bool { return state.ShardDropped(id) })
	for id := range s.meters {
		if state.DatasetDropped(id) {
			delete(s.meters, id)
			delete(s.decoded, id)
		}
	}
}
