package client

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	recordsDefault = 4096
	// pollBytes ends a Poll. Credit cannot, as it counts compressed bytes.
	pollBytes = 4 << 20
)

// delivery is how far the reader is into one chunk. Only the reader's goroutine uses it.
type delivery struct {
	cursor     *cursor
	placements []*pb.Placement // of the batches not opened yet
	batches    []byte
	schemas    map[uint32]*Dataset

	rows       []byte // the rest of the open batch
	offset     int64  // of the first of those
	time       time.Time
	conversion conversion
}

func (d *delivery) empty() bool { return len(d.rows) == 0 && len(d.placements) == 0 }

// checkPlacements makes sure that a response continues from an offset without a gap,
// and returns where it ends.
func checkPlacements(response *pb.SubscribeResponse, from int64) (int64, error) {
	end, batches := min(from, response.Placements[0].Offset), response.Batches
	for _, p := range response.Placements {
		if p.Offset != end || int(p.Size) > len(batches) {
			return 0, errorf(ErrInternal, "a node sent offset %d in place of %d", p.Offset, end)
		}
		h, err := batch.ParseHeader(batches[:p.Size])
		if err != nil {
			return 0, errorf(ErrInternal, "the batch at offset %d: %v", p.Offset, err)
		}
		end, batches = end+int64(h.Count), batches[p.Size:]
	}
	return max(end, from), nil
}

// take fills sub.records with what has arrived. If that is nothing, it returns the
// error that ends the subscription, if there is one yet.
func (sub *Subscription) take(limit int) error {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	if sub.member != nil && !sub.member.resumeLocked() {
		return sub.failure
	}
	sub.recordBytes = 0
	for d := &sub.current; len(sub.records) < limit && sub.recordBytes < pollBytes; {
		switch {
		case !d.empty() && !d.cursor.stopped && d.cursor.returned < d.cursor.end:
			err := sub.decodeLocked(d, limit)
			if sub.member != nil {
				sub.member.returnedLocked(d.cursor)
			}
			if err != nil {
				sub.failure, sub.queue, *d = err, nil, delivery{}
				sub.cancel(err)
			}
		case len(sub.queue) > 0:
			next := sub.dequeueLocked()
			if next.Error != nil {
				sub.skipLocked(next.cursor, next.Error)
			}
			*d = delivery{cursor: next.cursor, placements: next.Placements, batches: next.Batches, schemas: next.schemas}
		case len(sub.records) > 0:
			limit = 0
		case sub.finishedLocked():
			return io.EOF
		default:
			return sub.failure
		}
	}
	return nil
}

func (sub *Subscription) skipLocked(cur *cursor, gone *pb.Error) {
	to := min(gone.Start, cur.end)
	if cur.stopped || cur.returned >= to {
		return
	}
	if !gone.Truncated && sub.options.skipped != nil {
		sub.options.skipped(cur.partition, cur.returned, to)
	}
	if cur.handled == cur.returned {
		cur.handled = to
	}
	cur.returned = to
}

// decodeLocked opens a batch, or moves rows from the open one to sub.records.
func (sub *Subscription) decodeLocked(d *delivery, limit int) error {
	cur := d.cursor
	if len(d.rows) == 0 {
		p := d.placements[0]
		// Decompressing must not hold up the feeds.
		sub.mu.Unlock()
		h, rows, err := batch.Open(d.batches[:p.Size], new([]byte))
		sub.mu.Lock()
		if err != nil {
			return errorf(ErrInternal, "partition %d, offset %d: %v", cur.partition, p.Offset, err)
		} else if d.conversion, err = sub.reader.from(cmp.Or(d.schemas[h.Schema], sub.reader.first)); err != nil {
			return err
		}
		d.rows, d.offset, d.time = rows, p.Offset, time.UnixMicro(p.TimeMicros).UTC()
		d.placements, d.batches = d.placements[1:], d.batches[p.Size:]
		return nil
	}
	for ; len(d.rows) > 0 && len(sub.records) < limit && d.offset < cur.end && sub.recordBytes < pollBytes; d.offset++ {
		op, r, rest, err := d.next()
		if err != nil {
			return errorf(ErrInternal, "partition %d, offset %d: %v", cur.partition, d.offset, err)
		}
		if d.rows = rest; d.offset < cur.returned {
			continue
		} else if !sub.reflectedLocked(d, r) {
			if r, err = d.conversion.convert(r); err != nil {
				return errorf(publicError(err).Code, "partition %d, offset %d: %v", cur.partition, d.offset, err)
			}
			sub.records = append(sub.records, Record{Row: r, Op: op, Partition: cur.partition, Offset: d.offset, Time: d.time})
			sub.recordBytes += len(r.Bytes())
		}
		cur.returned = d.offset + 1
	}
	return nil
}

func (d *delivery) next() (op row.Op, r row.Row, rest []byte, err error) {
	source := d.conversion.from
	if source.layout != nil {
		return batch.NextChange(source.Schema, d.rows)
	}
	r, rest, err = source.Schema.Next(d.rows)
	return row.Insert, r, rest, err
}

func (sub *Subscription) finishedLocked() bool {
	unread := func(cur *cursor) bool { return cur != nil && !cur.stopped && cur.returned < cur.end }
	return sub.options.untilEnd && !slices.ContainsFunc(sub.cursors, unread) && (sub.member == nil || sub.member.settled)
}
