package client

import (
	"context"

	"google.golang.org/grpc"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
)

// dataset implements direct.Dataset.
type dataset struct {
	client *Client
	stream *Dataset
	table  *Table
}

func (c *Client) openDataset(ctx context.Context, id uint64, schema uint32) (direct.Dataset, error) {
	s, err := c.lookupIn(ctx, id, 0, schema)
	if err != nil {
		return nil, err
	}
	d := &dataset{client: c, stream: s}
	if s.layout != nil {
		d.table = c.tableOf(s)
	}
	return d, nil
}

func (d *dataset) shard(ctx context.Context, position int) (_ *pb.ShardRef, err error) {
	s := d.stream
	for position >= len(s.shards) {
		if s, err = d.client.lookupAgain(ctx, s, s.revision+1); err != nil {
			return nil, err
		}
	}
	return d.client.ref(s.shards[position]), nil
}

func (d *dataset) Offsets(ctx context.Context, position int, micros *int64) (response *pb.LookupOffsetsResponse, err error) {
	shard, err := d.shard(ctx, position)
	if err != nil {
		return nil, err
	}
	err = d.client.call(ctx, shard.Shard, func(a *attempt) (err error) {
		response, err = a.conn.api.LookupOffsets(a.ctx, &pb.LookupOffsetsRequest{Shard: shard, TimeMicros: micros})
		return err
	})
	return response, err
}

func (d *dataset) Current(ctx context.Context, bucket int, after []byte, visit func(*pb.ScanResponse, []row.Row) error) error {
	shard, err := d.shard(ctx, bucket)
	if err != nil {
		return err
	}
	request := &pb.ScanRequest{Shard: shard, What: &pb.ScanRequest_Logged{Logged: true}, Position: after}
	return shards{d.client}.Scan(ctx, request, func(response *pb.ScanResponse) (bool, error) {
		rows, err := d.table.split(ctx, response)
		if err == nil {
			err = visit(response, rows)
		}
		return true, err
	})
}

func (d *dataset) Follow(ctx context.Context, f direct.Following) (any, error) {
	s, err := d.client.lookupAgain(ctx, d.stream, 0)
	if err != nil {
		return nil, err
	}
	sub := d.client.newSubscription()
	sub.options = subscribeOptions{position: new(Position), untilEnd: f.Bounded, skipped: f.Skipped, span: f.Span}
	sub.stream, sub.reader = s, d.client.newReader(s, false)
	sub.ctx, sub.cancel = context.WithCancelCause(d.client.ctx)
	sub.refresher = d.client.newRefresher(sub.ctx, s, sub.adopt)
	sub.adopt(s)
	sub.spawn(func() { sub.refresher.run(s.revision) })
	return sub, nil
}

func (d *dataset) Get(ctx context.Context, keys [][]byte) ([][]byte, error) {
	wanted, rows := make([]lookup, len(keys)), make([][]byte, len(keys))
	for i, key := range keys {
		wanted[i].key = key
	}
	if err := d.table.find(ctx, wanted); err != nil {
		return nil, err
	}
	for i := range wanted {
		if rows[i] = wanted[i].row.Bytes(); wanted[i].misfit != nil {
			return nil, wanted[i].misfit
		}
	}
	return rows, nil
}

// jobs implements direct.Jobs.
type jobs struct{ *Client }

func (j jobs) Inspect(ctx context.Context, shard uint64) (job *pb.Job, err error) {
	err = j.call(ctx, shard, func(a *attempt) (err error) {
		job, err = a.conn.jobs.InspectJob(a.ctx, &pb.InspectJobRequest{Shard: j.ref(shard)})
		return err
	})
	return job, err
}

func (j jobs) Rejects(ctx context.Context, shard uint64, visit func(*pb.Reject) error) error {
	request := &pb.JobRejectsRequest{Shard: j.ref(shard)}
	start := func(a *attempt) (grpc.ServerStreamingClient[pb.Reject], error) {
		return a.conn.jobs.JobRejects(a.ctx, request)
	}
	return callStreaming(ctx, j.Client, shard, start, func(reject *pb.Reject) (bool, error) {
		request.Position = reject.Position
		return true, visit(reject)
	})
}
