// Package cluster makes a data directory a member of a cluster. It finds the other
// nodes, shares the catalog with them, and keeps this node's replicas, and the shards
// that it leads, as the catalog says. It is not public API.
//
// Invariants:
//  1. An update is committed at most once, and only on top of the version that it edited.
//  2. A replica is made afresh only if it has never run. One that has run and is missing is
//     rebuilt under a new ID.
//  3. Only a replica that the catalog has retired is deleted. One that it does not know is set aside.
//  4. Only a published version of the archive lets a dataset's replica trim.
//
// The identity is JSON, which package disk seals as TNOD, of version 1. That version stands for
// the layout of the whole data directory, which holds:
//
//	LOCK         held while a node runs
//	identity     which node of which cluster this is, and where the others were
//	authority    on a secure node, with the other files of package trust
//	founding     the catalog's first change, until the first node has committed it
//	shards/      one directory for each replica
//	journal-N    small appends whose segments are not synced yet; gone after a clean stop
//	tables/      the current rows of all buckets
//	set-aside/   replicas that the catalog does not know; never deleted by Tarn
//	damaged/     replicas that have been rebuilt; kept for a week, if there is room
//	cache/       copies of archived files; emptied at each start
//	archive/     the archive, unless the cluster was given another
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log/outside"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/peer"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// Config describes this node.
type Config struct {
	Dir     string
	Address string   // where others reach it
	Seeds   []string // addresses of members
	Zone    string
	Version string
	Kafka   string // its gateway's address, or empty
	Logger  *slog.Logger
}

// Cluster is this node's membership. It implements the Cluster service.
type Cluster struct {
	peerpb.UnimplementedClusterServer
	Config
	Network *peer.Network
	Host    *raft.Host
	Tables  *bucket.Store
	Archive Archive // set before Enter
	FS      vfs.FS
	// Unproven is set before Enter if the node was given its join token just now.
	Unproven bool
	// Rebuilt counts the damaged replicas that this process has had replaced.
	Rebuilt atomic.Int64

	removed   chan struct{}
	offered   atomic.Uint64             // the latest replica of the metadata group that this node has been told is its own
	snubbedAt map[raft.NodeID]time.Time // when each last failed to take over a shard; only steering uses it
	lock      io.Closer
	founding  []byte                        // the catalog's first change, until register has committed it
	synced    atomic.Bool                   // the catalog has been current at least once
	foreseen  atomic.Pointer[catalog.State] // until then, all that this node had stored
	reloader  atomic.Pointer[Reloader]
	short     atomic.Bool   // of disk space
	updating  chan struct{} // held by the one update that this node has in flight
	turn      turn          // while this node leads the catalog
	ctx       context.Context
	cancel    context.CancelFunc
	workers   sync.WaitGroup

	identityMu sync.Mutex // held while storing too
	identity   identity

	mu      sync.Mutex
	catalog *catalog.State
	changed chan struct{} // closed, and replaced, when catalog is
}

// Open locks the data directory. Nothing runs until Enter.
func Open(config Config) (*Cluster, error) {
	c := &Cluster{
		Config: config, Network: new(peer.Network), FS: outside.Disk(config.Dir),
		removed: make(chan struct{}), snubbedAt: map[raft.NodeID]time.Time{},
		updating: make(chan struct{}, 1), turn: turn{held: make(chan struct{}, 1)}, catalog: new(catalog.State), changed: make(chan struct{}),
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	if err := c.openDirectory(); err != nil {
		return nil, errors.Join(err, c.Close(func() {}))
	}
	return c, nil
}

// Enter founds, joins or resumes a cluster, and starts the stored replicas. It waits
// for other nodes only on the first join.
func (c *Cluster) Enter(ctx context.Context) error {
	fresh := c.identity.Node == 0
	var metadata raft.ReplicaID
	var superseded bool
	var err error
	switch {
	case !fresh:
		superseded, err = c.askAfterSelf(ctx)
	case len(c.Seeds) == 0:
		metadata, err = c.found(ctx)
	default:
		metadata, err = c.joinFirst(ctx)
	}
	if err != nil {
		return err
	}
	if c.founding, err = c.unfinishedFounding(); err != nil {
		return fmt.Errorf("%s: %w", c.path(foundingFile), err)
	}
	if c.Tables, err = bucket.OpenStore(bucket.Options{FS: c.FS, Dir: c.path(tablesDir), Logger: c.Logger, Reload: c.reload}); err != nil {
		return err
	}
	c.identity.Starts++
	c.identity.Secure = c.Network.TLS != nil
	c.Network.Cluster, c.Network.Self = c.identity.Cluster, c.identity.Node
	c.Network.Book.Learn(peer.Address{Node: c.identity.Node, Address: c.Address, Starts: c.identity.Starts})
	c.Network.Book.Learn(c.identity.Addresses...)
	c.Host = raft.NewHost(raft.Config{
		FS: c.FS, Dir: c.path(shardsDir), JournalDir: c.Dir, Node: c.identity.Node,
		Transport: c.Network, Logger: c.Logger, NewMachine: c.newMachine, Keyed: c.Tables, Now: c.Network.Clocks.Now,
		Retain: c.retain, Removed: func(node raft.NodeID) bool { return c.Catalog().NodeRemoved(node) },
	})
	if fresh {
		err = c.adoptMetadataReplica(metadata)
	}
	if err := errors.Join(err, c.remember(func(*identity) {})); err != nil {
		return err
	}
	if err := c.startStored(superseded); err != nil {
		return err
	}
	for _, work := range []func(){c.keepInTouch, c.keepMetadata, c.keepReplicas, c.steerShards, c.keepBalanced} {
		c.workers.Go(work)
	}
	return nil
}

func (c *Cluster) newMachine(shard raft.ShardID) raft.Machine {
	if shard == raft.MetadataShard {
		return catalog.NewMachine(func(state *catalog.State) {
			c.Archive.Observe(state)
			c.publish(state)
		})
	}
	return nil
}

// Ready reports whether this node has caught up with the catalog, and knows its leader.
func (c *Cluster) Ready() bool { return c.synced.Load() && c.Host.LeaderOf(raft.MetadataShard) != 0 }

// Leader returns this node's leadership of a shard, or else an error for the client.
func (c *Cluster) Leader(ref *pb.ShardRef) (*raft.Leader, error) {
	if ref.GetCluster() == 0 {
		return nil, pb.Refuse(pb.Code_CODE_INVALID, "the request names no cluster and shard")
	}
	if err := c.CheckID(ref.GetCluster()); err != nil {
		return nil, err
	}
	shard := raft.ShardID(ref.GetShard())
	leader, err := c.Host.Leader(shard)
	if err != nil || c.Catalog().ShardDropped(shard) {
		return nil, c.Redirect(shard)
	}
	return leader, nil
}

// CheckID refuses a client of another cluster.
func (c *Cluster) CheckID(cluster uint64) error {
	if cluster != c.Network.Cluster {
		return pb.Refuse(pb.Code_CODE_UNAVAILABLE, "the node now belongs to another cluster")
	}
	return nil
}

// Redirect tells a client that this node did nothing, and where to go.
func (c *Cluster) Redirect(shard raft.ShardID) *pb.Error {
	if c.Catalog().ShardDropped(shard) {
		return pb.Refuse(pb.Code_CODE_NOT_FOUND, "the stream or table was dropped")
	}
	e := pb.Refuse(pb.Code_CODE_NOT_LEADER, "shard %d has no leader; a majority of its replicas must be up", shard)
	e.Addresses = c.Addresses()
	if e.Leader = c.Network.Book.Lookup(c.Host.LeaderOf(shard)); e.Leader != "" {
		e.Message = fmt.Sprintf("shard %d is led by %s", shard, e.Leader)
	}
	return e
}

// Addresses lists every node's, up or not.
func (c *Cluster) Addresses() (addresses []string) {
	for _, a := range c.Network.Book.All() {
		addresses = append(addresses, a.Address)
	}
	return addresses
}

// AddressOf prefers the address book, which hears of a move first.
func (c *Cluster) AddressOf(node *catalog.Node) string {
	return cmp.Or(c.Network.Book.Lookup(node.ID), node.Address)
}

// Condition is a node's state in SHOW NODES.
func (c *Cluster) Condition(node *catalog.Node) string {
	switch {
	case !c.Alive(node.ID):
		return "down"
	case node.Fate != catalog.Staying:
		return "draining"
	}
	return "up"
}

// Removed is closed once the cluster has let this node go.
func (c *Cluster) Removed() <-chan struct{} { return c.removed }

// Close stops the replicas. It then calls drain, which returns once nothing else reads the
// tables, and unlocks the data directory.
func (c *Cluster) Close(drain func()) error {
	c.cancel()
	c.workers.Wait()
	var errs []error
	if c.Host != nil {
		errs = append(errs, c.Host.Close())
	}
	errs = append(errs, c.Network.Close())
	if drain(); c.Tables != nil {
		errs = append(errs, c.Tables.Close())
	}
	c.identityMu.Lock()
	defer c.identityMu.Unlock()
	if c.lock != nil {
		errs = append(errs, c.lock.Close())
	}
	return errors.Join(errs...)
}

// pause reports whether ctx is still live after a wait that wake may cut short.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// warn logs an error, unless there is none or the node is stopping.
func (c *Cluster) warn(what string, err error) {
	if err != nil && c.ctx.Err() == nil {
		c.Logger.Warn(what, "error", err)
	}
}
