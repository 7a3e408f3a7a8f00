package scrub

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// ScrubNode implements the Admin service.
func (s *Scrubber) ScrubNode(ctx context.Context, request *peerpb.ScrubNodeRequest) (*peerpb.ScrubNodeResponse, error) {
	if err := s.cluster.Network.Admit(request.Addressee); err != nil {
		return nil, err
	}
	return s.pass(ctx, askedBytesPerSecond, func(*raft.Shard) bool { return true }), ctx.Err()
}

// Scrub implements the Tarn service.
func (s *Scrubber) Scrub(_ *pb.ScrubRequest, call grpc.ServerStreamingServer[pb.ScrubResponse]) error {
	ctx, cancel := context.WithCancel(call.Context())
	var calls sync.WaitGroup
	defer calls.Wait()
	defer cancel()
	state, err := s.cluster.Sync(ctx)
	if err != nil {
		return err
	}
	results := make(chan *peerpb.ScrubNodeResponse, len(state.Nodes))
	for _, node := range state.Nodes {
		calls.Go(func() { results <- s.ask(ctx, node) })
	}
	total, agreed := pb.ScrubResponse{Shards: uint32(len(state.Shards))}, map[uint64]bool{}
	// An answer each second tells the client that this is not stuck.
	for waiting := len(state.Nodes); waiting > 0 && err == nil; {
		select {
		case r := <-results:
			for _, shard := range r.Agreed {
				if state.Shards[raft.ShardID(shard)] != nil {
					agreed[shard] = true
				}
			}
			total.Replicas, total.Bytes, total.Findings = total.Replicas+r.Replicas, total.Bytes+r.Bytes, append(total.Findings, r.Findings...)
			waiting--
		case <-time.After(time.Second):
		}
		err = call.Send(&pb.ScrubResponse{Replicas: total.Replicas, Bytes: total.Bytes, Shards: total.Shards, Agreed: uint32(len(agreed)), Findings: total.Findings})
	}
	return err
}

func (s *Scrubber) ask(ctx context.Context, node *catalog.Node) *peerpb.ScrubNodeResponse {
	ctx, cancel := s.cluster.Host.WhileAlive(ctx, node.ID)
	defer cancel()
	var response *peerpb.ScrubNodeResponse
	channel, addressee, err := s.cluster.Network.To(node.ID)
	if err == nil {
		response, err = peerpb.NewAdminClient(channel).ScrubNode(ctx, &peerpb.ScrubNodeRequest{Addressee: addressee})
	}
	if err == nil {
		return response
	}
	cause := status.Convert(err).Message()
	if !s.cluster.Alive(node.ID) {
		cause = "it is down"
	}
	return &peerpb.ScrubNodeResponse{Findings: []string{fmt.Sprintf("the node at %s was not scrubbed: %s", s.cluster.AddressOf(node), cause)}}
}

// Metrics are for the node's registry.
func (s *Scrubber) Metrics() []prometheus.Collector {
	return []prometheus.Collector{
		prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "scrub_bytes_total", Help: "Bytes that scrubbing has read here."},
			func() float64 { return float64(s.bytes.Load()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "scrub_age_seconds", Help: "Time since the last full pass here, or else since the start."},
			func() float64 { return float64(time.Now().Unix() - s.passed.Load()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "shards_disputed", Help: "Shards led here whose replicas differ, with no majority for any."},
			func() float64 { return float64(len(s.Disputed())) }),
	}
}
