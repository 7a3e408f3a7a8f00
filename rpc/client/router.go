package client

import (
	"context"
	"iter"
	"slices"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/rpc/pb"
)

// A dynamic table's rows go straight to their home, until that refuses a batch for keys that
// live elsewhere. From then on they go through its router: a lane that sends no rows, but asks
// the home for each key's bucket and divides its batches among the lanes, in order.

// skipped stands in for the bucket of a row that an earlier producer stored.
const skipped = -1

// intakeLocked is where the rows that were dealt to a partition go.
func (p *Producer) intakeLocked(partition int) *lane {
	if router := p.lanes[partition].router; router != nil {
		return router
	}
	return p.lanes[partition]
}

func (l *lane) addRouterLocked() {
	l.router = &lane{producer: l.producer, partition: l.partition, shard: l.shard, routes: true, wake: make(chan struct{}, 1)}
}

// reroute hands a home's whole queue to a new router. No batch of it can ever be stored: the
// first has keys that live elsewhere for good, and the others must follow it.
func (l *lane) reroute() {
	l.renew()
	l.producer.mu.Lock()
	defer l.producer.mu.Unlock()
	l.addRouterLocked()
	l.router.queue, l.queue = l.queue, nil
	l.router.startLocked()
}

func (l *lane) route() {
	p := l.producer
	for {
		p.mu.Lock()
		if l.running = len(l.queue) > 0; !l.running {
			p.mu.Unlock()
			return
		}
		b := l.queue[0]
		b.sealed = true
		p.mu.Unlock()
		rows := p.changes(b)
		buckets, err := l.assign(rows)
		if err == nil {
			err = l.forward(b, rows, buckets)
		}
		if err != nil {
			l.failAll(err)
		}
	}
}

// assign also makes sure that there is a lane for each bucket that it returns.
func (l *lane) assign(rows [][]byte) ([]int, error) {
	p := l.producer
	return p.client.assignKeys(p.ctx, p.layout, l.shard, rows, p.reach)
}

// assignKeys asks a home. It tells reach of the highest bucket in each answer.
func (c *Client) assignKeys(ctx context.Context, layout *key.Layout, home uint64, rows [][]byte, reach func(bucket int, revision uint64) error) (buckets []int, _ error) {
	var values [][]byte
	for len(buckets) < len(rows) {
		request, asked := &pb.AssignKeysRequest{Shard: c.ref(home)}, 0
		for ; len(buckets)+asked < len(rows) && len(request.Keys) < keysBytesMax; asked++ {
			values, _ = cell.Split(values[:0], layout.Fields, rows[len(buckets)+asked][1:])
			request.Keys = layout.Anchor.Append(request.Keys, values)
		}
		var response *pb.AssignKeysResponse
		err := c.call(ctx, home, func(a *attempt) (err error) {
			response, err = a.conn.api.AssignKeys(a.ctx, request)
			return err
		})
		if err != nil {
			return nil, err
		} else if len(response.Buckets) != asked {
			return nil, errorf(ErrInternal, "a node assigned %d keys of %d", len(response.Buckets), asked)
		}
		if err := reach(int(slices.Max(response.Buckets)), response.Revision); err != nil {
			return nil, err
		}
		for _, bucket := range response.Buckets {
			buckets = append(buckets, int(bucket))
		}
	}
	return buckets, nil
}

// reach looks the table up again if a bucket is new.
func (p *Producer) reach(bucket int, revision uint64) error {
	p.mu.Lock()
	s := p.stream
	p.mu.Unlock()
	s, err := p.client.having(p.ctx, s, bucket, revision)
	if err == nil {
		p.adopt(s)
	}
	return err
}

// having returns a description of a table that has a bucket.
func (c *Client) having(ctx context.Context, s *Dataset, bucket int, revision uint64) (_ *Dataset, err error) {
	if bucket < len(s.shards) {
		return s, nil
	} else if s, err = c.lookupAgain(ctx, s, revision); err == nil && bucket >= len(s.shards) {
		err = s.errNoBucket(bucket)
	}
	return s, err
}

// forward divides the router's oldest batch.
func (l *lane) forward(b *outgoing, rows [][]byte, buckets []int) error {
	p := l.producer
	p.mu.Lock()
	for i, bucket := range buckets {
		if stored, err := p.lanes[bucket].storedBeforeLocked(rows[i]); err != nil {
			p.mu.Unlock()
			return err
		} else if stored {
			buckets[i] = skipped
		}
	}
	heirs := p.divideLocked(b, rows, buckets)
	for bucket, heir := range heirs {
		if bucket != skipped {
			p.lanes[bucket].queue = append(p.lanes[bucket].queue, heir)
			p.lanes[bucket].startLocked()
		}
	}
	if l.queue[0] = heirs[skipped]; l.queue[0] == nil {
		l.queue = l.queue[1:]
	}
	if b.urgent {
		p.releaseLocked()
	}
	p.mu.Unlock()
	if heirs[skipped] != nil {
		l.finish(heirs[skipped], Result{Partition: l.partition, Offset: -1, Skipped: true})
	}
	return nil
}

// located pairs encoded rows with the buckets that they were assigned to, and leaves out those
// that have none yet. It ends early if it sets failure.
func (p *Producer) located(ctx context.Context, s *Dataset, rows iter.Seq[[]byte], failure *error) iter.Seq2[int, []byte] {
	const rowsAtOnce, bytesAtOnce = 4096, 4 << 20
	return func(yield func(int, []byte) bool) {
		table, size := p.client.tableOf(s), 0
		var held [][]byte
		var wanted []lookup
		flush := func() bool {
			if err := table.find(ctx, wanted); err != nil {
				*failure = err
				return false
			}
			for i, l := range wanted {
				if l.bucket >= 0 && l.bucket < len(s.shards) && !yield(l.bucket, held[i]) {
					return false
				}
			}
			held, wanted, size = held[:0], wanted[:0], 0
			return true
		}
		for encoded := range rows {
			values, _ := cell.Split(nil, p.layout.Fields, encoded[1:])
			held, wanted = append(held, slices.Clone(encoded)), append(wanted, lookup{key: p.layout.Key.Append(nil, values)})
			if size += len(encoded); (len(held) == rowsAtOnce || size >= bytesAtOnce) && !flush() {
				return
			}
		}
		flush()
	}
}
