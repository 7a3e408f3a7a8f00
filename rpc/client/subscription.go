package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Record is a row and its place. It stays valid, and keeps its whole batch in memory;
// Row.Clone makes a small copy.
type Record struct {
	row.Row
	Op        row.Op // row.Insert, except in a table's changelog
	Partition int
	Offset    int64
	Time      time.Time // of arrival
}

// Position is a place in a stream to resume from. Save it as JSON, for example.
type Position struct {
	// Dataset tells this stream or table from a later one of the same name.
	Dataset string `json:"dataset"`
	// Offsets has the next offset of each partition.
	Offsets []int64 `json:"offsets"`
}

// Subscription reads all partitions of a stream, or of a table's changelog, as one sequence of committed rows, in
// order within each partition. Nodes push rows as they commit, up to a few megabytes
// ahead of the reader. It is for one goroutine at a time.
//
// Every row has the schema as of Subscribe, unless [WithNewSchemas] is given. So a column that is
// renamed later keeps its name, one that is added is not seen, and one that is dropped becomes
// null. A row that this schema cannot hold ends the subscription with ErrSchemaChanged, and
// another one can resume from there.
type Subscription struct {
	client    *Client
	reader    *reader
	identity  string
	options   subscribeOptions
	refresher *refresher
	member    *member // nil outside a group
	ctx       context.Context
	cancel    context.CancelCauseFunc
	workers   sync.WaitGroup
	arrived   chan struct{} // wakes Poll

	records     []Record // Poll's result
	recordBytes int
	current     delivery
	first       *currentRows // until they are all returned

	mu      sync.Mutex // guards the rest, the cursors and the member
	stream  *Dataset
	ends    []int64   // under UntilEnd
	cursors []*cursor // by partition; nil where another member reads
	queue   []*chunk
	feeds   map[*conn]*feed
	queued  map[string]int // bytes not read yet, by the address that sent them
	lastID  uint64
	failure error
}

// Subscribe starts reading a stream, or the changelog of a table. ctx covers only the start.
func (c *Client) Subscribe(ctx context.Context, stream string, options ...SubscribeOption) (*Subscription, error) {
	sub := c.newSubscription()
	for _, option := range options {
		option(&sub.options)
	}
	if sub.options.starts > 1 {
		return nil, errorf(ErrInvalid, "give only one of FromEnd, FromTime, FromPosition and FromCurrentRows")
	} else if sub.options.currentRows && sub.options.group != nil {
		return nil, errorf(ErrInvalid, "a group cannot start from a table's current rows")
	}
	if d := sub.options.stallMax; d != nil && (*d <= 0 || sub.options.group == nil) {
		return nil, errorf(ErrInvalid, "a stall timeout must be positive, and needs InGroup")
	}
	if t := sub.options.transactor; t != nil && (sub.options.group == nil || t.client.id.Load() != c.id.Load()) {
		return nil, errorf(ErrInvalid, "CommittedBy needs InGroup, and a transactor of the same cluster")
	}
	s, err := c.Dataset(ctx, stream)
	if err != nil {
		return nil, err
	} else if sub.options.currentRows && s.layout == nil {
		return nil, errorf(ErrInvalid, "%s is a stream, and only a table has current rows", s.Name)
	}
	sub.stream, sub.identity = s, fmt.Sprintf("%016x-%d", c.id.Load(), s.id)
	starts, err := sub.locate(ctx)
	if err != nil {
		return nil, err
	}
	s = sub.stream
	sub.reader, sub.cursors = c.newReader(s, sub.options.newSchemas), make([]*cursor, s.Partitions)
	sub.ctx, sub.cancel = context.WithCancelCause(c.ctx)
	sub.refresher = c.newRefresher(sub.ctx, s, sub.adopt)
	switch {
	case sub.options.group != nil:
		if err := sub.join(ctx, starts); err != nil {
			sub.cancel(err)
			return nil, err
		}
	case sub.options.currentRows:
		sub.startWithCurrentRows()
	default:
		sub.mu.Lock()
		for partition, offset := range starts {
			sub.openLocked(partition, offset)
		}
		sub.mu.Unlock()
	}
	sub.spawn(func() { sub.refresher.run(s.revision) })
	return sub, nil
}

func (c *Client) newSubscription() *Subscription {
	return &Subscription{client: c, arrived: make(chan struct{}, 1), feeds: map[*conn]*feed{}, queued: map[string]int{}}
}

// locate finds where each partition starts and ends.
func (sub *Subscription) locate(ctx context.Context) ([]int64, error) {
	o, s := sub.options, sub.stream
	if p := o.position; p != nil && (p.Dataset != sub.identity || len(p.Offsets) > s.Partitions) {
		return nil, errorf(ErrOutOfRange, "the position is not one of stream %s; if that was dropped and made again, start afresh", s.Name)
	}
	var micros *int64
	if o.time != nil {
		micros = new(o.time.Add(time.Microsecond - 1).UnixMicro())
	}
	starts, revisions := make([]int64, s.Partitions), make([]uint64, s.Partitions)
	sub.ends = make([]int64, s.Partitions)
	err := sub.client.onEach(ctx, s, func(a *attempt, i int, shard *pb.ShardRef) error {
		offsets, err := a.conn.api.LookupOffsets(a.ctx, &pb.LookupOffsetsRequest{Shard: shard, TimeMicros: micros})
		if err != nil {
			return err
		}
		switch starts[i], sub.ends[i], revisions[i] = offsets.Start, offsets.End, offsets.Revision; {
		case o.fromEnd:
			starts[i] = offsets.End
		case o.time != nil:
			starts[i] = offsets.AtTime
		case o.position != nil && i < len(o.position.Offsets):
			// Whether rows that are gone can be passed over is decided as for a running reader.
			if starts[i] = o.position.Offsets[i]; starts[i] < 0 || starts[i] > offsets.End {
				return errorf(ErrOutOfRange, "partition %d has offsets %d to %d, not %d", i, offsets.Start, offsets.End, starts[i])
			}
		}
		return nil
	})
	// A node cut off from the catalog may have left out partitions that were added since.
	if latest := slices.Max(revisions); err == nil && latest > s.revision {
		if sub.stream, err = sub.client.lookupAgain(ctx, s, latest); err == nil {
			return sub.locate(ctx)
		}
	}
	return starts, err
}

func (sub *Subscription) spawn(work func()) { sub.client.spawn(&sub.workers, work) }

// adopt takes in partitions that were added to the stream.
func (sub *Subscription) adopt(s *Dataset) {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	if s.revision < sub.stream.revision {
		return
	}
	sub.stream = s
	for partition := len(sub.cursors); partition < s.Partitions; partition++ {
		sub.cursors, sub.ends = append(sub.cursors, nil), append(sub.ends, 0)
		if span := sub.options.span; span != nil {
			var from int64
			if from, sub.ends[partition] = span(partition); from < sub.ends[partition] {
				sub.openLocked(partition, from)
			}
		} else if sub.member == nil {
			sub.openLocked(partition, 0)
		}
	}
}

func (sub *Subscription) fail(err error) {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	if sub.failure == nil {
		sub.failure = err
	}
	signal(sub.arrived)
}

// Schema is the stream's or table's, as of Subscribe.
func (sub *Subscription) Schema() *row.Schema { return sub.reader.first.Schema }

// Poll waits for rows, and returns up to limit of them, or a convenient number if limit
// is 0. The slice is reused by the next call. Under UntilEnd it finishes with io.EOF.
// After an error from ctx it can be called again; any other error is final.
func (sub *Subscription) Poll(ctx context.Context, limit int) ([]Record, error) {
	if limit <= 0 {
		limit = recordsDefault
	}
	if sub.member != nil {
		sub.member.away.Store(0)
		defer sub.member.leaveReader()
	}
	if sub.first != nil && sub.ctx.Err() == nil {
		if records, err := sub.first.poll(ctx, limit); err != nil || len(records) > 0 {
			return records, err
		} else if sub.ctx.Err() == nil {
			sub.first = nil
		}
	}
	clear(sub.records)
	for sub.records = sub.records[:0]; ; {
		if err := cmp.Or(ctx.Err(), context.Cause(sub.ctx)); err != nil {
			return nil, publicError(err)
		}
		if err := sub.take(limit); err != nil || len(sub.records) > 0 {
			return sub.records, err
		}
		select {
		case <-sub.arrived:
		case <-ctx.Done():
		case <-sub.ctx.Done():
		}
	}
}

// Next waits for one row. Its errors are those of Poll.
func (sub *Subscription) Next(ctx context.Context) (Record, error) {
	records, err := sub.Poll(ctx, 1)
	if err != nil {
		return Record{}, err
	}
	return records[0], nil
}

// All yields rows until the end, or until an error, which it yields last.
func (sub *Subscription) All(ctx context.Context) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for {
			record, err := sub.Next(ctx)
			if errors.Is(err, io.EOF) || !yield(record, err) || err != nil {
				return
			}
		}
	}
}

// Position is just past the rows returned so far. In a group, partitions that other
// members read have the offset -1. So have all while FromCurrentRows gives its rows, and, if a
// leader changed during them, for some changes more; such a position cannot be resumed from.
func (sub *Subscription) Position() Position {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	offsets := slices.Repeat([]int64{-1}, len(sub.cursors))
	for partition, cur := range sub.cursors {
		if cur != nil && sub.first == nil && !cur.uneven() {
			offsets[partition] = cur.returned
		}
	}
	return Position{Dataset: sub.identity, Offsets: offsets}
}

// Close stops reading. In a group it commits the handled rows, and frees the partitions
// for the other members; call Commit first if the last rows returned are handled too.
// If ctx has ended already it still tries, for two seconds. It is safe to repeat.
func (sub *Subscription) Close(ctx context.Context) error {
	sub.cancel(errorf(ErrClosed, "the subscription is closed"))
	sub.workers.Wait()
	if sub.member == nil || sub.member.left {
		return nil
	}
	ctx, cancel := lastChance(ctx)
	defer cancel()
	err := sub.member.sync(ctx, true)
	sub.member.left = err == nil
	return err
}

// lastChance gives a little time to a call that cleans up after a context has ended.
func lastChance(ctx context.Context) (context.Context, context.CancelFunc) {
	if ctx.Err() == nil {
		return ctx, func() {}
	}
	return context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
}

func (sub *Subscription) endLocked(partition int) int64 {
	if sub.options.untilEnd {
		return sub.ends[partition]
	}
	return math.MaxInt64
}
