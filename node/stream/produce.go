package stream

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	// sharedWindowBytes is divided among the busy calls, for them to keep in flight.
	sharedWindowBytes = 32 << 20
	// grantBytesMax is for batches past their window, which wait their turn before they are sent.
	grantBytesMax = 2 * batch.SizeMax
	// grantLasts keeps a frozen client from holding up the others.
	grantLasts = 10 * time.Second
	// heldBytesMax is where clients that ignore all this are turned away.
	heldBytesMax = sharedWindowBytes + grantBytesMax
)

// accepted is a batch that waits for its commit, or else the error that ends the call.
type accepted struct {
	grant   bool // in place of a batch
	pending raft.Pending
	served  *Served
	sample  writeSample
	err     error
}

// Produce implements the Tarn service. One goroutine checks and proposes batches while
// this one answers them, so a batch does not wait for the commit of the one before.
func (s *Service) Produce(call pb.Tarn_ProduceServer) error {
	ctx := call.Context()
	queue := make(chan accepted, log.ReceiptsMax)
	go s.receive(call, queue)
	busy := false
	setBusy := func(now bool) {
		if now && !busy {
			s.busyCalls.Add(1)
		} else if busy && !now {
			s.busyCalls.Add(-1)
		}
		busy = now
	}
	defer setBusy(false)
	for {
		var a accepted
		setBusy(len(queue) > 0)
		select {
		case a = <-queue:
		case <-ctx.Done():
			return ctx.Err()
		}
		if a.err == io.EOF {
			return nil
		} else if a.err != nil {
			return a.err
		}
		setBusy(true)
		if err := s.acknowledge(call, a); err != nil {
			return err
		}
	}
}

// receive ends with the call, which is the only thing that interrupts Recv.
func (s *Service) receive(call pb.Tarn_ProduceServer, queue chan<- accepted) {
	ctx, release := call.Context(), func() {}
	defer func() { release() }()
	for a := (accepted{}); a.err == nil; {
		request, err := call.Recv()
		if a = (accepted{err: err}); err == nil && request.ReserveBytes == 0 {
			a = s.accept(ctx, request)
		}
		if release(); request.GetReserveBytes() > 0 {
			release, a.err = s.reserve(ctx, request)
			a.grant = true
		}
		select {
		case queue <- a:
		case <-ctx.Done():
			return
		}
	}
}

// reserve waits for room, and returns a function that gives it back and is safe to repeat.
func (s *Service) reserve(ctx context.Context, request *pb.ProduceRequest) (release func(), err error) {
	size := int64(min(request.ReserveBytes, batch.SizeMax))
	if len(request.Batch) > 0 {
		return func() {}, pb.Refuse(pb.Code_CODE_INVALID, "a request reserves room or brings a batch, not both")
	}
	if err := s.grants.Acquire(ctx, size); err != nil {
		return func() {}, err
	}
	giveBack := sync.OnceFunc(func() { s.grants.Release(size) })
	lapse := time.AfterFunc(grantLasts, giveBack)
	return func() { lapse.Stop(); giveBack() }, nil
}

func (s *Service) accept(ctx context.Context, request *pb.ProduceRequest) (a accepted) {
	a.sample = writeSample{arrived: time.Now(), storedBytes: len(request.Batch) - batch.HeaderSize, expired: request.Expired}
	leader, served, err := s.Open(request.Shard)
	if err != nil {
		return accepted{err: err}
	}
	size := int64(len(request.Batch))
	defer s.heldBytes.Add(-size)
	if s.heldBytes.Add(size) > heldBytesMax {
		e := pb.Refuse(pb.Code_CODE_UNAVAILABLE, "the node is overloaded with writes")
		e.Leader = s.cluster.Address
		return accepted{err: e}
	}
	w, err := wayOf(request)
	if err != nil {
		return accepted{err: err}
	}
	if err := s.Admit(ctx, served.Shard, len(request.Batch)); err != nil {
		return accepted{err: err}
	}
	var header batch.Header
	if served.Bucket == nil {
		if header, err = s.check(ctx, request.Batch, served); errors.As(err, new(*evolve.FutureError)) {
			return accepted{err: s.Refusal(ctx, served, err)}
		} else if err != nil {
			return accepted{err: err}
		}
		a.pending, err = w.append(ctx, leader, request.Batch, header)
	} else {
		var b *bucket.Leader
		if b, err = bucket.Lead(ctx, leader, served.Bucket); err == nil {
			a.pending, err = w.write(ctx, b, request.Batch)
		}
		header, _ = batch.ParseHeader(request.Batch) // Write has the same error
	}
	a.served, a.sample.rows, a.sample.rawBytes = served, int(header.Count), int(header.RawSize)
	a.err = s.Refusal(ctx, served, err)
	return a
}

// check is the one time that a client's bytes are examined; from here on they are trusted.
// A batch of a past schema is stored as it is, so a retry is the same across any change.
func (s *Service) check(ctx context.Context, data []byte, served *Served) (batch.Header, error) {
	var scratch *[]byte
	select {
	case scratch = <-s.checks:
		defer func() { s.checks <- scratch }()
	case <-ctx.Done():
		return batch.Header{}, ctx.Err()
	}
	header, rows, err := batch.Open(data, scratch)
	if errors.Is(err, batch.ErrTooLarge) {
		return header, pb.Refuse(pb.Code_CODE_TOO_LARGE, "%v", err)
	} else if err == nil {
		var past *evolve.Past
		if past, err = served.Lineage.At(header.Schema); err != nil {
			return header, err
		}
		err = past.Schema.Check(rows, int(header.Count))
	}
	if err != nil {
		return header, pb.Refuse(pb.Code_CODE_INVALID, "stream %s refuses a batch: %v", served.FullName(), err)
	}
	if served.Options.Compression == catalog.NoCompression {
		served.meter.tryCompression(served.Revision, rows)
	}
	return header, nil
}

func (s *Service) acknowledge(call pb.Tarn_ProduceServer, a accepted) error {
	if a.grant {
		return call.Send(&pb.ProduceResponse{Granted: true})
	}
	response, err := s.await(call.Context(), a)
	if err != nil {
		return err
	}
	response.WindowBytes = uint32(sharedWindowBytes / s.busyCalls.Load())
	return call.Send(response)
}

func (s *Service) await(ctx context.Context, a accepted) (*pb.ProduceResponse, error) {
	receipt, err := a.pending.Wait(ctx)
	if err != nil {
		e := s.cluster.Redirect(a.served.Shard)
		e.NoEffect = false
		return nil, e
	}
	if !a.pending.Repeat && a.sample.rows > 0 {
		a.served.meter.noteWrite(a.served.Revision, a.sample)
	}
	return &pb.ProduceResponse{Offset: int64(receipt.Offset), Count: receipt.Count, TimeMicros: int64(receipt.Time), Revision: a.served.Revision}, nil
}

// Append is Produce for one batch from this process. Batches are stored in the order of the calls.
func (s *Service) Append(ctx context.Context, request *pb.ProduceRequest) (wait func(context.Context) (*pb.ProduceResponse, error), _ error) {
	a := s.accept(ctx, request)
	return func(ctx context.Context) (*pb.ProduceResponse, error) { return s.await(ctx, a) }, a.err
}

// Mark implements the Kafka service.
func (s *Service) Mark(ctx context.Context, request *pb.ProduceRequest) (*pb.ProduceResponse, error) {
	leader, served, err := s.Open(request.Shard)
	if err != nil {
		return nil, err
	}
	h, _, err := batch.Open(request.Batch[:min(len(request.Batch), batch.HeaderSize+1)], new([]byte))
	if err != nil || len(request.Batch) > batch.HeaderSize+1 || h.Producer == batch.Releaser || h.Spread != 0 {
		return nil, pb.Refuse(pb.Code_CODE_INVALID, "the mark is malformed")
	} else if err := s.Admit(ctx, served.Shard, len(request.Batch)); err != nil {
		return nil, err
	}
	pending, err := leader.Mark(ctx, request.Batch, h)
	if err != nil {
		return nil, s.Refusal(ctx, served, err)
	}
	return s.await(ctx, accepted{pending: pending, served: served})
}
