package direct

import (
	"context"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Dataset reads a stream or table in one of its schemas, shard by shard.
type Dataset interface {
	// Offsets also finds the first row that arrived at or after a time, unless that is nil.
	Offsets(ctx context.Context, shard int, micros *int64) (*pb.LookupOffsetsResponse, error)
	// Current visits a bucket's rows after a position, as client.FromCurrentRows reads them. It
	// visits at least once.
	Current(ctx context.Context, bucket int, after []byte, visit func(*pb.ScanResponse, []row.Row) error) error
	// Follow returns a *client.Subscription.
	Follow(ctx context.Context, f Following) (any, error)
	// Get returns the row of each encoded key, or nil.
	Get(ctx context.Context, keys [][]byte) ([][]byte, error)
}

// Following says which of a dataset's rows to read.
type Following struct {
	// Span is asked about each shard, those that are added later included. It must not block.
	Span func(shard int) (from, to int64)
	// Bounded ends the subscription once every span is read.
	Bounded bool
	// Skipped is that of client.WithSkipExpired, or nil.
	Skipped func(shard int, from, to int64)
}

// Jobs is a client's way to the leaders of jobs' shards.
type Jobs interface {
	Inspect(ctx context.Context, shard uint64) (*pb.Job, error)
	Rejects(ctx context.Context, shard uint64, visit func(*pb.Reject) error) error
}

// Package client sets these. Each takes a *client.Client.
var (
	Open   func(ctx context.Context, client any, dataset uint64, schema uint32) (Dataset, error)
	JobsOf func(client any) Jobs
)

// WithinBatch reports whether the last Poll of a *client.Subscription left rows of its last record's batch. Package client sets it.
var WithinBatch func(subscription any) bool
