package kafka

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const (
	lanesMax = 1 << 16 // of one connection
	// Kafka's sequences wrap around at 31 bits.
	sequenceMask = 1<<31 - 1
)

var (
	errStored    = errors.New("the whole batch is there from an earlier attempt")
	errOvertaken = errors.New("the lane is not where this connection thought")
)

type laneKey struct {
	name     string // a client counts apart for each spelling of it
	shard    uint64
	producer int64
	epoch    int16
}

// lane is a producer's way into one partition. The shard knows it as a producer of ours, whose
// sequence counts rows, and whose digest is the sequence of Kafka's that comes next.
type lane struct {
	mu sync.Mutex // a request may name a partition twice
	id batch.ProducerID
	// idempotent is false for a lane that stands in for a producer, so that our own retries are stored once.
	idempotent bool

	next   uint64 // our sequence
	expect uint32 // Kafka's; a stand-in counts its batches here
	// refused is set once a batch has failed. Those behind it are then out of order, and not of a forgotten producer.
	refused bool
	// scattered has the sequences of its second producer, which writes to all of a table's buckets.
	scattered map[uint64]*uint64
}

func (c *conn) laneOf(name string, w *write) *lane {
	key := laneKey{name, w.shard, w.batch.Producer, w.batch.Epoch}
	if key.producer < 0 {
		key.producer, key.epoch = -1, -1
	}
	l := c.lanes[key]
	if l != nil {
		return l
	} else if len(c.lanes) >= lanesMax {
		clear(c.lanes)
	}
	l = &lane{idempotent: key.producer >= 0}
	if c.lanes[key] = l; l.idempotent {
		sum := sha256.Sum256(fmt.Appendf(nil, "kafka %d %d %d %s", key.shard, key.producer, key.epoch, name))
		l.id = batch.ProducerID(sum[:16])
	} else {
		l.renew()
	}
	return l
}

// renew gives a stand-in a new identity, so that no sequence is ever used for two sets of rows.
func (l *lane) renew() {
	_, _ = rand.Read(l.id[:]) // never fails
	l.scattered = nil
}

func (l *lane) noteRefusal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refused = true
}

func (w *write) end() uint32 { return (w.batch.Sequence + uint32(w.batch.Count)) & sequenceMask }

func (w *write) lookUpProducer(ctx context.Context, shard uint64, id batch.ProducerID) (known *pb.LookupProducerResponse, err error) {
	relays := w.conn.relays
	err = relays.Call(ctx, shard, func(a direct.Attempt) (err error) {
		known, err = pb.NewTarnClient(a).LookupProducer(a.Ctx, &pb.LookupProducerRequest{Shard: relays.Ref(shard), Producer: id[:]})
		return err
	})
	return known, err
}

// locate asks the partition where the producer is. It returns nil only if the batch comes next. As in
// Kafka, a repeat is a batch with the first and last sequence of a recent one.
func (w *write) locate(ctx context.Context) error {
	l, relays := w.lane, w.conn.relays
	var recent *peerpb.RecallResponse
	err := relays.Call(ctx, w.shard, func(a direct.Attempt) (err error) {
		recent, err = peerpb.NewKafkaClient(a).Recall(a.Ctx, &pb.LookupProducerRequest{Shard: relays.Ref(w.shard), Producer: l.id[:]})
		return err
	})
	if err != nil {
		return err
	}
	var first *pb.ProduceResponse
	l.next, l.expect = 0, 0
	for _, b := range recent.Batches {
		// The start of the oldest is known only if it is the lane's first.
		if b.Sequence == l.next && l.expect == w.batch.Sequence && b.Digest == w.end() {
			first = b.Receipt
		}
		l.next, l.expect = b.Sequence+uint64(b.Receipt.GetCount()), b.Digest
	}
	switch {
	case l.expect == w.batch.Sequence:
		return nil
	case first != nil:
		if !w.batch.Transactional && int(first.Count) == w.batch.Count {
			w.receipt = first
		}
		return errStored
	case l.next == 0 && !l.refused:
		return refuse(kerr.UnknownProducerID, "the partition does not remember producer %d", w.batch.Producer)
	}
	return refuse(kerr.OutOfOrderSequenceNumber, "the batch has sequence %d, and %d comes next", w.batch.Sequence, l.expect)
}

// misplaced reports whether a shard has refused our guess at a producer's sequence.
func misplaced(err error) bool {
	code := codeOf(err)
	return code == pb.Code_CODE_OUT_OF_SEQUENCE || code == pb.Code_CODE_PRODUCER_EXPIRED
}
