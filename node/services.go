package node

import (
	"context"

	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/group"
	"github.com/tarnstore/tarn/node/health"
	"github.com/tarnstore/tarn/node/sql"
	"github.com/tarnstore/tarn/node/sql/local"
	"github.com/tarnstore/tarn/node/stream"
	"github.com/tarnstore/tarn/node/table"
	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/peer"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

// services joins the parts that each implement some calls of the Tarn and Admin services.
// It has no fallback, so a call that no part implements fails to compile.
type services struct {
	pb.UnsafeTarnServer
	peerpb.UnsafeAdminServer
	*stream.Service
	*table.Keeper
	*local.Runner
	*group.Coordinator
	*health.Inspector
	*sql.Executor
	member *cluster.Cluster
}

func (s *services) Ping(context.Context, *pb.PingRequest) (*pb.PingResponse, error) {
	return &pb.PingResponse{Cluster: s.member.Network.Cluster, Addresses: s.member.Addresses()}, nil
}

func (n *Node) serveGRPC() {
	c := n.cluster
	s := &services{Service: stream.New(c), Coordinator: group.New(c), member: c}
	s.Inspector = &health.Inspector{Cluster: c, Streams: s.Service, Groups: s.Coordinator}
	s.Keeper, s.Runner = &table.Keeper{Cluster: c, Streams: s.Service}, &local.Runner{Shards: s.Service}
	s.Executor = sql.New(s.Inspector, n.ownClient)
	n.metrics.watch(c, s.Service)
	n.metrics.MustRegister(table.Metrics{Keeper: s.Keeper})

	n.grpc = wire.NewServer()
	pb.RegisterTarnServer(n.grpc, s)
	peerpb.RegisterAdminServer(n.grpc, s)
	peerpb.RegisterClusterServer(n.grpc, c)
	peerpb.RegisterReplicationServer(n.grpc, &peer.Server{Network: c.Network, Host: c.Host})
	n.port.grpc.open.Store(true)
	n.workers.Go(func() { _ = n.grpc.Serve(n.port.grpc) }) // it ends only when Close ends it
	n.workers.Go(func() { s.Sweep(n.ctx) })
	n.workers.Go(func() { s.Upkeep(n.ctx) })
}
