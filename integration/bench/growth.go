package main

import (
	"context"
	"errors"
	"time"
)

// Units of the works that grow a dataset tenfold. Each ratio is of the rate after to that before.
const (
	writeRatio  = "write ratio"
	readRatio   = "read ratio"
	upsertRatio = "upsert ratio"
	getRatio    = "get ratio"
	restart     = "s to restart"

	gigabyteRows = 1_000_000
)

// restart kills all the nodes, and returns how long it takes until one more call succeeds.
func (t *tarnCluster) restart(ctx context.Context, call func(context.Context) error) (float64, error) {
	t.kill()
	started := time.Now()
	if err := t.serve(); err != nil {
		return 0, err
	}
	err := t.until(ctx, call)
	return time.Since(started).Seconds(), err
}

func growingStream(_ context.Context, c *contestant) (trial, error) {
	return onNewStream(c, func(ctx context.Context, s stream, d time.Duration) (figures, error) {
		p := noise(1000)
		var written, read [2]figures
		for i, rows := range []int64{gigabyteRows, 10 * gigabyteRows} {
			have, err := s.count(ctx)
			if before := rows - gigabyteRows - have; err == nil && before > 0 {
				_, err = fill(ctx, c.cluster, s, p, upTo(before))
			}
			if err == nil {
				written[i], err = fill(ctx, c.cluster, s, p, upTo(gigabyteRows))
			}
			if err == nil {
				read[i], err = readAll(ctx, c.cluster, s, p, rows, d)
			}
			if err != nil {
				return nil, err
			}
		}
		took, err := c.tarn.restart(ctx, func(ctx context.Context) error { _, err := connectWriter(ctx, s); return err })
		return figures{writeRatio: written[1][perSecond] / written[0][perSecond], readRatio: read[1][perSecond] / read[0][perSecond], restart: took}, err
	}), nil
}

// growingTable has two tables take turns, each once the other's compactions are over.
func growingTable(ctx context.Context, c *contestant) (trial, error) {
	var tables [2]*keyed
	for i, keys := range []int64{tableKeys, 10 * tableKeys} {
		t, err := c.newTable(ctx)
		if err != nil {
			return trial{}, err
		}
		tables[i] = &keyed{table: t, cluster: c.cluster}
		if err := tables[i].growTo(ctx, keys); err != nil {
			return trial{}, err
		}
		// Or else the runs would pay for the load.
		if _, err := c.tarn.client.Exec(ctx, "ARCHIVE "+t.(*tarnTable).name); err != nil {
			return trial{}, err
		}
	}
	ratio := func(ctx context.Context, d time.Duration, run func(context.Context, *keyed, time.Duration) (figures, error)) (float64, error) {
		var sums [2]float64
		for turn := range 3 * len(tables) {
			if err := c.cluster.calm(ctx); err != nil {
				return 0, err
			}
			got, err := run(ctx, tables[turn%2], d)
			if err != nil {
				return 0, err
			}
			sums[turn%2] += got[perSecond]
		}
		return sums[1] / sums[0], nil
	}
	return trial{
		close: func(ctx context.Context) error { return errors.Join(tables[0].drop(ctx), tables[1].drop(ctx)) },
		run: func(ctx context.Context, d time.Duration) (figures, error) {
			gets, getErr := ratio(ctx, d, getting)
			upserts, upsertErr := ratio(ctx, d, upserting)
			took, err := c.tarn.restart(ctx, func(ctx context.Context) error { _, err := tables[1].get(ctx, 0); return err })
			return figures{getRatio: gets, upsertRatio: upserts, restart: took}, errors.Join(getErr, upsertErr, err)
		},
	}, nil
}
