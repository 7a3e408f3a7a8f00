package kafka

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tarnstore/tarn/rpc/direct"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// findCoordinator names this node, which the client can evidently reach. It passes the requests on.
func (c *conn) findCoordinator(request *kmsg.FindCoordinatorRequest, response *kmsg.FindCoordinatorResponse) {
	_, self, _ := c.Node.Brokers()
	if response.NodeID, response.Host, response.Port = self.ID, self.Host, self.Port; request.CoordinatorType > 1 {
		response.ErrorCode, response.ErrorMessage = kerr.InvalidRequest.Code, new("Tarn has no share groups")
	}
	for _, key := range request.CoordinatorKeys {
		response.Coordinators = append(response.Coordinators, kmsg.FindCoordinatorResponseCoordinator{
			Key: key, NodeID: self.ID, Host: self.Host, Port: self.Port, ErrorCode: response.ErrorCode, ErrorMessage: response.ErrorMessage,
		})
	}
}

// coordinate passes a request to the leader of the group shard. If that cannot be had the connection
// ends, and the client looks for its coordinator again.
func (c *conn) coordinate(r *request) (reply, error) {
	ctx, stop := c.whileConnected()
	defer stop()
	shard := c.relays.GroupShard()
	request := &peerpb.CoordinateRequest{
		Shard: c.relays.Ref(shard), Key: int32(r.Key()), Version: int32(r.GetVersion()), ClientId: []byte(r.clientID), ClientHost: c.socket.RemoteAddr().String(), Body: r.body,
	}
	var body []byte
	err := c.relays.Call(ctx, shard, func(a direct.Attempt) error {
		responses, err := peerpb.NewKafkaClient(a).Coordinate(a.Ctx, request)
		for err == nil && len(body) == 0 {
			var response *peerpb.CoordinateResponse
			if response, err = responses.Recv(); err == nil {
				body = response.Body
				a.Progress()
			}
		}
		return err
	})
	if err != nil {
		return reply{}, err
	}
	return c.answer(body)
}

// whileConnected ends a context if the client hangs up, so that its request is not tried again long after.
func (c *conn) whileConnected() (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(c.ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		if _, err := c.in.Peek(1); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			cancel()
		}
	}()
	return ctx, func() {
		cancel()
		_ = c.socket.SetReadDeadline(time.Now()) // it fails only once the socket is closed, which ends the read too
		<-watched
	}
}

// listGroups has one broker answer for all, since clients ask each and join the lists.
func (c *conn) listGroups(r *request) (reply, error) {
	if brokers, self, _ := c.Node.Brokers(); brokers[0].ID != self.ID {
		return reply{body: r.ResponseKind().AppendTo}, nil
	}
	return c.coordinate(r)
}

// initProducer needs no coordinator without a transaction: there are too many IDs for one to come twice.
func (c *conn) initProducer(r *request) (reply, error) {
	if r.Request.(*kmsg.InitProducerIDRequest).TransactionalID != nil {
		return c.coordinate(r)
	}
	response := r.ResponseKind().(*kmsg.InitProducerIDResponse)
	response.ProducerID = rand.Int64()
	return reply{body: response.AppendTo}, nil
}
