// Package direct gives a node's SQL, jobs, transactions and gateway, and package transfer, what the SDK
// can do but does not export, with the SDK's own routing and retries. It is not public API.
//
// Package client imports this one, and sets its variables when it is loaded. That is why they take
// and return the SDK's types as any.
package direct

import (
	"context"
	"crypto/tls"
	"time"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Shards is a client's way to the shards' leaders. Each request needs only the shard's ID in
// its ShardRef. Errors are the SDK's, or visit's own; Sent finds a node's in one.
type Shards interface {
	// Scan resumes on another leader if it must. visit returns false to end it.
	Scan(ctx context.Context, request *pb.ScanRequest, visit func(*pb.ScanResponse) (bool, error)) error
	Edit(ctx context.Context, request *pb.EditRequest) (rows int64, err error)
	Compact(ctx context.Context, request *pb.CompactRequest) error

	// NewSink starts writing under transactions. ctx covers only the start.
	NewSink(ctx context.Context, w Writing) (Sink, error)
	// Settle ends t in a shard, and drops what earlier transactions of its owner have staged there.
	// It returns how many of t's rows are in the reject list. A dropped shard counts as settled.
	Settle(ctx context.Context, shard uint64, t batch.Txn, commit bool) (rejected int64, err error)
	// Rejects visits a bucket's reject list: that of one transaction, or for nil of all.
	Rejects(ctx context.Context, shard uint64, of *batch.Txn, visit func(*pb.Reject) error) error
	// Floor asks the coordinator up to where a transactor's transactions are finished or dead,
	// given one that has been open for some time.
	Floor(ctx context.Context, open batch.Txn, age time.Duration) (batch.Txn, error)
}

// Writing describes a Sink.
type Writing struct {
	Dataset uint64
	Schema  uint32
	First   batch.Txn // its Number is at least 1
	// Immediate rows are visible at once. They are fenced and rejected as staged ones are.
	Immediate bool
}

// Sink writes one dataset's part of consecutive transactions. It stops at its first failure.
type Sink interface {
	// Write queues rows that are encoded in that schema already (for a table each follows its op
	// byte), back to back, each ending where ends says. It copies them, blocks only while the buffer
	// is full, and returns any earlier failure.
	Write(ctx context.Context, encoded []byte, ends []int) error
	// Cut ends the present transaction without waiting; later rows belong to the next Number. wait
	// returns once all rows before the cut are acknowledged, with the shards that got any, or the
	// first failure.
	Cut() (wait func(context.Context) (shards []uint64, err error))
	// Close abandons what is unsent.
	Close()
}

// Package client sets these.
var (
	// Of takes a *client.Client.
	Of func(client any) Shards
	// Sent returns the final answer of a node that an error of the SDK stands for, or nil.
	Sent func(error) *pb.Error
	// Received is the reverse.
	Received func(*pb.Error) error
	// AsNode returns a client.Option that connects with a node's own certificate, or for nil without TLS.
	AsNode func(*tls.Config) any
	// ActingFor takes such a node's *client.Client, and returns another on the same connections whose calls are a user's.
	ActingFor func(client any, user, address string) any
)
