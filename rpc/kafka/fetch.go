package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/buffer"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/kafka/records"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const (
	// recordsBytesMax bounds those of one answer, but for its last batch.
	recordsBytesMax = 4 << 20
	// fetchLease is for what is read, its records, and the frame that they are copied to.
	fetchLease = batch.SizeMax
	// minBytesMax is what may be held, outside any budget, while a fetch waits for more.
	minBytesMax = 1 << 20
	waitMax     = 30 * time.Second
	// readTimeMax is for each read, which may have to go to the archive.
	readTimeMax = 20 * time.Second
)

// source is one partition of a fetch.
type source struct {
	topic   *topic
	shard   uint64
	offset  int64 // the next
	room    int
	records records.Builder
	lent    *[]byte
	answer  *kmsg.FetchResponseTopicPartition
}

// fetching is one request. It keeps nothing for the next, so no fetch session is ever granted.
type fetching struct {
	*conn
	byLeader    map[Route][]*source
	bytes, room int
	failed      bool
}

func (c *conn) fetch(r *request) (reply, error) {
	request, response := r.Request.(*kmsg.FetchRequest), r.ResponseKind().(*kmsg.FetchResponse)
	if request.SessionID != 0 && request.SessionEpoch > 0 {
		response.ErrorCode = kerr.FetchSessionIDNotFound.Code
		return reply{body: response.AppendTo}, nil
	}
	f := &fetching{conn: c, byLeader: map[Route][]*source{}, room: min(max(int(request.MaxBytes), 1), recordsBytesMax)}
	size := f.plan(request, response)
	deadline := time.Now().Add(min(time.Duration(request.MaxWaitMillis)*time.Millisecond, waitMax))
	for {
		memory, err := acquire(c.ctx, c.budgets.answers, fetchLease)
		if err != nil {
			return reply{}, err
		}
		f.read()
		enough := f.bytes >= min(int(request.MinBytes), minBytesMax, f.room) || f.full()
		if enough || f.failed || !time.Now().Before(deadline) {
			memory.shrink(2 * f.bytes)
			return reply{body: response.AppendTo, size: size + f.bytes, done: func() { f.release(); memory.release() }}, nil
		}
		memory.release()
		f.await(time.Until(deadline))
	}
}

// plan returns about how large the response is without records.
func (f *fetching) plan(request *kmsg.FetchRequest, response *kmsg.FetchResponse) (size int) {
	const partitionBytes = 48
	for _, t := range request.Topics {
		answers, find := make([]kmsg.FetchResponseTopicPartition, len(t.Partitions)), f.partitions(f.ctx, t.Topic)
		response.Topics = append(response.Topics, kmsg.FetchResponseTopic{Topic: t.Topic, Partitions: answers})
		for i, p := range t.Partitions {
			s := &source{offset: p.FetchOffset, room: max(int(p.PartitionMaxBytes), 1), answer: &answers[i]}
			s.answer.Default()
			s.answer.Partition, s.answer.HighWatermark, s.answer.RecordBatches = p.Partition, -1, []byte{}
			var err error
			if s.topic, s.shard, err = find(p.Partition); err == nil {
				route := f.Node.Route(s.shard)
				if err = served(route); err == nil {
					f.byLeader[route] = append(f.byLeader[route], s)
				}
			}
			f.fail(s, err)
		}
		size += len(t.Topic) + partitionBytes*(1+len(answers))
	}
	return size
}

// fail keeps the records that a partition has so far, and leaves the error to its next fetch.
func (f *fetching) fail(s *source, err error) {
	if f.failed = f.failed || err != nil; err != nil && len(s.records.Data) == 0 {
		s.answer.ErrorCode = errorCode(err, kerr.InvalidRequest)
	}
}

// full reports whether some partition has more than it has room for, so that waiting is of no use.
func (f *fetching) full() bool {
	for _, sources := range f.byLeader {
		for _, s := range sources {
			if len(s.records.Data) >= s.room {
				return true
			}
		}
	}
	return false
}

func (f *fetching) ask(sources []*source) *peerpb.FetchRequest {
	request := new(peerpb.FetchRequest)
	for _, s := range sources {
		request.Cursors = append(request.Cursors, &peerpb.FetchCursor{Shard: f.relays.Ref(s.shard), Offset: s.offset, BytesMax: int64(s.room - len(s.records.Data))})
	}
	return request
}

// readFrom goes to the leader of the first cursor's shard.
func (c *conn) readFrom(ctx context.Context, here bool, request *peerpb.FetchRequest) (response *peerpb.FetchResponse, release func(), err error) {
	if here {
		response, release = c.Node.Read(ctx, request)
		return response, release, nil
	}
	err = c.relays.Call(ctx, request.Cursors[0].Shard.Shard, func(a direct.Attempt) (err error) {
		if response, err = peerpb.NewKafkaClient(a).Fetch(a.Ctx, request); err == nil && response.Fetched[0].Error.GetLeader() != "" {
			return response.Fetched[0].Error
		}
		return err
	})
	return response, func() {}, err
}

func (f *fetching) read() {
	ctx, cancel := context.WithTimeout(f.ctx, readTimeMax)
	defer cancel()
	for route, sources := range f.byLeader {
		request := f.ask(sources)
		request.BytesMax = int64(f.room - f.bytes)
		response, release, err := f.readFrom(ctx, route.Here, request)
		for i, s := range sources {
			if err != nil {
				f.fail(s, refuse(kerr.NotLeaderForPartition, "%w", err))
			} else {
				f.fail(s, f.take(ctx, s, response.Fetched[i]))
			}
		}
		release()
	}
}

func (f *fetching) take(ctx context.Context, s *source, fetched *peerpb.Fetched) (err error) {
	if fetched.Error != nil {
		return fetched.Error
	}
	s.answer.HighWatermark, s.answer.LastStableOffset, s.answer.LogStartOffset = fetched.End, fetched.End, fetched.Start
	if len(fetched.Batches) == 0 || f.bytes >= f.room {
		return nil
	} else if s.lent == nil {
		size := 0
		for _, b := range fetched.Batches {
			size += len(b.Data) + len(b.Data)/8
		}
		s.lent = buffer.Get(size)
		s.records.Data = (*s.lent)[:0]
	}
	before := len(s.records.Data)
	e := encoder{topic: s.topic, out: &s.records}
	s.offset, err = e.encode(ctx, fetched.Batches, s.offset, min(s.room, before+f.room-f.bytes))
	s.answer.RecordBatches, f.bytes = s.records.Data, f.bytes+len(s.records.Data)-before
	return err
}

// await returns once any partition has more, or an error.
func (f *fetching) await(patience time.Duration) {
	ctx, cancel := context.WithTimeout(f.ctx, patience)
	defer cancel()
	ended, waits := make(chan struct{}), 0
	for route, sources := range f.byLeader {
		request := f.ask(sources)
		request.WaitMicros = 1 + patience.Microseconds()
		wait := func() { _, _, _ = f.readFrom(ctx, route.Here, request) } // the read that follows finds the same
		if len(f.byLeader) == 1 {
			wait()
			return
		}
		waits++
		go func() {
			wait()
			cancel()
			ended <- struct{}{}
		}()
	}
	for <-ctx.Done(); waits > 0; waits-- {
		<-ended
	}
}

func (f *fetching) release() {
	for _, sources := range f.byLeader {
		for _, s := range sources {
			buffer.Put(s.lent)
		}
	}
}
