package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"syscall"
	"time"
)

// runTimeout ends a run in which a system has stalled.
const runTimeout = 20 * time.Minute

// figures are one run's measurements, by unit.
type figures map[string]float64

// The units. Processor time and memory are the servers', without the client.
const (
	megabytesPerSecond = "MB/s"
	perSecond          = "per s"
	p50                = "median ms"
	p99                = "p99 ms"
	cores              = "cores"
	peakMiB            = "peak MiB"
)

// A trial is one contestant, made ready for a work.
type trial struct {
	run   func(ctx context.Context, d time.Duration) (figures, error)
	close func(context.Context) error // may be nil
}

// A work is what its contestants take turns at.
type work struct {
	name        string
	contestants []string
	prepare     func(context.Context, *contestant) (trial, error)
	once        bool // too long to repeat
	onRequest   bool // only if -work names it
}

// contest runs each contestant once in every round, in a rotating order, since a machine's speed
// drifts. The first round only warms up.
func (w work) contest(ctx context.Context, s settings, f *field, names []string, measured *results) (err error) {
	contestants, trials := make([]*contestant, len(names)), make([]trial, len(names))
	for i, name := range names {
		if contestants[i], err = f.contestant(ctx, name, w.name != idle); err == nil {
			trials[i], err = w.prepare(ctx, contestants[i])
		}
		if err != nil {
			return fmt.Errorf("preparing %s: %w", name, err)
		}
		measured.enter(w.name, name)
	}
	first, last := 0, s.rounds
	if w.once {
		first, last = 1, 1
	}
	for round := first; round <= last; round++ {
		for turn := range names {
			i := (round + turn) % len(names)
			if err := f.calm(ctx); err != nil {
				return err
			}
			got, err := measure(ctx, contestants[i].cluster, trials[i], s.duration)
			if err != nil {
				return fmt.Errorf("%s: %w", names[i], err)
			}
			line := fmt.Sprintf("%s, round %d, %s:", w.name, round, names[i])
			for _, unit := range slices.Sorted(maps.Keys(got)) {
				line += fmt.Sprintf(" %s %s;", number(got[unit]), unit)
			}
			if log.Print(line); round > 0 {
				measured.add(w.name, names[i], got)
			}
		}
	}
	if i := slices.Index(names, tarn); i >= 0 && s.profiles != "" && !w.once {
		err = contestants[i].tarn.profile(ctx, s.profiles, w.name, s.duration, func() error {
			_, err := measure(ctx, contestants[i].cluster, trials[i], s.duration)
			return err
		})
	}
	for _, t := range trials {
		if t.close != nil {
			err = errors.Join(err, t.close(ctx))
		}
	}
	return err
}

func measure(ctx context.Context, c *cluster, t trial, d time.Duration) (figures, error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	syscall.Sync() // or this run would pay for what the last one left unsynced
	if c == nil {
		return t.run(ctx, d)
	}
	if err := c.forgetPeak(); err != nil {
		return nil, err
	}
	first := c.processes[0]
	got, err := t.run(ctx, d)
	if err != nil {
		return nil, errors.Join(err, c.exited())
	}
	if c.processes[0] == first { // a restart loses the peak
		got[peakMiB], err = c.peak()
	}
	return got, err
}

// timed returns how long do took, and how many cores the servers kept busy meanwhile.
func (c *cluster) timed(do func() error) (elapsed time.Duration, busy float64, err error) {
	before, errBefore := c.processorTime()
	started := time.Now()
	err = do()
	elapsed = time.Since(started)
	after, errAfter := c.processorTime()
	return elapsed, float64(after-before) / float64(elapsed), errors.Join(err, errBefore, errAfter)
}
