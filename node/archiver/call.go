package archiver

import (
	"context"
	"time"

	"google.golang.org/grpc"

	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// request makes one call to a node, which may be this one.
type request func(context.Context, *grpc.ClientConn, *peerpb.Addressee) error

// call runs do against a node, for as long as that is alive.
func (a *Archiver) call(ctx context.Context, node raft.NodeID, do request) error {
	channel, addressee, err := a.Cluster.Network.To(node)
	if err == nil {
		ctx, cancel := a.Cluster.Host.WhileAlive(ctx, node)
		defer cancel()
		err = do(ctx, channel, addressee)
	}
	if sent := pb.ErrorOf(err); sent != nil {
		return sent
	} else if err != nil {
		return pb.Errorf(pb.Code_CODE_NOT_LEADER, "node %d does not answer: %v", node, err)
	}
	return nil
}

const (
	// leaderPatience outlasts an election.
	leaderPatience = 10 * time.Second
	// A try uses up at most tryCostMax of the patience, so that a long one which an election cuts
	// short is made again. It must use some, since it may itself have waited for a leader.
	tryCostMax = 2 * time.Second

	tryGapFirst, tryGapMax = 5 * time.Millisecond, 200 * time.Millisecond
)

// callLeader is call for a shard's leader. It tries again, while patience lasts, when that changes.
func (a *Archiver) callLeader(ctx context.Context, shard raft.ShardID, patience time.Duration, do request) error {
	return whilePassing(ctx, patience, func() error {
		if node := a.Cluster.Host.LeaderOf(shard); node != 0 {
			return a.call(ctx, node, do)
		}
		return a.Cluster.Redirect(shard)
	})
}

// whilePassing repeats try for as long as its error is a passing one, and patience lasts.
func whilePassing(ctx context.Context, patience time.Duration, try func() error) error {
	for gap := tryGapFirst; ; gap = min(2*gap, tryGapMax) {
		started := time.Now()
		err := try()
		patience -= min(time.Since(started), tryCostMax)
		if !passing(err) || patience <= 0 || !sleep(ctx, gap) {
			return err
		}
		patience -= gap
	}
}

// passing reports whether an error only asks for another attempt soon, as during an election.
func passing(err error) bool { return pb.ErrorOf(err).GetCode() == pb.Code_CODE_NOT_LEADER }

// lasting is nil for a passing error.
func lasting(err error) error {
	if passing(err) {
		return nil
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
