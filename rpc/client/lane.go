package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"time"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	// inFlightMax is as many batches as a shard can recognise. With fewer, the leader and its
	// followers wait for each other's syncs.
	inFlightMax = 16
	// Past this many in flight, a batch that is not full gathers more rows instead.
	partialsMax = 2
	// windowFirst is what may be in flight until the node has said how much room it has.
	windowFirst = 256 << 10
	// windowLasts is how long an unused window is trusted, since other writers come.
	windowLasts = 100 * time.Millisecond
	laneIdleMax = 10 * time.Second
)

// lane sends one partition's batches, in order. Its goroutine runs only while there
// is work, or was lately.
type lane struct {
	producer  *Producer
	partition int
	shard     uint64
	wake      chan struct{}
	routes    bool // it is a router

	// Guarded by Producer.mu.
	queue   []*outgoing // without an outcome, oldest first; only the last can be unsealed
	running bool
	replay  replay
	router  *lane // of a dynamic table's home, once that needs one

	// Used by the lane's goroutine only.
	halted error // under WithStopOnFailure; it fails what a router still brings
	id     batch.ProducerID
	mark
}

// mark is how far a producer has got in a shard.
type mark struct {
	sequence uint64
	digest   uint32
}

func newLane(p *Producer, partition int, shard uint64) *lane {
	l := &lane{producer: p, partition: partition, shard: shard, wake: make(chan struct{}, 1)}
	if l.renew(); p.idempotencyKey != nil {
		l.id = batch.ProducerID(p.keySum())
	}
	return l
}

// renew takes a new identity, so that no sequence is ever used for two sets of rows.
func (l *lane) renew() {
	_, _ = rand.Read(l.id[:]) // never fails
	l.sequence = 0
}

func (l *lane) startLocked() {
	switch signal(l.wake); {
	case l.running:
	case l.routes:
		l.running = true
		l.producer.spawn(l.route)
	case !l.producer.holding:
		l.running = true
		l.producer.spawn(l.run)
	}
}

func (l *lane) run() {
	p := l.producer
	for {
		var err error
		if l.halted == nil {
			err = p.client.call(p.ctx, l.shard, l.exchange)
		}
		p.mu.Lock()
		if l.running = len(l.queue) > 0; !l.running {
			p.mu.Unlock()
			return
		}
		head, routed := l.queue[0], l.router != nil
		p.mu.Unlock()
		if l.halted != nil {
			l.failAll(l.halted)
		} else if err != nil {
			l.recover(head, publicError(err), routed)
		}
	}
}

// flight is a batch on the wire.
type flight struct {
	*outgoing
	sent time.Time
}

// exchange sends batches over one call until it fails or falls idle. Acknowledgements
// come on a second goroutine; this one alone changes the queue's head.
func (l *lane) exchange(a *attempt) error {
	l.producer.mu.Lock()
	idle := len(l.queue) == 0
	l.producer.mu.Unlock()
	if idle {
		return nil
	}
	ctx, cancel := context.WithCancel(a.ctx)
	defer cancel()
	call, err := a.conn.api.Produce(ctx)
	if err != nil {
		return err
	}
	var callErr error
	acks := make(chan *pb.ProduceResponse, inFlightMax)
	go func() {
		defer close(acks)
		for {
			ack, err := call.Recv()
			if callErr = err; err != nil {
				return
			}
			acks <- ack
		}
	}()
	flights, err := l.pump(a, call, acks)
	cancel()
	for range acks {
	}
	if err == io.EOF {
		err = callErr
	}
	for _, f := range flights {
		if f.doubtSince.IsZero() && !pb.ErrorOf(err).GetNoEffect() {
			f.doubtSince = f.sent
		}
	}
	return err
}

// pump returns the unanswered batches, and io.EOF if the call ended.
func (l *lane) pump(a *attempt, call pb.Tarn_ProduceClient, acks <-chan *pb.ProduceResponse) (flights []flight, err error) {
	timer := time.NewTimer(laneIdleMax)
	defer timer.Stop()
	for idle, window, answered := false, windowFirst, time.Now(); ; {
		b, wait := l.next(len(flights), window)
		if b != nil {
			if idle {
				a.progress()
			}
			if idle && time.Since(answered) > windowLasts {
				window = min(window, windowFirst)
			}
			request := l.request(b)
			if idle = false; len(flights) == 0 && len(request.Batch) > window {
				if err := l.reserve(call, acks, len(request.Batch)); err != nil {
					return nil, err
				}
			}
			flights = append(flights, flight{b, time.Now()})
			_ = call.Send(request) // a failure has ended the call; the receiver learns why
			continue
		}
		timer.Reset(cmp.Or(wait, laneIdleMax))
		select {
		case <-l.wake:
		case <-timer.C:
			if wait == 0 && len(flights) == 0 {
				return nil, nil
			}
		case ack, open := <-acks:
			if !open {
				return flights, io.EOF
			} else if len(flights) == 0 || int(ack.Count) != flights[0].count {
				return flights, errorf(ErrInternal, "a node acknowledged rows that were not sent")
			}
			window, answered = int(ack.WindowBytes), time.Now()
			l.producer.refresher.observe(ack.Revision)
			if l.producer.layout != nil {
				ack.Offset = -1
			}
			l.finish(flights[0].outgoing, Result{Partition: l.partition, Offset: ack.Offset, Time: time.UnixMicro(ack.TimeMicros).UTC()})
			if flights, idle = flights[1:], len(flights) == 1; idle {
				a.idle()
			} else {
				a.progress()
			}
		}
	}
}

// reserve waits until the node has room for a large batch. No other may be in flight.
func (l *lane) reserve(call pb.Tarn_ProduceClient, acks <-chan *pb.ProduceResponse, size int) error {
	_ = call.Send(&pb.ProduceRequest{Shard: l.producer.client.ref(l.shard), ReserveBytes: uint32(size)}) // the receiver learns of a failure
	if ack, open := <-acks; !open {
		return io.EOF
	} else if !ack.Granted {
		return errorf(ErrInternal, "a node acknowledged rows that were not sent")
	}
	return nil
}

// next seals and returns the batch to send after those in flight, or else says how
// long one has yet to linger.
func (l *lane) next(inFlight, window int) (*outgoing, time.Duration) {
	p := l.producer
	p.mu.Lock()
	defer p.mu.Unlock()
	if inFlight == len(l.queue) || inFlight == inFlightMax {
		return nil, 0
	}
	b := l.queue[inFlight]
	for _, sent := range l.queue[:inFlight] {
		if window -= len(sent.stamped); window < b.size() {
			return nil, 0
		}
	}
	if !b.sealed {
		if inFlight >= partialsMax {
			return nil, 0
		}
		linger := p.stream.linger
		if b.portion.staged() {
			linger = min(stagedLinger, p.client.timeout/4)
		}
		if linger > 0 && !b.urgent && b.size() < p.stream.batchBytes {
			if wait := linger - time.Since(b.opened); wait > 0 {
				return nil, wait
			}
			b.expired = !b.portion.staged()
		}
		b.sealed = true
	}
	return b, 0
}

// request compresses and numbers a batch the first time, so retries are the same bytes.
func (l *lane) request(b *outgoing) *pb.ProduceRequest {
	p := l.producer
	if b.stamped == nil {
		p.mu.Lock()
		s, spread := p.stream, p.dealer.partitions
		p.mu.Unlock()
		h := batch.Header{Schema: s.schemaID, Count: uint32(b.count), RawSize: uint32(b.size()), Producer: l.id, Sequence: l.sequence}
		if b.before = l.mark; p.idempotencyKey != nil {
			l.digest = batch.ExtendDigest(l.digest, b.data[batch.HeaderSize:])
			h.Spread, h.Digest = uint16(spread), l.digest
		}
		if b.stamped = b.data; s.compress {
			b.stamped, h.Codec = batch.Compress(b.data)
		}
		batch.Stamp(b.stamped, h)
		l.sequence += uint64(b.count)
	}
	b.attempts++
	request := &pb.ProduceRequest{Shard: p.client.ref(l.shard), Expired: b.expired, Batch: b.stamped}
	if b.portion != nil {
		request.Transaction, request.Immediate = pb.TransactionOf(b.portion.txn), b.portion.immediate
	}
	if !b.doubtSince.IsZero() {
		request.InDoubtMicros = 1 + time.Since(b.doubtSince).Microseconds()
	}
	return request
}
