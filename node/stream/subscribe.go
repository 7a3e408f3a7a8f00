package stream

import (
	"io"
	"slices"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

const (
	responseBytes = 1 << 20
	cursorsMax    = 2 * catalog.PartitionsMax
	creditMax     = 1 << 40
	// streamingMax cursors keep their request to the archive open between responses.
	streamingMax = 8
)

// subscriber is one Subscribe call. It reads from the log only what its client has credit
// for, so a stalled reader holds no rows here.
type subscriber struct {
	*Service
	call    pb.Tarn_SubscribeServer
	wake    chan struct{}
	cursors []*cursor
	turn    int // in cursors: who is served first, so that scarce credit is shared
	credit  int64
}

type cursor struct {
	id       uint64
	leader   *raft.Leader
	rows     *archive.Cursor
	offset   log.Offset
	revision uint64 // as last sent
	unwatch  func()
	closed   bool
}

// Subscribe implements the Tarn service.
func (s *Service) Subscribe(call pb.Tarn_SubscribeServer) error {
	ctx := call.Context()
	sub := &subscriber{Service: s, call: call, wake: make(chan struct{}, 1)}
	defer sub.closeWhere(func(*cursor) bool { return true })
	requests, failed := make(chan *pb.SubscribeRequest), make(chan error, 1)
	// It ends with the call, which is the only thing that interrupts Recv.
	go func() {
		for {
			request, err := call.Recv()
			if err != nil {
				if err != io.EOF {
					failed <- err
				}
				return
			}
			select {
			case requests <- request:
			case <-ctx.Done():
				return
			}
		}
	}()
	var err error
	for err == nil {
		select {
		case request := <-requests:
			err = sub.obey(request)
		case <-sub.wake:
		case err = <-failed:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err == nil {
			err = sub.push()
		}
	}
	return err
}

func (sub *subscriber) closeWhere(matches func(*cursor) bool) {
	sub.cursors = slices.DeleteFunc(sub.cursors, func(c *cursor) bool {
		if !matches(c) {
			return false
		}
		c.unwatch()
		c.rows.Close()
		return true
	})
}

func (sub *subscriber) obey(request *pb.SubscribeRequest) error {
	if len(sub.cursors)+len(request.Open) > cursorsMax {
		return pb.Refuse(pb.Code_CODE_TOO_LARGE, "a subscription has at most %d cursors", cursorsMax)
	}
	bounded := func(credit int64) int64 { return min(max(credit, -creditMax), creditMax) }
	sub.credit = bounded(sub.credit + bounded(request.Credit))
	for _, wanted := range request.Open {
		if err := sub.open(wanted); err != nil {
			if err := sub.call.Send(&pb.SubscribeResponse{Cursor: wanted.GetId(), Error: pb.ErrorOf(err)}); err != nil {
				return err
			}
		}
	}
	slices.Sort(request.Close)
	sub.closeWhere(func(c *cursor) bool {
		_, found := slices.BinarySearch(request.Close, c.id)
		return found
	})
	return nil
}

func (sub *subscriber) open(wanted *pb.Cursor) error {
	ctx := sub.call.Context()
	p, err := sub.placeAt(ctx, wanted.GetShard(), log.Offset(wanted.GetOffset()))
	if err != nil {
		return err
	}
	shard := p.leader.Shard()
	c := &cursor{id: wanted.Id, leader: p.leader, rows: sub.NewCursor(ctx, shard, p.served, p.offset), offset: p.offset, unwatch: shard.Watch(sub.wake)}
	sub.cursors = append(sub.cursors, c)
	return nil
}

// push gives each cursor one response, if it has any, and asks to run again if one did.
func (sub *subscriber) push() error {
	first, streaming := sub.turn, 0
	for i := range sub.cursors {
		at := (first + i) % len(sub.cursors)
		response, run := sub.next(sub.cursors[at])
		if rows := sub.cursors[at].rows; rows.Streaming() {
			if streaming++; streaming > streamingMax {
				rows.Park()
			}
		}
		if response == nil {
			continue
		}
		if len(response.Batches) > 0 {
			sub.credit, sub.turn = sub.credit-int64(len(response.Batches)), at+1
			select {
			case sub.wake <- struct{}{}:
			default:
			}
		}
		if err := sub.call.SendMsg(wire.Lent{Message: response, Return: run.Release}); err != nil {
			return err
		}
	}
	sub.closeWhere(func(c *cursor) bool { return c.closed })
	return nil
}

// next also returns the run that the response's batches lie in.
func (sub *subscriber) next(c *cursor) (_ *pb.SubscribeResponse, run log.Run) {
	shard := c.leader.Shard()
	served, err := sub.Define(shard)
	end := c.offset
	select {
	case <-c.leader.Done():
		err = sub.cluster.Redirect(shard.ID())
	default:
		if err == nil && sub.credit > 0 {
			run, end, err = c.rows.Read(c.offset, responseBytes)
		}
	}
	if err != nil {
		c.closed = true
		return &pb.SubscribeResponse{Cursor: c.id, Error: sub.ReadRefusal(c.leader, served, err)}, run
	}
	if len(run.Entries) == 0 && c.revision == served.Revision {
		return nil, run
	}
	c.revision = served.Revision
	response := &pb.SubscribeResponse{Cursor: c.id, Revision: c.revision}
	if len(run.Entries) > 0 {
		fill(response, run)
		served.meter.noteRead(int(end-c.offset), len(response.Batches))
		c.offset = end
	}
	return response, run
}

// fill closes the gaps between the batches in place, so they need no second buffer.
func fill(response *pb.SubscribeResponse, run log.Run) {
	if response.Batches = run.Frames[:0]; len(run.Entries) == 1 {
		response.Batches = run.Entries[0].Payload
	}
	placements := make([]pb.Placement, len(run.Entries))
	for i := range run.Entries {
		e, p := &run.Entries[i], &placements[i]
		p.Offset, p.TimeMicros, p.Size = int64(e.Offset), int64(e.Time), uint32(len(e.Payload))
		if response.Placements = append(response.Placements, p); len(run.Entries) > 1 {
			response.Batches = append(response.Batches, e.Payload...)
		}
	}
}
