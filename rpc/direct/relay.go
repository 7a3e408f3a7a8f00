package direct

import (
	"context"

	"google.golang.org/grpc"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Relay is a dataset as the Kafka gateway needs it. That keeps its clients' batches and sequences, so a Producer is of no use to it.
type Relay struct {
	Name                string
	ID, Revision        uint64
	Schema              *row.Schema
	SchemaID            uint32
	Shards              []uint64
	Changelog, OpColumn string
	KafkaFormat         string
	Compress, Dynamic   bool
	ReadOnly            *pb.Error
	Intake

	// Splitter returns what cuts the rows off a batch of any schema, and gives them in this one.
	Splitter func(ctx context.Context, schema uint32) (Splitter, error)
	// Place gives the shard for each of a table's rows, which follow their ops. With assign it asks the
	// homes even if the table is not known to have grown.
	Place func(ctx context.Context, rows [][]byte, assign bool) ([]uint64, error)
}

// Splitter is for one goroutine.
type Splitter func(data []byte) (op row.Op, r row.Row, rest []byte, err error)

// Attempt is one try of a call.
type Attempt struct {
	grpc.ClientConnInterface
	Ctx context.Context
	// Progress restarts the client's timeout.
	Progress func()
}

// Relays is a client's way to relay requests.
type Relays interface {
	Lookup(ctx context.Context, name string) (*Relay, error)
	// Call has try run on a shard's leader, until it succeeds or is refused for good.
	Call(ctx context.Context, shard uint64, try func(Attempt) error) error
	Ref(shard uint64) *pb.ShardRef
	GroupShard() uint64
}

// RelaysOf takes a *client.Client. Package client sets it.
var RelaysOf func(client any) Relays
