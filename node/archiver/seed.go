package archiver

import (
	"context"
	"iter"
	"time"

	"google.golang.org/grpc"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

type seedKey raft.ShardID

// seedShards has the leaders of a new branch, or of a recovered dataset, load what its latest
// version holds of their shards. Until then they serve nothing, so that part cannot have changed.
func (a *Archiver) seedShards(ctx context.Context, dataset *catalog.Dataset, spawn spawner) {
	for position, id := range dataset.Shards {
		if !dataset.Seeds(position) {
			continue
		}
		leader, err := a.Cluster.Host.Leader(id)
		if err != nil || leader.Shard().Origin() > 0 {
			continue
		}
		spawn(seedKey(id), func() {
			ctx, cancel := whileLeading(ctx, leader)
			defer cancel()
			err := a.seed(ctx, leader)
			if err != nil && !passing(err) && ctx.Err() == nil {
				a.Cluster.Logger.Warn("cannot load a shard from the archive yet", "dataset", dataset.FullName(), "shard", id, "error", err)
				a.noting(func() { a.seeding[id] = err })
				sleep(ctx, 3*time.Second)
			}
			if err == nil || ctx.Err() != nil {
				a.noting(func() { delete(a.seeding, id) })
			}
		})
	}
}

func (a *Archiver) seed(ctx context.Context, leader *raft.Leader) error {
	served, err := a.Streams.Define(leader.Shard())
	if err != nil {
		return err
	} else if err := a.loading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer a.loading.Release(1)
	source := a.Library.Of(served.Definition, leader.Shard())
	if err := source.Refresh(ctx); err != nil {
		return err
	}
	v := source.Latest()
	defer source.Pin(v)()
	contents, err := source.Open(ctx, v)
	if err != nil {
		return err
	}
	producers, err := contents.Producers(ctx, served.Position)
	if err == nil && served.Bucket != nil {
		err = a.loadBucket(ctx, leader, served.Bucket, contents)
	}
	if err != nil {
		return err
	}
	return leader.Originate(ctx, producers)
}

func (a *Archiver) loadBucket(ctx context.Context, leader *raft.Leader, t *bucket.Table, contents *archive.Contents) error {
	// The version was opened under the shard's latest definition, which the bucket must have too.
	latest := *contents.Table
	latest.Number = t.Number
	b, err := bucket.Lead(ctx, leader, &latest)
	if err != nil {
		return err
	}
	id := leader.Shard().ID()
	// Starting over would write all that again to a disk that is short already.
	return b.Seed(ctx, contents.Table, paced(contents.Stored(ctx, t.Number), func(bytes int) error {
		for {
			err := a.Streams.Admit(ctx, id, bytes)
			a.noting(func() { a.seeding[id] = err })
			if pb.ErrorOf(err).GetCode() != pb.Code_CODE_UNAVAILABLE || !sleep(ctx, retryFirst) {
				return err
			}
		}
	}))
}

// paced asks before each megabyte or so, as a producer's batches do.
func paced(items iter.Seq2[bucket.Stored, error], admit func(bytes int) error) iter.Seq2[bucket.Stored, error] {
	const stepBytes = 1 << 20
	return func(yield func(bucket.Stored, error) bool) {
		credit := 0
		for item, err := range items {
			if credit -= len(item.Key) + len(item.Row) + len(item.State); err == nil && credit < 0 {
				err, credit = admit(stepBytes-credit), stepBytes
			}
			if !yield(item, err) || err != nil {
				return
			}
		}
	}
}

// AwaitSeed implements the Archiver service.
func (a *Archiver) AwaitSeed(ctx context.Context, request *peerpb.AwaitSeedRequest) (*peerpb.AwaitSeedResponse, error) {
	for err := a.Cluster.Network.Admit(request.Addressee); ; {
		var leader *raft.Leader
		if err == nil {
			leader, err = a.Cluster.Leader(a.ref(request.Shard))
		}
		if err != nil || leader.Shard().Origin() > 0 {
			return new(peerpb.AwaitSeedResponse), err
		}
		a.noting(func() { err = a.seeding[leader.Shard().ID()] })
		if err != nil {
			err = pb.Errorf(pb.Code_CODE_INTERNAL, "%v", err)
		} else if !sleep(ctx, tickEvery/10) {
			err = ctx.Err()
		}
	}
}

// AwaitSeeds returns once all of a new branch's shards can serve.
func (a *Archiver) AwaitSeeds(ctx context.Context, dataset *catalog.Dataset) error {
	for _, shard := range dataset.Shards[:dataset.Seeded] {
		err := a.callLeader(ctx, shard, leaderPatience, func(ctx context.Context, leader *grpc.ClientConn, to *peerpb.Addressee) error {
			_, err := peerpb.NewArchiverClient(leader).AwaitSeed(ctx, &peerpb.AwaitSeedRequest{Addressee: to, Shard: uint64(shard)})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
