package job

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/sql/query"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
)

// This file finds where a source starts and ends, and reads the current rows that a table starts with.

// offsets asks each shard, also for the first row at or after a time, unless that is zero.
func offsets(ctx context.Context, d direct.Dataset, shards int, at time.Time) ([]*pb.LookupOffsetsResponse, error) {
	var micros *int64
	if !at.IsZero() {
		micros = new(at.UnixMicro())
	}
	all := make([]*pb.LookupOffsetsResponse, shards)
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(callsMax)
	for shard := range all {
		calls.Go(func() (err error) {
			all[shard], err = d.Offsets(ctx, shard, micros)
			return err
		})
	}
	return all, calls.Wait()
}

// cutAt returns each shard's first offset at or after a time, or for none its end.
func cutAt(ctx context.Context, d direct.Dataset, shards int, at time.Time) (cut []int64, _ error) {
	all, err := offsets(ctx, d, shards, at)
	for i := 0; err == nil && i < shards; i++ {
		if cut = append(cut, all[i].AtTime); at.IsZero() {
			cut[i] = all[i].End
		}
	}
	return cut, err
}

// Locate fixes what 'from' and a past 'until' mean for a source, so that they hold as of the statement.
func Locate(ctx context.Context, c *client.Client, shards int, use *catalog.Use, o catalog.JobOptions) error {
	d, err := direct.Open(ctx, c, uint64(use.Dataset), use.Schema)
	if err == nil && o.From != catalog.Earliest {
		use.Starts, err = cutAt(ctx, d, shards, o.FromTime)
	}
	if until := o.Until; err == nil && o.Backfill {
		if o.UntilNow {
			until = time.Time{}
		}
		use.Ends, err = cutAt(ctx, d, shards, until)
	}
	return err
}

func (r *run) startingPlaces(source *query.Dataset) (places []place, _ error) {
	if stored := r.record.Places[source.ID]; stored != nil {
		return stored, nil
	} else if r.job.Options.From != catalog.Earliest {
		for _, start := range r.job.Use(catalog.DatasetID(source.ID)).Starts {
			places = append(places, place{Offset: start})
		}
		return places, nil
	} else if !source.Stream {
		// A bucket that is not listed yet is so new that its changelog has all its rows.
		return slices.Repeat([]place{{Scanning: true}}, r.shardsOf(source)), nil
	}
	all, err := offsets(r.ctx, r.datasets[source.ID], r.shardsOf(source), time.Time{})
	for _, o := range all {
		places = append(places, place{Offset: o.GetStart()})
	}
	return places, err
}

// readCurrent can go on after a restart, at a later instant. The pieces then say which changes to pass over.
func (rd *reader) readCurrent() error {
	for shard := rd.own; shard < len(rd.places); shard += rd.count {
		at := &rd.places[shard]
		if !at.Scanning {
			continue
		}
		var own error
		err := rd.dataset.Current(rd.ctx, shard, at.Scanned, func(response *pb.ScanResponse, rows []row.Row) error {
			if n := len(at.Pieces); n == 0 || at.Pieces[n-1].End != response.End {
				at.Pieces = append(slices.Clip(at.Pieces), piece{at.Scanned, response.End})
			}
			own = rd.takeCurrent(shard, rows, response.Position)
			return own
		})
		if own != nil {
			return own
		} else if err != nil {
			return about(rd.source.FullName, err)
		}
		*at = place{Offset: at.Pieces[0].End, Pieces: at.Pieces}
	}
	return nil
}

// takeCurrent pushes some of a bucket's current rows, which end at a position.
func (rd *reader) takeCurrent(shard int, rows []row.Row, position []byte) error {
	for some := range slices.Chunk(rows, rd.sliceRows) {
		origins, changes := make([]query.Origin, len(some)), make([]query.Change, len(some))
		for i, r := range some {
			origins[i] = query.Origin{Source: rd.source, Row: r, Place: query.Place{Partition: shard, Offset: -1}}
			changes[i] = query.Change{Row: r.Bytes(), Origin: &origins[i]}
		}
		rd.places[shard].Scanned = slices.Clone(rd.idOf(some[len(some)-1]))
		if err := rd.push(changes); err != nil {
			return err
		} else if err := rd.yield(); err != nil {
			return err
		}
	}
	rd.places[shard].Scanned = position
	return rd.yield()
}

// readToEnds reads what is left before 'until'.
func (rd *reader) readToEnds() error {
	o := rd.job.Options
	ends := append([]int64{}, rd.job.Use(catalog.DatasetID(rd.source.ID)).Ends...)
	for !o.Backfill && rd.Now().Before(o.Until) {
		pause(rd.barrier.due, o.Until.Sub(rd.Now()))
		if err := rd.yield(); err != nil {
			return err
		}
	}
	if !o.Backfill {
		var err error
		if ends, err = cutAt(rd.ctx, rd.dataset, rd.shardsOf(rd.source), o.Until); err != nil {
			return about(rd.source.FullName, err)
		}
	}
	// Rows that were read at several instants add up to one only once the last is reached.
	ends = append(ends, make([]int64, max(0, len(rd.places)-len(ends)))...)
	for shard := rd.own; shard < len(rd.places); shard += rd.count {
		if pieces := rd.places[shard].Pieces; pieces != nil {
			ends[shard] = max(ends[shard], pieces[len(pieces)-1].End)
		}
	}
	return rd.follow(ends)
}
