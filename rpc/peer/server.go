package peer

import (
	"context"
	"io"

	"github.com/tarnstore/tarn/log/outside"
	"github.com/tarnstore/tarn/raft"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// Host is the receiving half of a raft.Transport.
type Host interface {
	Deliver(context.Context, *raft.Message) (raft.Reply, error)
	DeliverImage(context.Context, *raft.Message, io.Reader) (raft.Reply, error)
	Pulse(ctx context.Context, known uint64) (raft.Pulse, error)
}

// Server passes other nodes' Raft traffic to a host.
type Server struct {
	peerpb.UnimplementedReplicationServer
	Network *Network
	Host    Host
}

// DeliverImage implements the Replication service.
func (s *Server) DeliverImage(call peerpb.Replication_DeliverImageServer) error {
	m, err := call.Recv()
	if err != nil {
		return err
	}
	if err := s.Network.Admit(m.Addressee); err != nil {
		return err
	}
	reply, err := s.Host.DeliverImage(call.Context(), decodeMessage(m), &imageReader{call: call})
	if err != nil {
		return err
	}
	return call.SendAndClose(encodeReply(reply))
}

type imageReader struct {
	call peerpb.Replication_DeliverImageServer
	rest []byte
}

func (r *imageReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		m, err := r.call.Recv()
		if err != nil {
			return 0, err
		}
		r.rest = m.Frames
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// Pulse implements the Replication service.
func (s *Server) Pulse(ctx context.Context, request *peerpb.PulseRequest) (*peerpb.PulseResponse, error) {
	if err := s.Network.Admit(request.Addressee); err != nil {
		return nil, err
	}
	pulse, err := s.Host.Pulse(ctx, request.Known)
	response := &peerpb.PulseResponse{Version: pulse.Version, Unfit: pulse.Unfit, Leads: make(map[uint64]uint64, len(pulse.Leads))}
	response.ClockMicros = outside.Now().UnixMicro()
	for shard, term := range pulse.Leads {
		response.Leads[uint64(shard)] = uint64(term)
	}
	return response, err
}
