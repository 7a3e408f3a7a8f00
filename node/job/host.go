package job

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/health"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
)

// leadPoll is how long a job can wait after its shard's election.
const leadPoll = 50 * time.Millisecond

// Host keeps the jobs whose shards this node leads. It implements the Jobs service.
type Host struct {
	pb.UnsafeJobsServer
	cluster   *cluster.Cluster
	inspector *health.Inspector
	connect   func(context.Context) (*client.Client, error)

	mu      sync.Mutex
	keepers map[raft.ShardID]*keeper
}

// New takes a function that returns the node's own client.
func New(inspector *health.Inspector, connect func(context.Context) (*client.Client, error)) *Host {
	return &Host{cluster: inspector.Cluster, inspector: inspector, connect: connect, keepers: map[raft.ShardID]*keeper{}}
}

// Run returns once ctx has ended, and every job here has stopped.
func (h *Host) Run(ctx context.Context) {
	var keepers sync.WaitGroup
	defer keepers.Wait()
	for ctx.Err() == nil {
		state, changed := h.cluster.WatchCatalog()
		var poll <-chan time.Time
		if len(state.Jobs) > 0 {
			poll = time.After(leadPoll)
		}
		for _, job := range state.Jobs {
			if leader, err := h.cluster.Host.Leader(job.Shard); err == nil && h.keeperOf(job.Shard) == nil {
				k := &keeper{Host: h, id: job.ID, leader: leader, logger: h.cluster.Logger.With("job", job.Name)}
				h.setKeeper(job.Shard, k)
				keepers.Go(func() {
					defer h.setKeeper(job.Shard, nil)
					k.keep(ctx)
				})
			}
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-poll:
		}
	}
}

func (h *Host) keeperOf(shard raft.ShardID) *keeper {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.keepers[shard]
}

func (h *Host) setKeeper(shard raft.ShardID, k *keeper) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.keepers[shard] = k; k == nil {
		delete(h.keepers, shard)
	}
}

// Inspect asks a job's node, for as long as ctx lets it.
func (h *Host) Inspect(ctx context.Context, job *catalog.Job) (*pb.Job, error) {
	c, err := h.connect(ctx)
	if err != nil {
		return nil, err
	}
	return direct.JobsOf(c).Inspect(ctx, uint64(job.Shard))
}

// Floor returns the transaction of a job up to which no staged rows are still wanted.
func (h *Host) Floor(ctx context.Context, id uint64) (batch.Txn, error) {
	state, floor := h.cluster.Catalog(), batch.Txn{Owner: batch.JobOwner(id)}
	job := state.Jobs[catalog.JobID(id)]
	if state.JobDropped(catalog.JobID(id)) {
		floor.Epoch = math.MaxUint64
	}
	if job == nil {
		return floor, nil
	}
	report, err := h.Inspect(ctx, job)
	floor.Epoch, floor.Number = report.GetSettled().GetEpoch(), report.GetSettled().GetNumber()
	return floor, err
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
