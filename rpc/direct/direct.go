// Package direct gives a node's SQL the calls to shards that the SDK makes but does not
// export, with the SDK's own routing and retries. It is not public API.
package direct

import (
	"context"

	"github.com/tarnstore/tarn/rpc/pb"
)

// Shards is a client's way to the shards' leaders. Each request needs only the shard's ID in
// its ShardRef. Errors are the SDK's, or visit's own; Sent finds a node's in one.
type Shards interface {
	// Scan resumes on another leader if it must. visit returns false to end it.
	Scan(ctx context.Context, request *pb.ScanRequest, visit func(*pb.ScanResponse) (bool, error)) error
	Edit(ctx context.Context, request *pb.EditRequest) (rows int64, err error)
	Compact(ctx context.Context, request *pb.CompactRequest) error
}

// Package client sets these.
var (
	// Of takes a *client.Client.
	Of func(client any) Shards
	// Sent returns the final answer of a node that an error of the SDK stands for, or nil.
	Sent func(error) *pb.Error
)
