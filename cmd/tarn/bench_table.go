package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	getCallers = 16
	// A table takes fewer bytes a second than a stream, so less keeps its pipeline full.
	upsertBufferBytes = 2 << 20
)

type benchTableRow struct {
	ID      int64
	Payload []byte
}

// load gives every key a row, so that each upsert has one to look up and log.
func (b *bench) load(ctx context.Context) error {
	var r benchTableRow
	return b.flood(ctx, benchBufferBytes, func(sent int64) bool { return sent < b.keys }, func(sent int64) any {
		r.ID, r.Payload = sent, b.payload()
		return &r
	})
}

func (b *bench) upsert(ctx context.Context) error {
	if err := b.load(ctx); err != nil {
		return err
	}
	var r benchTableRow
	return b.flood(ctx, upsertBufferBytes, func(int64) bool { return b.running() }, func(int64) any {
		r.ID, r.Payload = rand.N(b.keys), b.payload()
		return &r
	})
}

func (b *bench) get(ctx context.Context) error {
	table, err := b.client.Table(ctx, b.dataset)
	if err == nil {
		err = b.load(ctx)
	}
	if err != nil {
		return err
	}
	callers, ctx := errgroup.WithContext(ctx)
	b.restart()
	for range getCallers {
		callers.Go(func() error {
			for ; b.running(); b.rows.Add(1) {
				id, asked := rand.N(b.keys), time.Now()
				if _, found, err := table.Get(ctx, id); err != nil {
					return err
				} else if !found {
					return fmt.Errorf("key %d was written, and is missing", id)
				}
				b.noteWait(asked)
			}
			return nil
		})
	}
	return callers.Wait()
}
