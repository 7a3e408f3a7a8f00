package archiver

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/stream"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// A home is asked about this many keys at once, or about this many bytes of rows.
const assignKeys, assignBytes = 4096, 4 << 20

// Restore makes a table's rows those of a version of itself, or of another of its branches, which
// the caller has pinned. It returns how many rows it changed.
func (a *Archiver) Restore(ctx context.Context, table *catalog.Dataset, source catalog.DatasetID, v *archive.Version) (int64, error) {
	var rows atomic.Int64
	snapshot := v.Encode()
	// Keys from another branch can make a dynamic table open buckets, which then have their turn.
	for done := 0; done < len(table.Shards); {
		calls, callCtx := errgroup.WithContext(ctx)
		calls.SetLimit(uploadsMax)
		for _, shard := range table.Shards[done:] {
			calls.Go(func() error {
				return a.callLeader(callCtx, shard, leaderPatience, func(ctx context.Context, leader *grpc.ClientConn, to *peerpb.Addressee) error {
					response, err := peerpb.NewArchiverClient(leader).RestoreBucket(ctx, &peerpb.RestoreBucketRequest{Addressee: to, Shard: uint64(shard), Source: uint64(source), Snapshot: snapshot})
					rows.Add(response.GetRows())
					return err
				})
			})
		}
		if err := calls.Wait(); err != nil {
			return rows.Load(), err
		}
		state, err := a.Cluster.Sync(ctx)
		if err != nil {
			return rows.Load(), err
		}
		if done, table = len(table.Shards), state.Datasets[table.ID]; table == nil {
			return rows.Load(), errDropped
		}
	}
	return rows.Load(), nil
}

// RestoreBucket implements the Archiver service.
func (a *Archiver) RestoreBucket(ctx context.Context, request *peerpb.RestoreBucketRequest) (*peerpb.RestoreBucketResponse, error) {
	if err := a.Cluster.Network.Admit(request.Addressee); err != nil {
		return nil, err
	}
	leader, served, err := a.Streams.Open(a.ref(request.Shard))
	if err != nil {
		return nil, err
	} else if served.Bucket == nil {
		return nil, pb.Refuse(pb.Code_CODE_INVALID, "%s is a stream, not a table", served.FullName())
	}
	if err := a.Streams.Admit(ctx, served.Shard, 0); err != nil {
		return nil, err
	}
	ctx, cancel := whileLeading(ctx, leader)
	defer cancel()
	rows, err := a.restoreBucket(ctx, request, leader, served)
	if _, refused := errors.AsType[*bucket.RowError](err); refused {
		err = a.Streams.Refusal(ctx, served, err)
	}
	return &peerpb.RestoreBucketResponse{Rows: rows}, a.blame(leader, served, err)
}

func (a *Archiver) restoreBucket(ctx context.Context, request *peerpb.RestoreBucketRequest, leader *raft.Leader, served *stream.Served) (int64, error) {
	state, err := a.Cluster.Sync(ctx)
	if err != nil {
		return 0, err
	}
	table, source := state.Datasets[served.ID], state.Datasets[catalog.DatasetID(request.Source)]
	if table == nil || source == nil || source.Main() != table.Main() {
		return 0, errDropped
	} else if served.SchemaID < table.SchemaID {
		return 0, pb.Refuse(pb.Code_CODE_NOT_LEADER, "a bucket of %s has yet to take up its latest schema", table.FullName())
	}
	v, err := archive.ParseVersion(request.Snapshot)
	if err != nil {
		return 0, err
	}
	files, err := a.Library.Dataset(ctx, &source.Definition)
	if err != nil {
		return 0, err
	}
	contents, err := files.Open(ctx, v)
	if err == nil {
		err = a.loading.Acquire(ctx, 1)
	}
	if err != nil {
		return 0, err
	}
	defer a.loading.Release(1)
	b, err := bucket.Lead(ctx, leader, served.Bucket)
	if err != nil {
		return 0, err
	}
	items := contents.Stored(ctx, served.Position)
	// Each branch has assigned its new keys by itself, so any bucket of the same home may have this one's.
	if layout := served.Bucket.Layout; layout.Dynamic && source.ID != table.ID {
		var related []int
		for position := served.Position % layout.Homes; position < v.Shards(); position += layout.Homes {
			related = append(related, position)
		}
		items = a.assignedTo(ctx, served, table.Shards[served.Position%layout.Homes], files.Table, contents.Stored(ctx, related...))
	}
	return b.Restore(ctx, files.Table, paced(items, func(bytes int) error { return a.Streams.Admit(ctx, served.Shard, bytes) }))
}

// assignedTo yields those rows of a source whose keys a home gives to a bucket.
func (a *Archiver) assignedTo(ctx context.Context, served *stream.Served, home raft.ShardID, source *bucket.Table, items iter.Seq2[bucket.Stored, error]) iter.Seq2[bucket.Stored, error] {
	return func(yield func(bucket.Stored, error) bool) {
		var held []bucket.Stored
		var size int
		flush := func() bool {
			buckets, err := a.assign(ctx, served, home, source, held)
			if err != nil {
				yield(bucket.Stored{}, err)
				return false
			}
			for i, item := range held {
				if int(buckets[i]) == served.Position && !yield(item, nil) {
					return false
				}
			}
			held, size = nil, 0
			return true
		}
		for item, err := range items {
			if err != nil {
				yield(item, err)
				return
			} else if item.IsRow() {
				held, size = append(held, item), size+len(item.Row)+len(item.State)
			}
			if (len(held) == assignKeys || size >= assignBytes) && !flush() {
				return
			}
		}
		if len(held) > 0 {
			flush()
		}
	}
}

func (a *Archiver) assign(ctx context.Context, served *stream.Served, home raft.ShardID, source *bucket.Table, items []bucket.Stored) ([]uint32, error) {
	converter, err := evolve.New(source.Fields, served.Bucket.Fields)
	request := &pb.AssignKeysRequest{Shard: a.ref(uint64(home))}
	var standIn, converted []byte
	var values [][]byte
	for i := 0; i < len(items) && err == nil; i++ {
		if standIn, err = source.AppendStandIn(standIn[:0], items[i].Key); err == nil {
			converted, _ = converter.Append(converted[:0], standIn)
			values, _ = cell.Split(values[:0], served.Bucket.Fields, converted)
			request.Keys = served.Bucket.Layout.Anchor.Append(request.Keys, values)
		}
	}
	if err != nil {
		return nil, err
	}
	var response *pb.AssignKeysResponse
	err = a.callLeader(ctx, home, leaderPatience, func(ctx context.Context, channel *grpc.ClientConn, _ *peerpb.Addressee) error {
		response, err = pb.NewTarnClient(channel).AssignKeys(ctx, request)
		if sent := pb.ErrorOf(err); sent.GetCode() == pb.Code_CODE_UNAVAILABLE {
			return pb.Refuse(pb.Code_CODE_NOT_LEADER, "%s", sent.Message) // it is opening a bucket
		}
		return err
	})
	return response.GetBuckets(), err
}
