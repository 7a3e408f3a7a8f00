package kafka

import (
	"context"
	"net"
	"time"

	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// Node is what a gateway needs of the server that it is part of. Each call has the rights of its context's caller.
type Node interface {
	// SignIn returns a context with the token's user.
	SignIn(ctx context.Context, from net.Addr, token string) (context.Context, error)
	Client(ctx context.Context) (*client.Client, error)

	// Brokers are the nodes that are up and have a gateway, by ID. This one is among them.
	Brokers() (all []Broker, self Broker, cluster uint64)
	// Absent are those that are down.
	Absent() []Broker
	// Topics are the datasets that the caller may see, branches included.
	Topics(ctx context.Context) (Topics, error)
	// Altered reports whether a dataset is known to be past a revision, or dropped.
	Altered(dataset, revision uint64) bool
	Route(shard uint64) Route

	// Append and Read are for shards that this node leads. The latter's batches are borrowed until release.
	Append(ctx context.Context, request *pb.ProduceRequest) (wait func(context.Context) (*pb.ProduceResponse, error), _ error)
	Read(ctx context.Context, request *peerpb.FetchRequest) (_ *peerpb.FetchResponse, release func())
}

// Broker is a node with a gateway.
type Broker struct {
	ID   int32
	Host string
	Port int32
	Zone string
}

// Route is where a shard is led.
type Route struct {
	Leader int32 // 0 if there is none
	Here   bool
	Broker bool // the leader has a gateway
}

// Topics is one view of the catalog.
type Topics interface {
	// Find returns nil for an unknown name.
	Find(name string) *Topic
	FindID(dataset uint64) *Topic
	// All leaves out branches.
	All() []*Topic
}

// Topic describes a dataset.
type Topic struct {
	Name          string
	ID            uint64
	Table, Keyed  bool
	Raw, Compress bool
	Replicas      int
	Retention     time.Duration // negative for ever
	Partitions    []Partition
}

// Partition lists the nodes of a shard's voters.
type Partition struct {
	Shard    uint64
	Up, Down []int32
}
