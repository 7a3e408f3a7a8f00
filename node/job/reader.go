package job

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/direct"
)

const (
	heldBackPoll = 2 * time.Millisecond
	// sliceRowsMax is about how many rows a reader makes before it looks again for a barrier, and at what is unsaved.
	sliceRowsMax = 16 << 10
)

// errLast ends a reader that has passed the run's last barrier.
var errLast = errors.New("the run has ended")

// reader reads the shards of a source whose position is its own, modulo the number of readers.
type reader struct {
	*task
	source     *query.Dataset
	dataset    direct.Dataset
	own, count int
	barrier    *barrier // the next
	places     []place  // by shard; only its own are kept up
	clocked    []*outlet
	batches    map[int]*batchClock // by shard
	sliceRows  int
	changes    []query.Change
	values     [][]byte
	id         []byte
}

func (r *run) newReader(source, own, count int, places []place) *reader {
	d := r.graph.Sources[source]
	rd := &reader{
		task: r.newTask(query.Node{Role: query.Reads, Index: source}), source: d, dataset: r.datasets[d.ID],
		own: own, count: count, places: slices.Clone(places), batches: map[int]*batchClock{},
	}
	rd.clocked = slices.DeleteFunc(slices.Clone(rd.outlets), func(o *outlet) bool { return o.flow.Clock == nil })
	fanOut := 0
	for _, o := range rd.outlets {
		fanOut += o.flow.FanOut()
	}
	rd.sliceRows = max(1, sliceRowsMax/fanOut)
	return rd
}

func (rd *reader) work(first *barrier) error {
	rd.barrier = first
	err := rd.readCurrent()
	if err == nil && !rd.job.Options.Backfill {
		err = rd.follow(nil)
	}
	if err == nil {
		err = rd.readToEnds()
	}
	if err == nil && rd.reading.Add(-1) == 0 {
		close(rd.drained)
	}
	for err == nil {
		<-rd.barrier.due.Done()
		err = rd.yield()
	}
	if errors.Is(err, errLast) {
		return nil
	} else if errors.Is(err, client.ErrOutOfRange) {
		err = fmt.Errorf("%w; to pass over rows that have expired, CREATE OR REPLACE the job WITH ('on-error' = 'skip')", err)
	}
	return err
}

// yield passes a barrier that is due, and waits while too much is unsaved.
func (rd *reader) yield() error {
	for rd.barrier.due.Err() == nil && rd.unsaved.Load() > unsavedBytesMax {
		rd.hold(0)
		done := rd.meters.of(rd.node).wait()
		pause(rd.barrier.due, heldBackPoll)
		done()
	}
	b := rd.barrier
	if b.due.Err() == nil || rd.ctx.Err() != nil {
		return rd.ctx.Err()
	}
	rd.barrier = b.next
	err := rd.pass(b, func() {
		all := b.places[rd.source.ID]
		all = append(all, make([]place, max(0, len(rd.places)-len(all)))...)
		for shard := rd.own; shard < len(rd.places); shard += rd.count {
			all[shard] = rd.places[shard]
		}
		b.places[rd.source.ID] = all
	})
	if err == nil && b.last {
		return errLast
	}
	return err
}

// place grows the list for a shard that is new.
func (rd *reader) place(shard int) *place {
	rd.places = append(rd.places, make([]place, max(0, shard+1-len(rd.places)))...)
	return &rd.places[shard]
}

// follow reads up to some ends, or without any until the time of 'until', if there is one.
func (rd *reader) follow(ends []int64) error {
	starts, until := slices.Clone(rd.places), rd.job.Options.Until
	f := direct.Following{Bounded: ends != nil, Span: func(shard int) (from, to int64) {
		if shard < len(starts) {
			from = starts[shard].Offset
		}
		switch {
		case shard%rd.count != rd.own || ends != nil && shard >= len(ends):
			return 0, 0
		case ends != nil:
			return from, ends[shard]
		}
		return from, math.MaxInt64
	}}
	if rd.skips {
		f.Skipped = rd.noteExpired
	}
	followed, err := rd.dataset.Follow(rd.ctx, f)
	if err != nil {
		return about(rd.source.FullName, err)
	}
	sub := followed.(*client.Subscription)
	defer sub.Close(rd.ctx) //nolint:errcheck // only a group's can fail
	if ends != nil {
		until = time.Time{}
	}
	for more := true; more; {
		if err := rd.yield(); err != nil {
			return err
		} else if more, err = rd.poll(sub, until); err != nil {
			return err
		}
	}
	return nil
}

func (rd *reader) noteExpired(shard int, from, to int64) {
	reason := fmt.Sprintf("offsets %d to %d of %s, partition %d, expired before they were read", from, to-1, rd.source.FullName, shard)
	rd.aside.rejects, rd.place(shard).Offset = append(rd.aside.rejects, reject{time.Now().UnixMicro(), reason, "null"}), to
}

// poll reports whether there can be more rows before a time, which is zero for none.
func (rd *reader) poll(sub *client.Subscription, until time.Time) (more bool, err error) {
	ctx := rd.barrier.due
	if !until.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, until.Sub(rd.Now()))
		defer cancel()
	}
	records, err := sub.Poll(ctx, 0)
	if n := len(records); n > 0 && records[n-1].Op == row.UpdateBefore && rd.source.Paired() {
		// Its other half is on its way, and no barrier should come between them.
		records = slices.Clone(records)
		var next []client.Record
		next, err = sub.Poll(rd.ctx, 1)
		records = append(records, next...)
	}
	if errors.Is(err, io.EOF) {
		return false, rd.take(records, false)
	} else if err != nil && (ctx.Err() == nil || !errors.Is(err, client.ErrCanceled)) {
		return false, about(rd.source.FullName, err)
	}
	late := -1
	if !until.IsZero() {
		late = slices.IndexFunc(records, func(r client.Record) bool { return !r.Time.Before(until) })
	}
	if late >= 0 {
		return false, rd.take(records[:late], false)
	}
	return until.IsZero() || rd.Now().Before(until), rd.take(records, direct.WithinBatch(sub))
}

// take pushes records, and then tells the groupings with windows how far their partitions have got.
func (rd *reader) take(records []client.Record, withinBatch bool) (err error) {
	shards := map[int]bool{}
	for rest := records; len(rest) > 0 && err == nil; {
		n := min(len(rest), rd.sliceRows)
		if n < len(rest) && rest[n-1].Op == row.UpdateBefore {
			n++
		}
		if err, rest = rd.takeSlice(rest[:n], shards), rest[n:]; err == nil && len(rest) > 0 {
			err = rd.yield()
		}
	}
	for shard := range shards {
		if !withinBatch || shard != records[len(records)-1].Partition {
			rd.batches[shard].end()
		}
	}
	for _, o := range rd.clocked {
		var marks []mark
		for shard := range shards {
			marks = append(marks, mark{shard, rd.places[shard].Offset, rd.batches[shard].before[o.number]})
		}
		if err == nil && marks != nil {
			err = rd.send(o.to, message{flow: o.number, marks: marks})
		}
	}
	return err
}

// takeSlice adds to the shards whose watermarks it has raised.
func (rd *reader) takeSlice(records []client.Record, shards map[int]bool) error {
	origins, changes := make([]query.Origin, len(records)), rd.changes[:0]
	at, batch := new(place), new(batchClock)
	for i := range records {
		r := &records[i]
		if i == 0 || r.Partition != records[i-1].Partition || r.Time != records[i-1].Time {
			if at = rd.place(r.Partition); len(rd.clocked) > 0 {
				batch, shards[r.Partition] = rd.batchOf(r), true
			}
		}
		if at.Offset = r.Offset + 1; at.Pieces != nil && rd.reflected(at, r) {
			continue
		}
		origins[i] = query.Origin{Source: rd.source, Row: r.Row, Watermarks: batch.before, Place: query.Place{Partition: r.Partition, Offset: r.Offset, Micros: r.Time.UnixMicro()}}
		changes = append(changes, query.Change{Op: r.Op, Row: r.Bytes(), Origin: &origins[i]})
		for _, o := range rd.clocked {
			batch.after[o.number] = max(batch.after[o.number], o.flow.Clock.Watermark(r.Bytes(), origins[i].Micros))
		}
	}
	rd.changes = changes
	return rd.push(changes)
}

// batchClock is a partition's watermarks, by flow, without and with the batch that is being read. So
// the rows of one batch never make each other late.
type batchClock struct {
	arrived       time.Time
	before, after []int64 // before is shared with rows on their way, and never changes
}

func (c *batchClock) end() { c.before, c.after = c.after, slices.Clone(c.after) }

func (rd *reader) batchOf(r *client.Record) *batchClock {
	c := rd.batches[r.Partition]
	if c == nil {
		c = &batchClock{after: slices.Repeat([]int64{query.NoWatermark}, rd.clocked[len(rd.clocked)-1].number+1)}
		rd.batches[r.Partition] = c
	}
	if c.before == nil || c.arrived != r.Time {
		c.arrived = r.Time
		c.end()
	}
	return c
}

// reflected reports whether the bucket's current rows had a change in them already.
func (rd *reader) reflected(at *place, r *client.Record) bool {
	if r.Offset >= at.Pieces[len(at.Pieces)-1].End {
		at.Pieces = nil
		return false
	}
	id := rd.idOf(r.Row)
	return slices.ContainsFunc(at.Pieces, func(p piece) bool { return r.Offset < p.End && bytes.Compare(id, p.After) > 0 })
}

// idOf returns what the positions among a bucket's current rows are, until the next call.
func (rd *reader) idOf(r row.Row) []byte {
	layout := rd.source.Layout
	rd.values, _ = cell.Split(rd.values[:0], layout.Fields, r.Bytes())
	rd.id = layout.AppendID(rd.id[:0], rd.values)
	return rd.id
}
