package node

import (
	"context"
	"path/filepath"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/node/admin"
	"github.com/tarnstore/tarn/node/archiver"
	"github.com/tarnstore/tarn/node/audit"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/console"
	"github.com/tarnstore/tarn/node/gateway"
	"github.com/tarnstore/tarn/node/group"
	"github.com/tarnstore/tarn/node/health"
	"github.com/tarnstore/tarn/node/history"
	"github.com/tarnstore/tarn/node/job"
	"github.com/tarnstore/tarn/node/room"
	"github.com/tarnstore/tarn/node/scrub"
	"github.com/tarnstore/tarn/node/sql"
	"github.com/tarnstore/tarn/node/sql/local"
	"github.com/tarnstore/tarn/node/stream"
	"github.com/tarnstore/tarn/node/table"
	"github.com/tarnstore/tarn/node/txn"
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
	*txn.Settler
	*health.Inspector
	*sql.Executor
	*admin.Admin
	*scrub.Scrubber
	member *cluster.Cluster
}

func (s *services) Ping(context.Context, *pb.PingRequest) (*pb.PingResponse, error) {
	return &pb.PingResponse{Cluster: s.member.Network.Cluster, Addresses: s.member.Addresses(), GroupShard: uint64(catalog.GroupShard)}, nil
}

// startServices makes the parts of a member, has them take calls, and starts their background work.
func (n *Node) startServices() error {
	c := n.cluster
	files, err := store.NewCache(filepath.Join(c.Dir, cluster.CacheDir))
	if err != nil {
		return err
	}
	library, disk := history.New(c, n.site, files), room.New(c)
	c.SetReloader(library.Reload)
	scrubber := scrub.New(c)
	s := &services{Service: stream.New(c, library, disk), Coordinator: group.New(c), Scrubber: scrubber, member: c}
	archive := archiver.New(archiver.Config{Cluster: c, Site: n.site, Disk: disk, Library: library, Streams: s.Service})
	s.Inspector = &health.Inspector{Cluster: c, Streams: s.Service, Groups: s.Coordinator, Archive: archive, Scrubber: scrubber}
	s.Keeper, s.Runner = &table.Keeper{Cluster: c, Streams: s.Service}, &local.Runner{Shards: s.Service}
	s.Settler = &txn.Settler{Cluster: c, Streams: s.Service, Groups: s.Coordinator, Client: n.ownClient}
	s.Fence = s.CheckEpoch
	jobs := job.New(s.Inspector, n.ownClient)
	s.JobFloor, s.JobWarnings = jobs.Floor, jobs.Warnings
	events := &audit.Log{Cluster: c, Client: n.ownClient}
	s.Executor, s.Admin = sql.New(s.Inspector, jobs, events, n.ownClient), admin.New(s.Inspector, events)
	n.console = console.Console{Inspector: s.Inspector, Jobs: jobs, Client: n.callersClient}
	n.metrics.watchSecurity(n.guard, n.security)
	n.metrics.watch(c, s.Service)
	n.metrics.MustRegister(table.Metrics{Keeper: s.Keeper}, archive, disk, jobs)
	n.metrics.MustRegister(scrubber.Metrics()...)

	n.grpc = wire.NewServer()
	guarded := n.guard.Before(n.grpc)
	pb.RegisterTarnServer(guarded, s)
	pb.RegisterJobsServer(guarded, jobs)
	peerpb.RegisterAdminServer(guarded, s)
	peerpb.RegisterArchiverServer(guarded, archive)
	peerpb.RegisterClusterServer(guarded, c)
	kafka := &gateway.Service{Cluster: c, Guard: n.guard, Streams: s.Service, Groups: s.Coordinator, Transactions: s.Settler, CallersClient: n.callersClient}
	peerpb.RegisterKafkaServer(guarded, kafka)
	replication := &peer.Server{Network: c.Network, Host: c.Host}
	peerpb.RegisterReplicationServer(guarded, replication)
	calls, links := n.port.GRPC.Open(), n.port.Links.Open()
	n.workers.Go(func() { replication.ServeLinks(n.ctx, links) })
	n.workers.Go(func() { _ = n.grpc.Serve(calls) }) // it ends only when Close ends it
	if n.kafka != nil {
		n.serveKafka(kafka)
	}
	for _, run := range []func(context.Context){s.Sweep, s.Upkeep, s.Resolve, archive.Run, disk.Run, scrubber.Run, jobs.Run, events.Run, n.guard.Run} {
		n.workers.Go(func() { run(n.ctx) })
	}
	return nil
}
