// Package node assembles a server: one data directory, and one port for clients, peers
// and HTTP. It is not public API; programs that need a node in their tests use package
// tarntest.
package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/console"
	"github.com/tarnstore/tarn/node/history"
	"github.com/tarnstore/tarn/node/port"
	"github.com/tarnstore/tarn/node/site"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/direct"
	web "github.com/tarnstore/tarn/rpc/http"
)

const leaveTimeout = 5 * time.Second

// Config describes a node.
type Config struct {
	Dir       string
	Listen    string
	Advertise string   // where others reach it, if not at Listen
	Join      []string // addresses of members; none to start or resume a cluster
	Zone      string
	Kafka     string // where its gateway listens, if it has one

	// Archive is a directory or s3://BUCKET/PREFIX. Without it the node uses its cluster's,
	// and a new cluster one in Dir.
	Archive    string
	S3Endpoint string
	// Recover has a node with an empty Dir rebuild a cluster from Archive, and tell Report of it.
	Recover bool
	Report  func(line string)

	// A node is secure if it was before, if any of these is set, or if it is not on loopback and Insecure is not set.
	Secure          bool
	JoinTokenFile   string
	TLSCert, TLSKey string

	Insecure      bool
	NewAdminToken bool
	Profiling     bool // serves /debug/pprof/
	Logger        *slog.Logger
}

// Node is a running server.
type Node struct {
	cluster          *cluster.Cluster
	site             *site.Keeper
	port             *port.Port
	kafka            net.Listener // nil without a gateway
	grpc             *grpc.Server
	http             *web.Server
	security         *security // nil if it is open
	guard            *auth.Guard
	console          console.Console
	metrics          *metrics
	started, serving atomic.Bool // the second only until it begins to stop

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	clientMu sync.Mutex
	client   *client.Client // the node's own, once a part has needed it
}

// Start returns once the node is a member and takes calls. ctx covers only the start.
func Start(ctx context.Context, config Config) (*Node, error) {
	address, exposed, err := checkAddresses(config)
	if err != nil {
		return nil, err
	}
	gateway, err := checkKafka(config)
	if err != nil {
		return nil, err
	}
	exposed = exposed || gateway != nil && !gateway.IP.IsLoopback()
	n := &Node{metrics: newMetrics()}
	n.cluster, err = cluster.Open(cluster.Config{
		Dir: config.Dir, Seeds: config.Join, Zone: config.Zone, Version: Version(), Logger: config.Logger,
	})
	if err != nil {
		return nil, err
	}
	n.site, err = site.New(site.Config{
		Cluster: n.cluster, Location: config.Archive, Endpoint: config.S3Endpoint, Recovering: config.Recover, Report: config.Report,
		Recover: history.Recover, Verify: history.Verify, Salvage: history.Salvage, Newest: history.Newest,
	})
	if err == nil {
		n.security, err = prepareSecurity(config, n.cluster, address, exposed)
	}
	if err == nil {
		n.port, err = port.Listen(address, n.security.serving())
	}
	if err == nil && gateway != nil {
		if n.kafka, n.cluster.Kafka, err = listenKafka(config, gateway); err != nil {
			err = errors.Join(err, n.port.Close())
		}
	}
	if err != nil {
		return nil, errors.Join(err, n.cluster.Close(func() {}))
	}
	n.cluster.Address, n.cluster.Network.Local = cmp.Or(config.Advertise, n.port.Addr().String()), n.port.LocalAddress()
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.guard = auth.NewGuard(n.cluster)
	n.serveHTTP(config)
	if err := n.cluster.Enter(ctx); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	if err := n.secure(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	if err := n.startServices(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	n.workers.Go(func() { n.site.Run(n.ctx) })
	n.started.Store(true)
	n.serving.Store(true)
	config.Logger.Info("serving", "address", n.Address(), "node", n.cluster.Network.Self, "data", config.Dir, "version", Version(), "console", n.URL())
	if n.kafka != nil {
		config.Logger.Info("serving Kafka's protocol", "address", n.KafkaAddress())
	}
	return n, nil
}

// Version is that of the module, as the Go toolchain recorded it.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "devel"
}

// Address is where clients reach the node.
func (n *Node) Address() string { return n.cluster.Address }

// URL is that of the console.
func (n *Node) URL() string {
	if n.security != nil {
		return "https://" + n.Address()
	}
	return "http://" + n.Address()
}

// Removed is closed once the cluster has let the node go. It then serves nothing.
func (n *Node) Removed() <-chan struct{} { return n.cluster.Removed() }

func (n *Node) ready() bool { return n.serving.Load() && n.cluster.Ready() && !n.guard.Issuing.Load() }

// WaitReady returns once the node can serve requests.
func (n *Node) WaitReady(ctx context.Context) error {
	for !n.ready() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}

func (n *Node) ownClient(ctx context.Context) (_ *client.Client, err error) {
	n.clientMu.Lock()
	defer n.clientMu.Unlock()
	if n.client == nil {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(n.ctx, cancel)()
		if err := n.ctx.Err(); err != nil {
			return nil, err
		}
		n.client, err = client.Connect(ctx, n.port.LocalAddress(), direct.AsNode(n.cluster.Network.TLS).(client.Option))
	}
	return n.client, err
}

// callersClient has the rights of a context's caller.
func (n *Node) callersClient(ctx context.Context) (*client.Client, error) {
	own, err := n.ownClient(ctx)
	if err != nil {
		return nil, err
	}
	return auth.CallerOf(ctx).Through(own), nil
}

// Leave hands the shards that this node leads to others, so that Close costs writers no
// election, and lets its HTTP writes finish. The node no longer counts as ready.
func (n *Node) Leave() {
	n.serving.Store(false)
	ctx, cancel := context.WithTimeout(n.ctx, leaveTimeout)
	defer cancel()
	n.cluster.Host.Leave(ctx)
	n.http.Drain(ctx)
}

// Close stops the node's parts, in the reverse of their start.
func (n *Node) Close() error {
	n.serving.Store(false)
	n.cancel()
	if n.kafka != nil {
		_ = n.kafka.Close() // its server may have been first
	}
	if n.grpc != nil {
		// Calls that wait for a commit end only when the shards do.
		n.workers.Go(n.grpc.Stop)
	}
	err := errors.Join(n.http.Close(), n.port.Close(), n.cluster.Close(n.workers.Wait))
	n.clientMu.Lock()
	if n.client != nil {
		n.client.Close()
	}
	n.clientMu.Unlock()
	n.http.Wait() // a request that is seeing its rows through ends only with the client
	return err
}
