package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

const (
	// syncPatience outlasts an election.
	syncPatience = 3 * time.Second
	// hopelessAfter is enough for nodes that are up to be heard from.
	hopelessAfter = 500 * time.Millisecond
	syncRetry     = 10 * time.Millisecond
	// updatePatience bounds an update that keeps losing to others, or whose fate is unclear.
	updatePatience = 25 * time.Second
	// updateSlowAfter is far more than an election or a queue of updates should take.
	updateSlowAfter = 10 * time.Second
	changeBytesMax  = wire.MessageBytesMax / 2
)

// publish ignores older versions, which a reopened replica goes through again.
func (c *Cluster) publish(state *catalog.State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if state.Version > c.catalog.Version {
		c.catalog = state
		close(c.changed)
		c.changed = make(chan struct{})
	}
}

// WatchCatalog returns this node's copy, and a channel that is closed when there is a later one.
func (c *Cluster) WatchCatalog() (*catalog.State, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.catalog, c.changed
}

// Catalog is this node's copy, which may be stale.
func (c *Cluster) Catalog() *catalog.State {
	state, _ := c.WatchCatalog()
	return state
}

// LastHeard is for admins. Without a leader it has the changes that this node has stored and not
// applied too, which after a restart can be all of them. Those may never be committed.
func (c *Cluster) LastHeard() *catalog.State {
	if shard := c.Host.Shard(raft.MetadataShard); shard != nil && !c.Led(raft.MetadataShard) {
		return c.foresee(shard)
	}
	return c.Catalog()
}

func (c *Cluster) foresee(shard *raft.Shard) *catalog.State {
	state := c.Catalog()
	c.warn("cannot read the catalog's latest changes", shard.Foresee(catalog.NewMachine(func(next *catalog.State) {
		if next.Version > state.Version {
			state = next
		}
	})))
	return state
}

// Latest is Catalog, but never older than what this node knew before a restart, which would bring back
// a token that was revoked. It is empty if that cannot be told.
func (c *Cluster) Latest(ctx context.Context) *catalog.State {
	if !c.synced.Load() && c.Led(raft.MetadataShard) {
		if state, err := c.Sync(ctx); err == nil {
			return state
		}
	}
	if c.synced.Load() {
		return c.Catalog()
	}
	if shard := c.Host.Shard(raft.MetadataShard); shard != nil && c.foreseen.Load() == nil {
		c.foreseen.Store(c.foresee(shard))
	}
	foreseen := c.foreseen.Load()
	if foreseen == nil {
		return new(catalog.State)
	} else if state := c.Catalog(); state.Version > foreseen.Version {
		return state
	}
	return foreseen
}

// Sync returns a catalog with every change that was made before the call.
func (c *Cluster) Sync(ctx context.Context) (*catalog.State, error) {
	ctx, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	for started := time.Now(); ; {
		if state, err := c.exchange(ctx, new(peerpb.SyncCatalogRequest)); err == nil && state.Version > 0 {
			return state, nil
		} else if errors.Is(err, ErrCopyStopped) {
			return nil, err
		}
		if !pause(ctx, syncRetry, nil) || time.Since(started) > hopelessAfter && !c.majorityAlive() {
			return nil, pb.Refuse(pb.Code_CODE_UNAVAILABLE, "the catalog has no leader within reach; a majority of the nodes must be up")
		}
	}
}

func (c *Cluster) majorityAlive() bool {
	shard := c.Host.Shard(raft.MetadataShard)
	return shard == nil || shard.QuorumAlive() // without a replica this node cannot tell
}

// Update commits an edit of the latest catalog, exactly once, and returns a catalog that
// has it. edit runs again whenever another change gets in first.
func (c *Cluster) Update(ctx context.Context, edit func(draft *catalog.State) error) (*catalog.State, error) {
	ctx, cancel := context.WithTimeout(ctx, updatePatience)
	defer cancel()
	started := time.Now()
	select {
	case c.updating <- struct{}{}:
		defer func() { <-c.updating }()
	case <-ctx.Done():
		return nil, pb.Refuse(pb.Code_CODE_UNAVAILABLE, "the catalog is busy")
	}
	id, queued := rand.Uint64()|1, time.Since(started)
	state, err := c.Sync(ctx)
	for tried := false; err == nil && !slices.Contains(state.Recent, id); tried = true {
		var change []byte
		if change, err = makeChange(id, state, edit); change == nil {
			if tried {
				_, _ = c.exchange(ctx, &peerpb.SyncCatalogRequest{Withdrawn: id}) // or else its turn lapses
			}
			break
		}
		state, err = c.settle(ctx, change)
	}
	if err != nil {
		return nil, err
	}
	if took := time.Since(started); took > updateSlowAfter {
		c.Logger.Warn("a change to the catalog was slow", "took", took.Round(time.Millisecond), "queued_here", queued.Round(time.Millisecond))
	}
	return state, nil
}

// makeChange returns nil for an edit that fails, or changes nothing.
func makeChange(id uint64, state *catalog.State, edit func(draft *catalog.State) error) ([]byte, error) {
	draft := state.Draft()
	if err := edit(draft); err != nil {
		return nil, err
	}
	change := catalog.EncodeChange(id, state, draft)
	if len(change) > changeBytesMax {
		return nil, pb.Refuse(pb.Code_CODE_TOO_LARGE, "the change to the catalog has %d bytes, and the limit is %d", len(change), changeBytesMax)
	}
	return change, nil
}

// settle proposes a change until the catalog has moved on, with it or without. Repeats
// are harmless, as a change applies only to one version.
func (c *Cluster) settle(ctx context.Context, change []byte) (*catalog.State, error) {
	for {
		attempt, cancel := context.WithTimeout(ctx, syncPatience)
		state, err := c.exchange(attempt, &peerpb.SyncCatalogRequest{Change: change})
		if cancel(); err == nil {
			return state, nil
		}
		if !pause(ctx, syncRetry, nil) {
			return nil, pb.Errorf(pb.Code_CODE_UNAVAILABLE, "the catalog is busy or has lost its leader, and the change may or may not be made")
		}
	}
}

// exchange calls the metadata leader once, and waits for this node to catch up with it.
func (c *Cluster) exchange(ctx context.Context, request *peerpb.SyncCatalogRequest) (*catalog.State, error) {
	leader := c.Host.LeaderOf(raft.MetadataShard)
	if leader == 0 {
		return nil, raft.ErrNotLeader
	}
	var version uint64
	var err error
	if leader == c.Network.Self {
		version, err = c.lead(ctx, request)
	} else {
		version, err = c.follow(ctx, leader, request)
	}
	for err == nil {
		state, changed := c.WatchCatalog()
		if state.Version >= version {
			return state, nil
		}
		if err = c.checkCopyRuns(); err == nil {
			pause(ctx, hopelessAfter, changed)
			err = ctx.Err()
		}
	}
	return nil, err
}

// ErrCopyStopped is in the error of a Sync that only another node can serve.
var ErrCopyStopped = errors.New("its copy of the catalog has stopped")

func (c *Cluster) checkCopyRuns() error {
	if c.Host.Shard(raft.MetadataShard) != nil {
		return nil
	}
	for ref, cause := range c.Host.Failures() {
		if ref.Shard == raft.MetadataShard {
			return errors.Join(pb.Refuse(pb.Code_CODE_UNAVAILABLE, "%v: %v", ErrCopyStopped, cause), ErrCopyStopped)
		}
	}
	return nil
}

func (c *Cluster) follow(ctx context.Context, leader raft.NodeID, request *peerpb.SyncCatalogRequest) (uint64, error) {
	channel, addressee, err := c.Network.To(leader)
	if err != nil {
		return 0, err
	}
	ctx, cancel := c.Host.WhileAlive(ctx, leader)
	defer cancel()
	request.Addressee = addressee
	response, err := peerpb.NewClusterClient(channel).SyncCatalog(ctx, request)
	return response.GetVersion(), err
}

func (c *Cluster) lead(ctx context.Context, request *peerpb.SyncCatalogRequest) (uint64, error) {
	c.turn.withdraw(request.Withdrawn)
	leader, err := c.Host.Leader(raft.MetadataShard)
	if err == nil {
		err = c.leap(ctx, leader)
	}
	switch {
	case err != nil:
	case request.Change == nil:
		_, err = leader.Confirm(ctx)
	default:
		err = c.commit(ctx, leader, request.Change)
	}
	return c.Catalog().Version, err
}

// commit leaves out a change that every replica would skip.
func (c *Cluster) commit(ctx context.Context, leader *raft.Leader, change []byte) error {
	id, base, err := catalog.CheckChange(change)
	if err == nil {
		err = c.turn.take(ctx, id)
	}
	if err != nil {
		return err
	}
	state := c.Catalog()
	if state.Version > base && id != 0 && !slices.Contains(state.Recent, id) {
		c.turn.keep(id)
		return nil
	}
	defer c.turn.release()
	if err := leader.Command(ctx, change); err != nil {
		return err
	}
	return leader.Announce(ctx)
}

// SyncCatalog implements the Cluster service.
func (c *Cluster) SyncCatalog(ctx context.Context, request *peerpb.SyncCatalogRequest) (*peerpb.SyncCatalogResponse, error) {
	if err := c.Network.Admit(request.Addressee); err != nil {
		return nil, err
	}
	version, err := c.lead(ctx, request)
	return &peerpb.SyncCatalogResponse{Version: version}, err
}
