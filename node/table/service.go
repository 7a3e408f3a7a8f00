// Package table serves the keys of the buckets that this node leads, and does their upkeep.
// Their batches and changelogs go through package stream. It is not public API.
package table

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/stream"
	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

// upkeepEvery is how late a period of full-compaction can end.
const upkeepEvery = 250 * time.Millisecond

// Keeper implements the calls of the Tarn service that only tables take.
type Keeper struct {
	Cluster *cluster.Cluster
	Streams *stream.Service
}

// Get implements the Tarn service.
func (k *Keeper) Get(ctx context.Context, request *pb.GetRequest) (*pb.GetResponse, error) {
	b, served, err := k.Streams.Bucket(ctx, request.Shard)
	if err != nil {
		return nil, err
	}
	answers, err := b.Get(ctx, request.Keys)
	if err != nil {
		return nil, k.Streams.Refusal(ctx, served, err)
	}
	response := &pb.GetResponse{Revision: b.Revision(), Sizes: make([]uint32, len(answers)), Buckets: make([]int32, len(answers))}
	for i, a := range answers {
		response.Sizes[i], response.Buckets[i], response.Rows = uint32(len(a.Row)), int32(a.Bucket), append(response.Rows, a.Row...)
		response.SchemaId = a.Schema
	}
	served.NoteRead(len(answers), len(response.Rows))
	return response, nil
}

// GetEach implements the Tarn service.
func (k *Keeper) GetEach(call pb.Tarn_GetEachServer) error {
	for {
		request, err := call.Recv()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		response, err := k.Get(call.Context(), request)
		if err != nil {
			return err
		} else if err := call.Send(response); err != nil {
			return err
		}
	}
}

// AssignKeys implements the Tarn service.
func (k *Keeper) AssignKeys(ctx context.Context, request *pb.AssignKeysRequest) (*pb.AssignKeysResponse, error) {
	b, served, err := k.Streams.Bucket(ctx, request.Shard)
	if err != nil {
		return nil, err
	}
	buckets, err := b.Assign(ctx, request.Keys)
	if err != nil {
		return nil, k.Streams.Refusal(ctx, served, err)
	}
	response := &pb.AssignKeysResponse{Revision: b.Revision(), Buckets: make([]uint32, len(buckets))}
	for i, bucket := range buckets {
		response.Buckets[i] = uint32(bucket)
	}
	return response, nil
}

// Compact implements the Tarn service.
func (k *Keeper) Compact(request *pb.CompactRequest, call pb.Tarn_CompactServer) error {
	ctx := call.Context()
	b, served, err := k.Streams.Bucket(ctx, request.Shard)
	if err != nil {
		return err
	}
	work := b.Compact
	if request.PeriodOnly {
		work = b.EndPeriod
	}
	return k.Streams.Refusal(ctx, served, wire.WithProgress(call, func() error { return work(ctx) }))
}

// Upkeep ends periods and expires tombstones, until ctx ends.
func (k *Keeper) Upkeep(ctx context.Context) {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	ticker := time.NewTicker(upkeepEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for _, shard := range k.Cluster.Host.Shards() {
			if _, err := shard.Leader(); err != nil || shard.LastChange() == 0 {
				continue
			}
			// A bucket that is still replaying its log must not hold up the others.
			soon, cancel := context.WithTimeout(ctx, time.Millisecond)
			b, _, err := k.Streams.Bucket(soon, &pb.ShardRef{Cluster: k.Cluster.Network.Cluster, Shard: uint64(shard.ID())})
			if cancel(); err == nil && b.Due() {
				// An error has stopped the replica or ended its leadership, and the next leader goes on.
				jobs.Go(func() { _ = b.Maintain(ctx) })
			}
		}
	}
}
