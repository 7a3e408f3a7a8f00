package gateway

import (
	"context"
	"errors"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/group/roster"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

const bodyBytesMax = 2 << 20

// call is one request to the coordinator. Its handlers put Kafka's errors in their responses. They
// return only ours, for the gateway to try again after, or to hang up on.
type call struct {
	*Service
	*view
	ctx     context.Context
	leader  *raft.Leader
	from    roster.Client
	current bool // the view has caught up with the catalog, or has tried to
}

func (s *Service) begin(ctx context.Context, ref *pb.ShardRef) (c *call, err error) {
	if raft.ShardID(ref.GetShard()) != catalog.GroupShard {
		return nil, pb.Refuse(pb.Code_CODE_INVALID, "the request must go to the group shard")
	}
	c = &call{Service: s, ctx: ctx, from: roster.Client{User: uint64(auth.CallerOf(ctx).User)}}
	if c.leader, err = s.Cluster.Leader(ref); err == nil {
		c.view, err = s.view(ctx, false)
	}
	return c, err
}

// holds refuses only by a current catalog, if one can be had.
func (c *call) holds(check func() bool) bool {
	if held := check(); held || c.current {
		return held
	}
	if v, err := c.Service.view(c.ctx, true); err == nil {
		c.view = v
	}
	c.current = true
	return check()
}

// partition finds one that the caller has a role on.
func (c *call) partition(topic string, number int32, role catalog.Role) (d *catalog.Dataset, refusal *kerr.Error) {
	c.holds(func() bool {
		if d, refusal = c.visible(c.named(topic)), nil; d == nil || number < 0 || int(number) >= len(d.Shards) {
			refusal = kerr.UnknownTopicOrPartition
		} else if c.rights.NeedOn(role, d) != nil {
			refusal = kerr.TopicAuthorizationFailed
		}
		return refusal == nil
	})
	return d, refusal
}

// Coordinate implements the Kafka service.
func (s *Service) Coordinate(request *peerpb.CoordinateRequest, stream peerpb.Kafka_CoordinateServer) error {
	c, err := s.begin(stream.Context(), request.Shard)
	if err != nil {
		return err
	}
	host, _, _ := net.SplitHostPort(request.ClientHost)
	c.from.ID, c.from.Host = string(request.ClientId), "/"+host
	asked := kmsg.RequestForKey(int16(request.Key))
	if asked == nil || len(request.Body) > bodyBytesMax {
		return errMalformed()
	} else if asked.SetVersion(int16(request.Version)); asked.ReadFrom(request.Body) != nil {
		return errMalformed()
	}
	response := asked.ResponseKind()
	err = wire.Reporting(func() error { return stream.Send(new(peerpb.CoordinateResponse)) }, func() error { return c.handle(asked, response) })
	if err != nil {
		return err
	}
	return stream.Send(&peerpb.CoordinateResponse{Body: response.AppendTo(nil)})
}

func errMalformed() error {
	return pb.Refuse(pb.Code_CODE_INVALID, "the request is not one for a coordinator")
}

func (c *call) handle(request kmsg.Request, response kmsg.Response) error {
	switch r := request.(type) {
	case *kmsg.JoinGroupRequest:
		return c.join(r, response.(*kmsg.JoinGroupResponse))
	case *kmsg.SyncGroupRequest:
		return c.sync(r, response.(*kmsg.SyncGroupResponse))
	case *kmsg.HeartbeatRequest:
		return c.heartbeat(r, response.(*kmsg.HeartbeatResponse))
	case *kmsg.LeaveGroupRequest:
		return c.leave(r, response.(*kmsg.LeaveGroupResponse))
	case *kmsg.DescribeGroupsRequest:
		return c.describeGroups(r, response.(*kmsg.DescribeGroupsResponse))
	case *kmsg.ListGroupsRequest:
		return c.listGroups(r, response.(*kmsg.ListGroupsResponse))
	case *kmsg.DeleteGroupsRequest:
		return c.deleteGroups(r, response.(*kmsg.DeleteGroupsResponse))
	case *kmsg.OffsetCommitRequest:
		return c.commitOffsets(r, response.(*kmsg.OffsetCommitResponse))
	case *kmsg.OffsetFetchRequest:
		return c.fetchOffsets(r, response.(*kmsg.OffsetFetchResponse))
	case *kmsg.OffsetDeleteRequest:
		return c.deleteOffsets(r, response.(*kmsg.OffsetDeleteResponse))
	case *kmsg.InitProducerIDRequest:
		return c.initProducer(r, response.(*kmsg.InitProducerIDResponse))
	case *kmsg.AddPartitionsToTxnRequest:
		return c.addPartitions(r, response.(*kmsg.AddPartitionsToTxnResponse))
	case *kmsg.AddOffsetsToTxnRequest:
		return c.addOffsets(r, response.(*kmsg.AddOffsetsToTxnResponse))
	case *kmsg.TxnOffsetCommitRequest:
		return c.intendOffsets(r, response.(*kmsg.TxnOffsetCommitResponse))
	case *kmsg.EndTxnRequest:
		return c.end(r, response.(*kmsg.EndTxnResponse))
	}
	return errMalformed()
}

// codeOf gives Kafka's code for an error, or else returns the error, which is then one of ours.
func codeOf(err error) (code int16, _ error) {
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		return refusal.Code, nil
	}
	switch pb.ErrorOf(err).GetCode() {
	case pb.Code_CODE_ABORTED:
		return kerr.ConcurrentTransactions.Code, nil
	case pb.Code_CODE_TOO_LARGE:
		return kerr.PolicyViolation.Code, nil
	case pb.Code_CODE_FORBIDDEN, pb.Code_CODE_NOT_FOUND:
		return kerr.TopicAuthorizationFailed.Code, nil
	}
	return 0, err
}

// failure keeps a nil pointer from being an error.
func failure(refusal *kerr.Error) error {
	if refusal == nil {
		return nil
	}
	return refusal
}
