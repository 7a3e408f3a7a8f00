package peer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/raft"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const imagePieceBytes = 1 << 20

func encodeMessage(to *peerpb.Addressee, m *raft.Message) *peerpb.Message {
	return &peerpb.Message{
		Addressee: to, Kind: uint32(m.Kind), Shard: uint64(m.Shard),
		FromNode: uint64(m.From.Node), FromReplica: uint64(m.From.Replica), ToReplica: uint64(m.To),
		Term: uint64(m.Term), Index: uint64(m.Index), LogTerm: uint64(m.LogTerm), Commit: uint64(m.Commit),
		Forced: m.Forced,
	}
}

func decodeMessage(m *peerpb.Message) *raft.Message {
	return &raft.Message{
		Kind: raft.MessageKind(m.Kind), Shard: raft.ShardID(m.Shard),
		From: raft.Member{Node: raft.NodeID(m.FromNode), Replica: raft.ReplicaID(m.FromReplica)}, To: raft.ReplicaID(m.ToReplica),
		Term: log.Term(m.Term), Index: log.Index(m.Index), LogTerm: log.Term(m.LogTerm), Commit: log.Index(m.Commit),
		Forced: m.Forced,
	}
}

func encodeReply(r raft.Reply) *peerpb.Reply {
	return &peerpb.Reply{Ok: r.OK, Term: uint64(r.Term), Last: uint64(r.Last), Mismatch: r.Mismatch, Hash: r.Hash}
}

func decodeReply(r *peerpb.Reply, err error) (raft.Reply, error) {
	return raft.Reply{OK: r.GetOk(), Term: log.Term(r.GetTerm()), Last: log.Index(r.GetLast()), Mismatch: r.GetMismatch(), Hash: r.GetHash()}, err
}

// Deliver implements raft.Transport.
func (n *Network) Deliver(ctx context.Context, to raft.NodeID, m *raft.Message) (raft.Reply, error) {
	l, err := n.link(to, len(m.Frames) > 0)
	if err != nil {
		return raft.Reply{}, err
	}
	return decodeReply(l.call(ctx, encodeMessage(n.addressee(to), m), m.Frames))
}

// DeliverImage implements raft.Transport.
func (n *Network) DeliverImage(ctx context.Context, to raft.NodeID, m *raft.Message, write func(io.Writer) error) (raft.Reply, error) {
	channel, addressee, err := n.to(to, true)
	if err != nil {
		return raft.Reply{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	call, err := peerpb.NewReplicationClient(channel).DeliverImage(ctx)
	if err != nil {
		return raft.Reply{}, err
	}
	if err = call.Send(encodeMessage(addressee, m)); err == nil {
		err = write(imageWriter{call})
	}
	// io.EOF means that the other side has answered early.
	if err != nil && !errors.Is(err, io.EOF) {
		return raft.Reply{}, err
	}
	return decodeReply(call.CloseAndRecv())
}

type imageWriter struct {
	call peerpb.Replication_DeliverImageClient
}

func (w imageWriter) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, imagePieceBytes) {
		// gRPC goes on reading a message after Send, which a Writer may not.
		if err := w.call.Send(&peerpb.Message{Frames: bytes.Clone(piece)}); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// Pulse implements raft.Transport.
func (n *Network) Pulse(ctx context.Context, to raft.NodeID, known uint64) (raft.Pulse, error) {
	channel, addressee, err := n.To(to)
	if err != nil {
		return raft.Pulse{}, err
	}
	asked := time.Now()
	response, err := peerpb.NewReplicationClient(channel).Pulse(ctx, &peerpb.PulseRequest{Addressee: addressee, Known: known})
	if err != nil {
		return raft.Pulse{}, err
	}
	if time.Since(asked) < strayMax/2 { // or the answer may have waited while this process was frozen
		n.Clocks.note(to, time.UnixMicro(response.ClockMicros))
	}
	pulse := raft.Pulse{Version: response.Version, Unfit: response.Unfit, Leads: make(map[raft.ShardID]log.Term, len(response.Leads))}
	for shard, term := range response.Leads {
		pulse.Leads[raft.ShardID(shard)] = log.Term(term)
	}
	return pulse, nil
}
