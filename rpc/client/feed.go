package client

import (
	"context"
	"time"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	// creditBytes is how far one node may send ahead of the reader.
	creditBytes = 4 << 20
	// Credit goes back in lumps, so a trickle of rows costs no message each.
	creditLump = 256 << 10
)

// cursor is one partition's place. Its fields are guarded by Subscription.mu.
type cursor struct {
	partition int
	end       int64
	fetched   int64 // the next offset to ask a node for
	returned  int64 // the next to give the reader
	handled   int64 // the reader is done with all before this
	stop      context.CancelFunc
	stopped   bool
	unplaced  bool    // it is to start at whatever is the earliest row, and has had none yet
	pieces    []piece // after FromCurrentRows

	// In a group.
	generation uint64
	committed  int64
	revokedAt  time.Time
	owed       bool // it is in member.unhandled
}

// chunk is one response, waiting for the reader.
type chunk struct {
	cursor  *cursor
	address string
	schemas map[uint32]*Dataset // of its batches, but for the first of the subscription
	*pb.SubscribeResponse
}

// feed is the one call through which a node sends all partitions that it leads, under
// one credit. Its fields are guarded by Subscription.mu.
type feed struct {
	conn   *conn
	wake   chan struct{}
	unsent *pb.SubscribeRequest
	taps   map[uint64]*tap
}

// tap is a cursor's present attachment to a feed.
type tap struct {
	cursor  *cursor
	attempt *attempt
	ended   chan error // nil at the cursor's end
}

func (sub *Subscription) openLocked(partition int, offset int64) *cursor {
	ctx, stop := context.WithCancel(sub.ctx)
	cur := &cursor{partition: partition, end: sub.endLocked(partition), fetched: offset, returned: offset, handled: offset, stop: stop}
	sub.cursors[partition], cur.unplaced = cur, sub.options.group == nil && sub.options.position == nil && !sub.options.currentRows
	if shard := sub.stream.shards[partition]; offset < cur.end {
		sub.spawn(func() {
			err := sub.client.call(ctx, shard, func(a *attempt) error { return sub.follow(a, cur, shard) })
			if err != nil && ctx.Err() == nil {
				sub.fail(err)
			}
		})
	}
	return cur
}

// follow has one node send a cursor's rows for as long as it can.
func (sub *Subscription) follow(a *attempt, cur *cursor, shard uint64) error {
	t := &tap{cursor: cur, attempt: a, ended: make(chan error, 1)}
	sub.mu.Lock()
	if cur.fetched >= cur.end {
		sub.mu.Unlock()
		return nil
	}
	f := sub.feedLocked(a.conn)
	sub.lastID++
	id := sub.lastID
	f.taps[id] = t
	f.unsent.Open = append(f.unsent.Open, &pb.Cursor{Id: id, Shard: sub.client.ref(shard), Offset: cur.fetched})
	signal(f.wake)
	sub.mu.Unlock()

	var err error
	select {
	case err = <-t.ended:
	case <-a.ctx.Done():
		err = a.ctx.Err()
	}
	sub.mu.Lock()
	defer sub.mu.Unlock()
	delete(f.taps, id)
	f.unsent.Close = append(f.unsent.Close, id)
	signal(f.wake)
	return err
}

func (sub *Subscription) feedLocked(cn *conn) *feed {
	f := sub.feeds[cn]
	if f == nil {
		// What an earlier feed from this node left unread still counts against the credit.
		credit := int64(creditBytes - sub.queued[cn.address])
		f = &feed{conn: cn, wake: make(chan struct{}, 1), unsent: &pb.SubscribeRequest{Credit: credit}, taps: map[uint64]*tap{}}
		sub.feeds[cn] = f
		sub.spawn(func() {
			err := sub.runFeed(f)
			sub.mu.Lock()
			defer sub.mu.Unlock()
			delete(sub.feeds, cn)
			for id := range f.taps {
				f.endLocked(id, err)
			}
		})
	}
	return f
}

func (f *feed) endLocked(id uint64, err error) {
	f.taps[id].ended <- err
	delete(f.taps, id)
}

func (sub *Subscription) runFeed(f *feed) error {
	ctx, cancel := context.WithCancel(sub.ctx)
	defer cancel()
	call, err := f.conn.api.Subscribe(ctx)
	if err != nil {
		return err
	}
	sub.spawn(func() { sub.sendRequests(ctx, f, call) })
	for {
		response, err := call.Recv()
		if err != nil {
			return err
		}
		sub.refresher.observe(response.Revision)
		schemas, err := sub.describeBatches(ctx, response)
		if err != nil {
			return err
		}
		sub.receive(f, response, schemas)
	}
}

func (sub *Subscription) sendRequests(ctx context.Context, f *feed, call pb.Tarn_SubscribeClient) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.wake:
		}
		sub.mu.Lock()
		request := f.unsent
		f.unsent = new(pb.SubscribeRequest)
		sub.mu.Unlock()
		if call.Send(request) != nil {
			return
		}
	}
}

// describeBatches looks up schemas here, so that Poll waits for nothing but rows. It leaves
// a malformed response to checkPlacements.
func (sub *Subscription) describeBatches(ctx context.Context, response *pb.SubscribeResponse) (schemas map[uint32]*Dataset, err error) {
	batches := response.Batches
	for _, p := range response.Placements {
		if p.Size < batch.HeaderSize || int(p.Size) > len(batches) {
			break
		}
		id := batch.DecodeHeader(batches).Schema
		if batches = batches[p.Size:]; id == sub.reader.first.schemaID || schemas[id] != nil {
			continue
		} else if schemas == nil {
			schemas = map[uint32]*Dataset{}
		}
		if schemas[id], err = sub.reader.describe(ctx, id); err != nil {
			return nil, err
		}
	}
	return schemas, nil
}

func (sub *Subscription) receive(f *feed, response *pb.SubscribeResponse, schemas map[uint32]*Dataset) {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	t := f.taps[response.Cursor]
	switch {
	case t == nil:
		f.creditLocked(len(response.Batches))
		return
	case response.Error.GetStart() > t.cursor.fetched && sub.passesLocked(t.cursor, response.Error):
		sub.queue = append(sub.queue, &chunk{cursor: t.cursor, SubscribeResponse: response})
		t.cursor.fetched = response.Error.Start
		t.attempt.progress()
		f.endLocked(response.Cursor, pb.Refuse(pb.Code_CODE_UNAVAILABLE, "its rows expire as fast as they are read"))
		signal(sub.arrived)
		return
	case response.Error != nil:
		f.endLocked(response.Cursor, response.Error)
		return
	}
	t.attempt.idle()
	if len(response.Placements) == 0 {
		return
	}
	end, err := checkPlacements(response, t.cursor.fetched)
	if err != nil {
		f.endLocked(response.Cursor, err)
		return
	}
	sub.queue = append(sub.queue, &chunk{t.cursor, f.conn.address, schemas, response})
	sub.queued[f.conn.address] += len(response.Batches)
	if t.cursor.fetched, t.cursor.unplaced = end, false; end >= t.cursor.end {
		f.endLocked(response.Cursor, nil)
	}
	signal(sub.arrived)
}

// passesLocked reports whether a cursor goes on past rows that are no longer kept.
func (sub *Subscription) passesLocked(cur *cursor, gone *pb.Error) bool {
	// Rows that were stored after Subscribe are owed even to a cursor that has had none.
	return gone.Truncated || cur.unplaced && gone.Start <= sub.ends[cur.partition] || sub.options.skipped != nil
}

func (f *feed) creditLocked(bytes int) {
	if f.unsent.Credit += int64(bytes); f.unsent.Credit >= creditLump {
		signal(f.wake)
	}
}

// dequeueLocked takes the oldest chunk, and lets its node send as much again.
func (sub *Subscription) dequeueLocked() *chunk {
	next := sub.queue[0]
	sub.queue[0] = nil
	sub.queue = sub.queue[1:]
	sub.queued[next.address] -= len(next.Batches)
	for _, f := range sub.feeds {
		if f.conn.address == next.address {
			f.creditLocked(len(next.Batches))
		}
	}
	return next
}
