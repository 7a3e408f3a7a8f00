package client

import (
	"bytes"
	"context"
	"slices"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/pb"
)

// piece is the keys of a bucket, after some ID, that were read at one instant. There is more
// than one only if the leader changed meanwhile.
type piece struct {
	after []byte
	end   int64 // of the changelog at that instant
}

// currentRows is the part of a subscription that comes before its changes.
type currentRows struct {
	arriving chan []Record // closed once the cursors are open, or the subscription has failed
	left     []Record      // used by the reader's goroutine only
}

func (sub *Subscription) startWithCurrentRows() {
	rows := &currentRows{arriving: make(chan []Record)}
	table, partitions := sub.client.tableOf(sub.stream), sub.stream.Partitions
	sub.first, table.reader = rows, sub.reader
	sub.spawn(func() {
		defer close(rows.arriving)
		pieces := make([][]piece, partitions)
		var position []byte
		err := table.scan(sub.ctx, &pb.ScanRequest{What: &pb.ScanRequest_Logged{Logged: true}}, func(bucket int, response *pb.ScanResponse, found []row.Row) bool {
			if bucket >= partitions {
				return false // all rows of a bucket that opened since Subscribe come as changes
			}
			if n := len(pieces[bucket]); n == 0 {
				pieces[bucket] = []piece{{nil, response.End}}
			} else if pieces[bucket][n-1].end != response.End {
				pieces[bucket] = append(pieces[bucket], piece{position, response.End})
			}
			position = response.Position
			records := make([]Record, len(found))
			for i, r := range found {
				records[i] = Record{Row: r, Partition: bucket, Offset: -1}
			}
			select {
			case rows.arriving <- records:
			case <-sub.ctx.Done():
			}
			return true
		})
		if err != nil {
			sub.cancel(err)
			return
		}
		sub.mu.Lock()
		defer sub.mu.Unlock()
		for partition, read := range pieces {
			sub.ends[partition] = max(sub.ends[partition], read[len(read)-1].end)
			sub.openLocked(partition, read[0].end).pieces = read
		}
	})
}

// poll returns no rows once there are no more.
func (rows *currentRows) poll(ctx context.Context, limit int) ([]Record, error) {
	for open := true; open && len(rows.left) == 0; {
		select {
		case rows.left, open = <-rows.arriving:
		case <-ctx.Done():
			return nil, publicError(ctx.Err())
		}
	}
	records := rows.left[:min(limit, len(rows.left))]
	rows.left = rows.left[len(records):]
	return slices.Clip(records), nil
}

// uneven reports whether some of the rows that were returned reflect changes past the cursor.
func (cur *cursor) uneven() bool {
	return len(cur.pieces) > 1 && cur.returned < cur.pieces[len(cur.pieces)-1].end
}

// reflectedLocked reports whether the current rows had a change in them already.
func (sub *Subscription) reflectedLocked(d *delivery, r row.Row) bool {
	cur, offset := d.cursor, d.offset
	if !cur.uneven() {
		return false
	}
	id := idOf(nil, d.conversion.from.layout, r)
	return slices.ContainsFunc(cur.pieces, func(p piece) bool { return offset < p.end && bytes.Compare(id, p.after) > 0 })
}
