package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/kafka/records"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
	"github.com/tarnstore/tarn/rpc/transfer"
)

// What a request gives in place of a time.
const latest, earliest = -1, -2

// found is a record's place. Without one, both are -1.
type found struct{ offset, millis int64 }

func (c *conn) listOffsets(request *kmsg.ListOffsetsRequest, response *kmsg.ListOffsetsResponse) {
	ctx, cancel := context.WithTimeout(c.ctx, waitMax)
	defer cancel()
	var calls errgroup.Group
	calls.SetLimit(callsMax)
	for _, t := range request.Topics {
		answers, find := make([]kmsg.ListOffsetsResponseTopicPartition, len(t.Partitions)), c.partitions(ctx, t.Topic)
		response.Topics = append(response.Topics, kmsg.ListOffsetsResponseTopic{Topic: t.Topic, Partitions: answers})
		for i, p := range t.Partitions {
			topic, _, err := find(p.Partition)
			calls.Go(func() error {
				at := found{-1, -1}
				if err == nil {
					at, err = c.seek(ctx, topic, p.Partition, p.Timestamp)
				}
				code := errorCode(err, kerr.InvalidRequest)
				if code == kerr.RequestTimedOut.Code || code == kerr.OffsetOutOfRange.Code {
					code = kerr.NotLeaderForPartition.Code // which every client tries again after
				}
				answers[i] = kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, ErrorCode: code, Offset: at.offset, Timestamp: at.millis, LeaderEpoch: -1}
				return nil
			})
		}
	}
	_ = calls.Wait() // each has its own error
}

// seek finds the first record whose time is not before the given one.
func (c *conn) seek(ctx context.Context, t *topic, partition int32, millis int64) (found, error) {
	none := found{-1, -1}
	request := &pb.LookupOffsetsRequest{Shard: c.relays.Ref(t.Shards[partition])}
	switch {
	case millis < earliest:
		return none, refuse(kerr.UnsupportedVersion, "the time %d has no meaning", millis)
	case millis > records.TimeMax:
		return none, nil
	case millis >= 0:
		request.TimeMicros = new(millis * 1000)
	}
	var offsets *pb.LookupOffsetsResponse
	err := c.relays.Call(ctx, request.Shard.Shard, func(a direct.Attempt) (err error) {
		offsets, err = pb.NewTarnClient(a).LookupOffsets(a.Ctx, request)
		return err
	})
	switch {
	case err != nil:
		return none, err
	case millis == earliest:
		return found{offsets.Start, -1}, nil
	case millis == latest:
		return found{offsets.End, -1}, nil
	case t.raw != nil:
		return c.seekOwnTime(ctx, t, partition, millis, offsets.AtTime)
	case offsets.AtTime == offsets.End:
		return none, nil
	}
	cursor := &peerpb.FetchCursor{Shard: request.Shard, Offset: offsets.AtTime, BytesMax: 1}
	response, _, err := c.readFrom(ctx, false, &peerpb.FetchRequest{Cursors: []*peerpb.FetchCursor{cursor}, BytesMax: 1})
	if err != nil {
		return none, err
	} else if first := response.Fetched[0]; len(first.Batches) > 0 {
		return found{offsets.AtTime, first.Batches[0].TimeMicros / 1000}, nil
	}
	return none, refuse(kerr.NotLeaderForPartition, "the row could not be read: %v", response.Fetched[0].Error)
}

// seekOwnTime scans, since producers' times have no order. A row without one goes by its arrival.
func (c *conn) seekOwnTime(ctx context.Context, t *topic, partition int32, millis, arrivedSince int64) (found, error) {
	first := found{-1, -1}
	conditions := []string{
		fmt.Sprintf("time >= TIMESTAMP '%s'", time.UnixMilli(millis).UTC().Format("2006-01-02 15:04:05.000")),
		fmt.Sprintf("time IS NULL AND _offset >= %d", arrivedSince),
	}
	for _, condition := range conditions {
		if first.offset >= 0 {
			condition += fmt.Sprintf(" AND _offset < %d", first.offset)
		}
		results, err := c.client.Exec(ctx, fmt.Sprintf("SELECT _offset, time, _timestamp FROM %s WHERE _partition = %d AND %s LIMIT 1", transfer.QuoteDataset(t.Name), partition, condition))
		if err != nil {
			return found{-1, -1}, err
		}
		for _, r := range results[0].Rows {
			values := r.Values()
			at, own := values[1].(time.Time)
			if !own {
				at = values[2].(time.Time)
			}
			first = found{values[0].(int64), at.UnixMilli()}
		}
	}
	return first, nil
}
