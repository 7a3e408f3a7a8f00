package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	tableKeys    = 1_000_000
	tableCallers = 16
)

// A keyed is a table whose every key below a count has a row.
type keyed struct {
	table
	cluster *cluster
	keys    int64
}

func (k *keyed) growTo(ctx context.Context, keys int64) error {
	p := noise(smallBytes)
	return k.load(ctx, func() (int64, []byte) {
		if k.keys == keys {
			return 0, nil
		}
		k.keys++
		return k.keys - 1, p.at(k.keys - 1)
	})
}

func onTable(run func(context.Context, *keyed, time.Duration) (figures, error)) func(context.Context, *contestant) (trial, error) {
	return func(ctx context.Context, c *contestant) (trial, error) {
		t, err := c.newTable(ctx)
		if err != nil {
			return trial{}, err
		}
		k := &keyed{table: t, cluster: c.cluster}
		return trial{close: t.drop, run: func(ctx context.Context, d time.Duration) (figures, error) { return run(ctx, k, d) }}, k.growTo(ctx, tableKeys)
	}
}

// upserting gives random keys new payloads, and then reads a sample of them back. A key gets the
// same one throughout a run, so that the order among callers does not matter.
func upserting(ctx context.Context, k *keyed, d time.Duration) (figures, error) {
	p, shift, more, sent := noise(smallBytes), rand.Int64N(tableKeys), lasting(d), int64(0)
	var sample []int64
	elapsed, busy, err := k.cluster.timed(func() error {
		return k.upsert(ctx, func() (int64, []byte) {
			if !more(sent) {
				return 0, nil
			}
			key := rand.Int64N(k.keys)
			if sent++; sent%1000 == 1 {
				sample = append(sample, key)
			}
			return key, p.at(key + shift)
		})
	})
	for _, key := range sample {
		if err == nil {
			err = k.expect(ctx, key, p.at(key+shift))
		}
	}
	return figures{perSecond: float64(sent) / elapsed.Seconds(), cores: busy}, err
}

func (k *keyed) expect(ctx context.Context, key int64, want []byte) error {
	got, err := k.get(ctx, key)
	if err == nil && !bytes.Equal(got, want) {
		err = fmt.Errorf("key %d does not have what was last written", key)
	}
	return err
}

func getting(ctx context.Context, k *keyed, d time.Duration) (figures, error) {
	p := noise(smallBytes)
	got, _, err := repeat(ctx, k.cluster, tableCallers, d, func(int, int64) error {
		key := rand.Int64N(k.keys)
		return k.expect(ctx, key, p.at(key))
	})
	return got, err
}
