package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"
)

// Units of the archive's work.
const (
	hotMegabytes = "MB/s hot"
	p99Alone     = "writer's p99 ms alone"
	p99Beside    = "writer's p99 ms beside it"
	p99BesideHot = "writer's p99 ms beside a hot read"

	archivedRows = 250_000
)

// readAll reads a stream of so many rows from its start, again and again for at least d, and
// compares every payload with what was written.
func readAll(ctx context.Context, c *cluster, s stream, p payloads, rows int64, d time.Duration) (figures, error) {
	total := int64(0)
	elapsed, busy, err := c.timed(func() error {
		for started := time.Now(); total == 0 || time.Since(started) < d; total += rows {
			n := int64(0)
			err := s.follow(ctx, func(payload []byte) bool {
				if !bytes.Equal(payload, p.at(n)) {
					return false
				}
				n++
				return n < rows
			})
			if err != nil {
				return err
			} else if n < rows {
				return fmt.Errorf("row %d is not what was written", n)
			}
		}
		return nil
	})
	return rates(total, p.size, elapsed, busy), err
}

func reading(p payloads, rows int64) func(context.Context, *contestant) (trial, error) {
	return func(ctx context.Context, c *contestant) (trial, error) {
		s, err := c.newStream(ctx)
		if err != nil {
			return trial{}, err
		}
		_, err = fill(ctx, c.cluster, s, p, upTo(rows))
		return trial{close: s.drop, run: func(ctx context.Context, d time.Duration) (figures, error) {
			return readAll(ctx, c.cluster, s, p, rows, d)
		}}, err
	}
}

// newColdStream returns one whose rows have all left the leader's log.
func (t *tarnCluster) newColdStream(ctx context.Context, p payloads) (*tarnStream, error) {
	s, err := t.newStream(ctx, "'hot.retention' = '0s'")
	if err == nil {
		_, err = fill(ctx, t.cluster, s, p, upTo(archivedRows))
	}
	if err == nil {
		_, err = t.client.Exec(ctx, "ARCHIVE "+s.name)
	}
	if err != nil {
		return nil, err
	}
	return s, t.until(ctx, func(ctx context.Context) error {
		hot, end, err := s.offsets(ctx)
		if err == nil && hot < end {
			err = fmt.Errorf("%d rows are still hot", end-hot)
		}
		return err
	})
}

// readingArchived compares cold rows with hot ones, and another stream's writer with itself.
func readingArchived(ctx context.Context, c *contestant) (trial, error) {
	p := noise(1024)
	cold, err := c.tarn.newColdStream(ctx, p)
	if err != nil {
		return trial{}, err
	}
	hot, err := reading(p, archivedRows)(ctx, c)
	if err != nil {
		return trial{}, err
	}
	writer, err := callersWriting(1, 1)(ctx, c)
	return trial{
		close: func(ctx context.Context) error { return errors.Join(cold.drop(ctx), hot.close(ctx), writer.close(ctx)) },
		run: func(ctx context.Context, d time.Duration) (figures, error) {
			readCold := func() (figures, error) { return readAll(ctx, c.cluster, cold, p, archivedRows, d) }
			got, coldErr := readCold()
			hotGot, hotErr := hot.run(ctx, d)
			alone, aloneErr := writer.run(ctx, d)
			beside := func(read func() (figures, error)) (float64, error) {
				ended := make(chan error, 1)
				go func() { _, err := read(); ended <- err }()
				got, err := writer.run(ctx, d)
				return got[p99], errors.Join(err, <-ended)
			}
			var besideErr, besideHotErr error
			got[p99Beside], besideErr = beside(readCold)
			got[p99BesideHot], besideHotErr = beside(func() (figures, error) { return hot.run(ctx, d) })
			got[hotMegabytes], got[p99Alone] = hotGot[megabytesPerSecond], alone[p99]
			return got, errors.Join(coldErr, hotErr, aloneErr, besideErr, besideHotErr)
		},
	}, err
}
