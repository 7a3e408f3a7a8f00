package archive

import (
	"context"
	"errors"
	"fmt"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/raft"
)

// History is where a cursor finds its dataset's versions.
type History interface {
	// Latest is the newest that this node knows of, and is cheap. The zero Version is none.
	Latest() *Version
	// Refresh makes that the newest of all.
	Refresh(context.Context) error
	// Pin keeps a version's files until release is called.
	Pin(*Version) (release func())
	Open(context.Context, *Version) (*Contents, error)
}

// GoneError means that a reader's rows have left the dataset.
type GoneError struct{ Offset, Start log.Offset }

func (e *GoneError) Error() string {
	return fmt.Sprintf("offset %d is no longer kept, and the earliest is %d", e.Offset, e.Start)
}

// Cursor reads one shard's rows, or changes, from anywhere in its history: from the log where
// that still has them, and otherwise from the archive. Every read names its offset, so the boundary
// can move at any time. It is for one goroutine.
type Cursor struct {
	Filter *Filter // may be set before the first read

	ctx      context.Context
	history  History
	shard    *raft.Shard
	position int

	// held has the next row, if that is archived. It is pinned, so rows that expire while they
	// are being read are still read.
	held    *Version
	release func()
	cold    *LogReader
}

// NewCursor starts at an offset. Its requests last no longer than ctx.
func NewCursor(ctx context.Context, history History, shard *raft.Shard, position int, from log.Offset) *Cursor {
	c := &Cursor{ctx: ctx, history: history, shard: shard, position: position}
	c.hold(from)
	return c
}

func (c *Cursor) holds(v *Version, offset log.Offset) bool {
	return v != nil && v.Reach(c.position).Start <= offset && offset < v.Reach(c.position).End
}

// hold pins a version that has an offset, if any does.
func (c *Cursor) hold(offset log.Offset) {
	if c.holds(c.held, offset) {
		return
	}
	c.Close()
	if latest := c.history.Latest(); c.holds(latest, offset) {
		c.held, c.release = latest, c.history.Pin(latest)
	}
}

// Read returns about bytesMax of batches from the one that holds an offset, each as an entry of
// its own, and the offset after them. That is from itself if the row is not committed yet.
func (c *Cursor) Read(from log.Offset, bytesMax int) (run log.Run, next log.Offset, err error) {
	c.hold(from)
	if run, next, err = readHot(c.shard, from, bytesMax); !errors.Is(err, log.ErrAbsent) {
		c.Park()
		return run, next, err
	}
	for refreshed := false; ; refreshed = true {
		run, next, err = c.readCold(from, bytesMax)
		// This node's version may be too old to have the rows, or so old that it was swept.
		if _, gone := errors.AsType[*GoneError](err); refreshed || !gone && !IsDamage(err) {
			return run, next, err
		} else if err := c.history.Refresh(c.ctx); err != nil {
			return run, from, err
		}
		c.Close()
		c.hold(from)
	}
}

func readHot(shard *raft.Shard, from log.Offset, bytesMax int) (run log.Run, next log.Offset, err error) {
	if run, err = shard.Read(from, bytesMax); err != nil || len(run.Entries) == 0 {
		return run, from, err
	}
	if run.Entries[0].Kind == log.KindChanges {
		if run.Entries, err = changesFrom(run.Entries, from); err != nil {
			return run, from, err
		}
	}
	return run, run.Entries[len(run.Entries)-1].Tip().End, nil
}

// changesBytesMax ends a read within an entry, which can be larger than any message.
const changesBytesMax = 8 << 20

func changesFrom(entries []log.Entry, from log.Offset) ([]log.Entry, error) {
	batches, err := bucket.Batches(entries...)
	for len(batches) > 0 && batches[0].Tip().End <= from {
		batches = batches[1:]
	}
	n := 0
	for size := 0; n < len(batches) && size < changesBytesMax; n++ {
		size += len(batches[n].Payload)
	}
	return batches[:n], err
}

func (c *Cursor) readCold(from log.Offset, bytesMax int) (log.Run, log.Offset, error) {
	if !c.holds(c.held, from) {
		return log.Run{}, from, &GoneError{from, c.history.Latest().Reach(c.position).Start}
	}
	if c.cold == nil {
		contents, err := c.history.Open(c.ctx, c.held)
		if err != nil {
			return log.Run{}, from, err
		}
		c.cold = contents.Log(c.ctx, c.position)
		c.cold.Filter = c.Filter
	}
	return c.cold.Read(from, bytesMax)
}

// Streaming reports whether the cursor has a request open with the store, and buffers for it.
func (c *Cursor) Streaming() bool { return c.cold != nil && c.cold.blocks != nil }

// Park ends that request. The next read makes another.
func (c *Cursor) Park() {
	if c.cold != nil {
		c.cold.Park()
	}
}

// Close is safe to repeat.
func (c *Cursor) Close() {
	if c.cold != nil {
		c.cold.Close()
	}
	if c.release != nil {
		c.release()
	}
	c.held, c.release, c.cold = nil, nil, nil
}

// SeekTime returns the offset of a shard's first row up to through that arrived at or after t,
// or else through's end. The offset may be before the start of the dataset's rows.
func SeekTime(ctx context.Context, history History, shard *raft.Shard, position int, t log.Micros, through log.Tip) (log.Offset, error) {
	for refreshed := false; ; refreshed = true {
		offset, err := shard.SeekTime(t, through)
		if !errors.Is(err, log.ErrAbsent) {
			return offset, err
		}
		// The answer is before the hot start, or at it. The version must reach that far.
		hot, v := shard.Start(), history.Latest()
		if v.Reach(position).End >= hot {
			if offset, err = seekCold(ctx, history, v, position, t); refreshed || !IsDamage(err) {
				return min(offset, hot, through.End), err
			}
		} else if refreshed {
			return 0, fmt.Errorf("the log starts at offset %d, and the archive ends at %d", hot, v.Reach(position).End)
		}
		if err := history.Refresh(ctx); err != nil {
			return 0, err
		}
	}
}

func seekCold(ctx context.Context, history History, v *Version, position int, t log.Micros) (log.Offset, error) {
	if reach := v.Reach(position); t <= reach.Oldest || reach.Start == reach.End {
		return reach.Start, nil
	} else if t > reach.Time {
		return reach.End, nil // without the store, which may be away
	}
	defer history.Pin(v)()
	contents, err := history.Open(ctx, v)
	if err != nil {
		return 0, err
	}
	return contents.Log(ctx, position).SeekTime(t)
}
