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

// leaderPatience outlasts an election.
const leaderPatience = 10 * time.Second

// callLeader is call for a shard's leader. It tries again, while patience lasts, when that changes.
func (a *Archiver) callLeader(ctx context.Context, shard raft.ShardID, patience time.Duration, do request) error {
	for wait, waited := 5*time.Millisecond, time.Duration(0); ; wait, waited = min(2*wait, 200*time.Millisecond), waited+wait {
		var err error = a.Cluster.Redirect(shard)
		if node := a.Cluster.Host.LeaderOf(shard); node != 0 {
			err = a.call(ctx, node, do)
		}
		if !passing(err) || waited >= patience || !sleep(ctx, wait) {
			return err
		}
	}
}

// passing reports whether an error only asks for another attempt soon, as during an election.
func passing(err error) bool { return pb.ErrorOf(err).GetCode() == pb.Code_CODE_NOT_LEADER }

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
