// Package gateway is a node's side of the Kafka gateway. It gives package kafka the catalog and the
// shards that are led here, and on the leader of the group shard it answers requests about groups and
// transactions. It is not public API.
package gateway

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"

	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/group"
	"github.com/tarnstore/tarn/node/port"
	"github.com/tarnstore/tarn/node/stream"
	"github.com/tarnstore/tarn/node/txn"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/kafka"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// Service implements kafka.Node, and the Kafka service.
type Service struct {
	peerpb.UnsafeKafkaServer
	Cluster       *cluster.Cluster
	Guard         *auth.Guard
	Streams       *stream.Service
	Groups        *group.Coordinator
	Transactions  *txn.Settler
	CallersClient func(context.Context) (*client.Client, error)
}

// SignIn implements kafka.Node. The gateway has seen to TLS.
func (s *Service) SignIn(ctx context.Context, from net.Addr, token string) (context.Context, error) {
	return s.Guard.SignIn(ctx, auth.Credentials{Origin: port.Origin{Addr: from, Encrypted: true}, Authorization: "Bearer " + token})
}

// Client implements kafka.Node.
func (s *Service) Client(ctx context.Context) (*client.Client, error) { return s.CallersClient(ctx) }

func broker(id raft.NodeID, address, zone string) kafka.Broker {
	host, portText, _ := net.SplitHostPort(address) // its node has checked it
	number, _ := strconv.ParseUint(portText, 10, 16)
	return kafka.Broker{ID: int32(id), Host: host, Port: int32(number), Zone: zone}
}

// Brokers implements kafka.Node.
func (s *Service) Brokers() (all []kafka.Broker, self kafka.Broker, cluster uint64) {
	c := s.Cluster
	self = broker(c.Network.Self, c.Kafka, c.Zone)
	all = append(s.others(true), self)
	slices.SortFunc(all, func(a, b kafka.Broker) int { return cmp.Compare(a.ID, b.ID) })
	return all, self, c.Network.Cluster
}

// Absent implements kafka.Node.
func (s *Service) Absent() []kafka.Broker { return s.others(false) }

func (s *Service) others(up bool) (brokers []kafka.Broker) {
	c := s.Cluster
	for _, node := range c.Catalog().Nodes {
		if node.Kafka != "" && node.ID != c.Network.Self && c.Alive(node.ID) == up {
			brokers = append(brokers, broker(node.ID, node.Kafka, node.Zone))
		}
	}
	return brokers
}

// Altered implements kafka.Node.
func (s *Service) Altered(dataset, revision uint64) bool {
	state, id := s.Cluster.Catalog(), catalog.DatasetID(dataset)
	return state.DatasetDropped(id) || state.Datasets[id] != nil && state.Datasets[id].Revision > revision
}

// Route implements kafka.Node.
func (s *Service) Route(shard uint64) kafka.Route {
	c := s.Cluster
	leader := c.Network.Self
	if _, err := c.Host.Leader(raft.ShardID(shard)); err != nil {
		leader = c.Host.LeaderOf(raft.ShardID(shard))
	}
	node := c.Catalog().Nodes[leader]
	return kafka.Route{Leader: int32(leader), Here: leader == c.Network.Self, Broker: node != nil && node.Kafka != ""}
}

// Append implements kafka.Node.
func (s *Service) Append(ctx context.Context, request *pb.ProduceRequest) (func(context.Context) (*pb.ProduceResponse, error), error) {
	if t := request.Transaction; t != nil { // the guard changes it
		request.Transaction = &pb.Transaction{Owner: slices.Clone(t.Owner), Epoch: t.Epoch, Number: t.Number}
	}
	if err := s.Guard.CheckProduce(ctx, request); err != nil {
		return nil, err
	}
	return s.Streams.Append(ctx, request)
}

// Read implements kafka.Node.
func (s *Service) Read(ctx context.Context, request *peerpb.FetchRequest) (*peerpb.FetchResponse, func()) {
	return s.Streams.Read(ctx, request, func(shard uint64) error { return s.Guard.NeedOnShard(ctx, catalog.Viewer, shard) })
}

// Fetch implements the Kafka service.
func (s *Service) Fetch(ctx context.Context, request *peerpb.FetchRequest) (*peerpb.FetchResponse, error) {
	const cursorsMax = 1 << 17
	if len(request.Cursors) > cursorsMax {
		return nil, pb.Refuse(pb.Code_CODE_TOO_LARGE, "a fetch has at most %d cursors", cursorsMax)
	}
	response, _ := s.Read(ctx, request)
	return response, nil
}

// Mark implements the Kafka service.
func (s *Service) Mark(ctx context.Context, request *pb.ProduceRequest) (*pb.ProduceResponse, error) {
	return s.Streams.Mark(ctx, request)
}

// Recall implements the Kafka service.
func (s *Service) Recall(ctx context.Context, request *pb.LookupProducerRequest) (*peerpb.RecallResponse, error) {
	p, err := s.Streams.Producer(ctx, request)
	response := new(peerpb.RecallResponse)
	for _, r := range p.Receipts() {
		receipt := &pb.ProduceResponse{Offset: int64(r.Offset), Count: r.Count, TimeMicros: int64(r.Time)}
		response.Batches = append(response.Batches, &peerpb.Recalled{Sequence: r.Sequence, Digest: r.Digest, Receipt: receipt})
	}
	return response, err
}
