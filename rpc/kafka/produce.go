package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/rpc/kafka/records"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	// callsMax bounds one request's calls to other shards at once.
	callsMax = 16
	// A client's timeout is kept within these.
	produceTimeMin, produceTimeMax = time.Second, 2 * time.Minute

	unfitLogEvery = 10 * time.Second
)

// write is one partition's batch.
type write struct {
	conn   *conn
	topic  *topic
	shard  uint64 // the partition's
	batch  records.Batch
	rows   rows
	memory lease
	lane   *lane
	txnID  *string
	txn    *pb.Transaction

	// Its outcome, after wait if there is one.
	wait    func(context.Context) (*pb.ProduceResponse, error)
	receipt *pb.ProduceResponse // nil if the rows' offsets are unknown
	err     error
}

// produce proposes the batches of streams that are led here, and goes on to the next request while they commit.
func (c *conn) produce(r *request) (reply, error) {
	request, response := r.Request.(*kmsg.ProduceRequest), r.ResponseKind().(*kmsg.ProduceResponse)
	ctx, cancel := context.WithTimeout(c.ctx, min(max(time.Duration(request.TimeoutMillis)*time.Millisecond, produceTimeMin), produceTimeMax))
	var writes []*write
	var others errgroup.Group
	others.SetLimit(callsMax)
	for _, t := range request.Topics {
		answer, find := kmsg.ProduceResponseTopic{Topic: t.Topic}, c.partitions(ctx, t.Topic)
		for _, p := range t.Partitions {
			w := &write{conn: c, txnID: request.TransactionID}
			answer.Partitions, writes = append(answer.Partitions, kmsg.NewProduceResponseTopicPartition()), append(writes, w)
			answer.Partitions[len(answer.Partitions)-1].Partition = p.Partition
			if w.topic, w.shard, w.err = find(p.Partition); w.err == nil {
				w.err = checkProduce(request)
			}
			if w.err == nil {
				c.start(ctx, t.Topic, w, p.Records, &others)
			}
		}
		response.Topics = append(response.Topics, answer)
	}
	_ = others.Wait() // each has its own error
	silent := request.Acks == 0
	answer := reply{done: cancel, wait: func() error { return finishWrites(ctx, writes, response, silent) }}
	if !silent {
		answer.body = response.AppendTo
	}
	return answer, nil
}

func checkProduce(request *kmsg.ProduceRequest) error {
	if request.Version < 3 {
		return unfit(records.ErrOldFormat, 0)
	} else if request.Acks < -1 || request.Acks > 1 {
		return refuse(kerr.InvalidRequiredAcks, "acks is %d", request.Acks)
	}
	return nil
}

// start leaves a write that waits for other nodes to a group of goroutines.
func (c *conn) start(ctx context.Context, name string, w *write, data []byte, others *errgroup.Group) {
	route := c.Node.Route(w.shard)
	if w.err = c.prepare(ctx, name, w, data, route); w.err != nil {
		w.release()
		return
	}
	store := func() error {
		defer w.release()
		w.err = w.store(ctx, route.Here)
		return nil
	}
	if route.Here && !w.topic.isTable() {
		_ = store()
	} else {
		others.Go(store)
	}
}

func (c *conn) prepare(ctx context.Context, name string, w *write, data []byte, route Route) (err error) {
	if w.batch, err = records.Parse(data); err != nil {
		return unfit(err, 0)
	}
	w.lane = c.laneOf(name, w)
	if !w.topic.isTable() { // a table's rows go to any bucket
		err = served(route)
	}
	if err == nil && w.topic.ReadOnly != nil { // unless the role was granted since
		if w.topic, err = c.lookUpSame(ctx, name, w.topic); err == nil && w.topic.ReadOnly != nil {
			err = w.topic.ReadOnly
		}
	}
	if err == nil {
		size := decodeLease
		if w.topic.raw != nil && !w.batch.Compressed() {
			size = min(size, 2*len(data))
		}
		w.memory, err = acquire(ctx, c.budgets.rows, size)
	}
	if err == nil {
		err = c.decode(ctx, name, w)
		w.memory.shrink(2 * len(w.rows.data))
	}
	if err != nil {
		w.lane.noteRefusal()
	}
	return err
}

// release drops all that aliases the request, or is large.
func (w *write) release() {
	w.batch, w.rows = records.Batch{}, rows{}
	w.memory.release()
}

// finishWrites fills in the response. A client that wants none can hear of a failure only by losing its connection.
func finishWrites(ctx context.Context, writes []*write, response *kmsg.ProduceResponse, silent bool) (failure error) {
	for _, t := range response.Topics {
		for i := range t.Partitions {
			w := writes[0]
			writes = writes[1:]
			w.finish(ctx, t.Topic, &t.Partitions[i])
			if w.err != nil && silent {
				failure = w.err
			}
		}
	}
	return failure
}

// finish waits for the write's outcome, and puts that in its answer.
func (w *write) finish(ctx context.Context, name string, answer *kmsg.ProduceResponseTopicPartition) {
	if w.err == nil && w.wait != nil {
		w.receipt, w.err = w.wait(ctx)
		w.err = inDoubt(w.err)
	}
	answer.BaseOffset = -1
	answer.ErrorCode, answer.ErrorMessage = explain(w.err, kerr.InvalidRecord)
	switch {
	case answer.ErrorCode == kerr.InvalidRecord.Code:
		if culprit, ok := errors.AsType[*records.Error](w.err); ok {
			answer.ErrorRecords = []kmsg.ProduceResponseTopicPartitionErrorRecord{{RelativeOffset: int32(culprit.Record), ErrorMessage: answer.ErrorMessage}}
		}
		w.conn.logUnfit(name, *answer.ErrorMessage)
	case w.err == nil && w.receipt != nil && w.txn == nil && w.topic.keepsOffsets():
		answer.BaseOffset = w.receipt.Offset
		if w.topic.raw == nil {
			answer.LogAppendTime = w.receipt.TimeMicros / 1000
		}
	}
}

// logUnfit is for clients that do not show the reason, as librdkafka does not.
func (s *Server) logUnfit(topic, reason string) {
	now, last := time.Now().UnixNano(), s.unfitLogged.Load()
	if now-last >= int64(unfitLogEvery) && s.unfitLogged.CompareAndSwap(last, now) {
		s.Logger.Warn("refusing a Kafka client's records", "topic", topic, "reason", reason)
	}
}

// keepsOffsets reports whether each record becomes one row of its partition.
func (t *topic) keepsOffsets() bool { return !t.isTable() && !t.hasEvents() }
