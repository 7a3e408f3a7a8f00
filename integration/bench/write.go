package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	smallBytes = 100
	// clockEvery keeps the clock from costing more than a row.
	clockEvery = 64

	trickleTick = time.Millisecond
	trickleRows = 20

	diskBytes = "bytes on disk for a row"

	crowdWriters   = 48
	perSecondOnOne = "per s on one shard"
	p99OnOne       = "p99 ms on one shard"
)

func together(ctx context.Context, callers int, do func(ctx context.Context, caller int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for caller := range callers {
		group.Go(func() error { return do(ctx, caller) })
	}
	return group.Wait()
}

// lasting says of a count of rows whether to go on, until d after it is first asked.
func lasting(d time.Duration) func(int64) bool {
	var ends time.Time
	over := false
	return func(n int64) bool {
		if ends.IsZero() {
			ends = time.Now().Add(d)
		}
		over = over || n%clockEvery == 0 && time.Now().After(ends)
		return !over
	}
}

func upTo(rows int64) func(int64) bool { return func(n int64) bool { return n < rows } }

func rates(rows int64, size int, elapsed time.Duration, busy float64) figures {
	rate := float64(rows) / elapsed.Seconds()
	return figures{perSecond: rate, megabytesPerSecond: rate * float64(size) / 1e6, cores: busy}
}

func percentile(waits []time.Duration, share float64) float64 {
	slices.Sort(waits)
	return waits[int(share*float64(len(waits)))].Seconds() * 1000
}

func expectCount(ctx context.Context, s stream, want int64) error {
	got, err := s.count(ctx)
	if err == nil && got != want {
		err = fmt.Errorf("%d rows were acknowledged, and the stream has %d", want, got)
	}
	return err
}

// fill floods a stream, whose nth row is always the nth payload, and checks that all arrived.
func fill(ctx context.Context, c *cluster, s stream, p payloads, more func(sent int64) bool) (figures, error) {
	before, err := s.count(ctx)
	if err != nil {
		return nil, err
	}
	sent := int64(0)
	elapsed, busy, err := c.timed(func() error {
		return s.flood(ctx, func() []byte {
			if !more(sent) {
				return nil
			}
			sent++
			return p.at(before + sent - 1)
		})
	})
	if err == nil {
		err = expectCount(ctx, s, before+sent)
	}
	return rates(sent, p.size, elapsed, busy), err
}

// onNewStream gives each run a stream of its own.
func onNewStream(c *contestant, run func(context.Context, stream, time.Duration) (figures, error)) trial {
	return trial{run: func(ctx context.Context, d time.Duration) (figures, error) {
		s, err := c.newStream(ctx)
		if err != nil {
			return nil, err
		}
		got, err := run(ctx, s, d)
		return got, errors.Join(err, s.drop(ctx))
	}}
}

func flooding(p payloads) func(context.Context, *contestant) (trial, error) {
	return func(_ context.Context, c *contestant) (trial, error) {
		if p.pool(); c.cluster == nil {
			return trial{run: func(ctx context.Context, d time.Duration) (figures, error) { return diskCeiling(ctx, c.dir, d) }}, nil
		}
		return onNewStream(c, func(ctx context.Context, s stream, d time.Duration) (figures, error) {
			return fill(ctx, c.cluster, s, p, lasting(d))
		}), nil
	}
}

// compressing is the load that zstd is meant for. Its result is what the disk is spared.
func compressing(_ context.Context, c *contestant) (trial, error) {
	p := text(1024)
	p.pool()
	return onNewStream(c, func(ctx context.Context, s stream, d time.Duration) (figures, error) {
		before, beforeErr := c.cluster.written()
		got, err := fill(ctx, c.cluster, s, p, lasting(d))
		after, afterErr := c.cluster.written()
		rows, countErr := s.count(ctx)
		if err := errors.Join(beforeErr, err, afterErr, countErr); err != nil {
			return nil, err
		}
		got[diskBytes] = (after - before) / nodes / float64(rows)
		return got, nil
	}), nil
}

// trickling is the load that waiting for fuller batches is meant for. Its result is the cores used.
func trickling(_ context.Context, c *contestant) (trial, error) {
	return onNewStream(c, func(ctx context.Context, s stream, d time.Duration) (figures, error) {
		started := time.Now()
		return fill(ctx, c.cluster, s, noise(smallBytes), func(sent int64) bool {
			due := time.Duration(sent/trickleRows) * trickleTick
			time.Sleep(due - time.Since(started))
			return due < d
		})
	}), nil
}

// repeat times calls from several callers, each of whom waits for one before making the next.
func repeat(ctx context.Context, c *cluster, callers int, d time.Duration, call func(caller int, n int64) error) (figures, int64, error) {
	waits := make([][]time.Duration, callers)
	elapsed, busy, err := c.timed(func() error {
		ends := time.Now().Add(d)
		return together(ctx, callers, func(ctx context.Context, caller int) error {
			for n, asked := int64(0), time.Now(); n == 0 || asked.Before(ends) && ctx.Err() == nil; n++ {
				if err := call(caller, n); err != nil {
					return err
				}
				answered := time.Now()
				waits[caller], asked = append(waits[caller], answered.Sub(asked)), answered
			}
			return nil
		})
	})
	if err != nil {
		return nil, 0, err
	}
	all := slices.Concat(waits...)
	return figures{perSecond: float64(len(all)) / elapsed.Seconds(), p50: percentile(all, 0.5), p99: percentile(all, 0.99), cores: busy}, int64(len(all)), nil
}

// connectWriter makes the first write too, which may have to find the leader.
func connectWriter(ctx context.Context, s stream) (func([]byte) error, error) {
	write, err := s.writer(ctx)
	if err == nil {
		err = write(noise(smallBytes).at(0))
	}
	return write, err
}

func callersWriting(callers, shards int) func(context.Context, *contestant) (trial, error) {
	return func(ctx context.Context, c *contestant) (_ trial, err error) {
		streams, writers, written := make([]stream, shards), make([]func([]byte) error, callers), int64(callers)
		for i := 0; err == nil && i < shards; i++ {
			streams[i], err = c.newStream(ctx)
		}
		for i := 0; err == nil && i < callers; i++ {
			writers[i], err = connectWriter(ctx, streams[i%shards])
		}
		p := noise(smallBytes)
		return trial{
			run: func(ctx context.Context, d time.Duration) (figures, error) {
				got, calls, err := repeat(ctx, c.cluster, callers, d, func(caller int, n int64) error { return writers[caller](p.at(n)) })
				written += calls
				return got, err
			},
			close: func(ctx context.Context) (err error) {
				stored := int64(0)
				for _, s := range streams {
					n, countErr := s.count(ctx)
					stored, err = stored+n, errors.Join(err, countErr, s.drop(ctx))
				}
				if err == nil && stored != written {
					err = fmt.Errorf("%d rows were acknowledged, and the streams have %d", written, stored)
				}
				return err
			},
		}, err
	}
}

// crowding compares writers who have a shard each with as many who share one.
func crowding(ctx context.Context, c *contestant) (trial, error) {
	one, err := callersWriting(crowdWriters, 1)(ctx, c)
	if err != nil {
		return trial{}, err
	}
	many, err := callersWriting(crowdWriters, crowdWriters)(ctx, c)
	return trial{
		close: func(ctx context.Context) error { return errors.Join(one.close(ctx), many.close(ctx)) },
		run: func(ctx context.Context, d time.Duration) (figures, error) {
			got, err := many.run(ctx, d)
			if err != nil {
				return nil, err
			}
			syscall.Sync() // as before any run
			onOne, oneErr := one.run(ctx, d)
			got[perSecondOnOne], got[p99OnOne] = onOne[perSecond], onOne[p99]
			return got, oneErr
		},
	}, err
}

// delivering times each row from the start of its write until a waiting subscriber has it.
func delivering(_ context.Context, c *contestant) (trial, error) {
	return onNewStream(c, func(ctx context.Context, s stream, d time.Duration) (figures, error) {
		write, err := connectWriter(ctx, s)
		if err != nil {
			return nil, err
		}
		p, last := noise(smallBytes), []byte("last")
		arrivals, ended := make(chan time.Time, 1), make(chan error, 1)
		go func() {
			ended <- s.follow(ctx, func(payload []byte) bool { arrivals <- time.Now(); return len(payload) != len(last) })
		}()
		await := func() (time.Time, error) {
			select {
			case at := <-arrivals:
				return at, nil
			case err := <-ended:
				return time.Time{}, fmt.Errorf("the subscriber stopped: %w", err)
			}
		}
		if _, err := await(); err != nil {
			return nil, err
		}
		var waits []time.Duration
		got, _, err := repeat(ctx, c.cluster, 1, d, func(_ int, n int64) error {
			sent := time.Now()
			if err := write(p.at(n)); err != nil {
				return err
			}
			at, err := await()
			waits = append(waits, at.Sub(sent))
			return err
		})
		if err == nil {
			err = write(last)
		}
		if err != nil {
			return nil, err
		}
		return figures{p50: percentile(waits, 0.5), p99: percentile(waits, 0.99), cores: got[cores]}, <-ended
	}), nil
}
