package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/raft"
)

const readBytes = 1 << 20

var producersFormat = disk.Format{Name: "archived producers", Magic: "TARP", Version: 1}

// Stretch is the part of a shard's log that a round takes.
type Stretch struct {
	Shard     *raft.Shard
	Position  int
	After     log.Index
	Through   log.Tip
	Producers []byte   // as of Through
	Damaged   []string // names of the version's files, of any shard
	// Reverted means that the version is from RevertedTo, and that only its offsets tell what it lacks.
	Reverted bool
}

var errEnough = errors.New("the round has enough")

// newPart goes on from what the round's base has of the shard.
func (r *Round) newPart(s *Stretch) *Part {
	part := &Part{Position: s.Position, Reach: r.Reach(s.Position), Index: s.After}
	if part.Reach.Lost {
		hot := s.Shard.HotStart()
		part.Reach, part.Index = Reach{Start: hot.End, End: hot.End, Time: hot.Time}, max(s.After, hot.Index)
	}
	return part
}

// each visits the entries, and makes sure that they go on from an offset.
func (s *Stretch) each(ctx context.Context, from log.Offset, visit func(*log.Entry) error) error {
	for next := max(s.After, s.Shard.HotStart().Index) + 1; next <= s.Through.Index; {
		run, err := s.Shard.Entries(next, readBytes)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		for i := 0; i < len(run.Entries) && next <= s.Through.Index; i, next = i+1, next+1 {
			e := &run.Entries[i]
			if s.Reverted && e.Offset < from && e.Tip().End <= from {
				continue
			} else if e.Offset != from {
				return errGap(from, e.Offset)
			} else if err := visit(e); err != nil {
				return err
			}
			from = e.Tip().End
		}
	}
	if from != s.Through.End {
		return errGap(from, s.Through.End)
	}
	return nil
}

func errGap(archived, hot log.Offset) error {
	return fmt.Errorf("the archive ends at offset %d, and the log goes on from %d", archived, hot)
}

// UploadStream writes a partition's rows, up to about bytesMax of them. With an error it can also
// return a Part, for the files that were finished before.
func (r *Round) UploadStream(ctx context.Context, s *Stretch, bytesMax int64) (*Part, error) {
	w, rows := r.newLogWriter(ctx, s.Position), r.newOpener()
	defer w.abort()
	part, lost := r.newPart(s), r.Reach(s.Position).Lost
	// Either must reach as far as the version that it replaces, or another replica's log may not go on from it.
	whole := lost || s.Reverted
	if whole {
		bytesMax = math.MaxInt64
	}
	if err := r.mendLog(ctx, s, part); err != nil {
		return nil, err
	}
	var tip log.Tip
	finish := func() error {
		err := w.finish()
		if err == nil && tip.Index > 0 {
			part.extend(w, tip)
		}
		return err
	}
	err := s.each(ctx, part.Reach.End, func(e *log.Entry) (err error) {
		if tip = e.Tip(); e.Kind == log.KindRows {
			err = rows.each(e, w.add)
		}
		if bytesMax -= int64(e.Size()); err == nil && bytesMax <= 0 && tip.Index < s.Through.Index {
			return errEnough
		} else if err == nil && w.full() {
			return finish()
		}
		return err
	})
	// Short of the end, the older producers stand: after a recovery rows may then repeat, but none is
	// skipped. The end is reached only with its producers, since no later round need come for them.
	part.More = true
	if err == errEnough {
		err = finish()
	} else if before := *part; err == nil {
		if err = finish(); err == nil {
			err = r.saveProducers(ctx, s, part)
		}
		part.More = false
		if err != nil {
			*part = before
		}
	}
	gainedNothing := !lost && part.Index <= s.After && len(part.Files) == 0
	if gainedNothing || whole && err != nil {
		return nil, err
	}
	return part, err
}

// extend adds the files that a writer has finished, which reach a tip.
func (p *Part) extend(w *logWriter, tip log.Tip) {
	if len(w.done) > 0 && p.Reach.Start == p.Reach.End {
		p.Reach.Oldest = w.oldest
	}
	if len(w.done) > 0 {
		p.Reach.Time = tip.Time
	}
	p.Reach.End, p.Index, p.Files, w.done = tip.End, tip.Index, append(p.Files, w.done...), nil
}

// saveProducers writes a file only if they have changed. Its sequence number is their checksum.
func (r *Round) saveProducers(ctx context.Context, s *Stretch, part *Part) error {
	producers := s.Producers
	old, checksum := r.filesOf(part.Position, producersFile), int64(disk.Checksum(producers))
	if len(old) > 0 && old[0].File.MaxSequence == checksum && old[0].File.Rows == int64(len(producers)) && !s.damaged(old...) {
		return nil
	}
	if len(producers) > 0 {
		file := paimon.DataFile{MinSequence: checksum, MaxSequence: checksum, Rows: int64(len(producers))}
		out, err := r.create(ctx, paimon.Entry{Bucket: part.Position, File: file}, producersFile, "")
		if err != nil {
			return err
		}
		defer out.Abort()
		if _, err := out.Write(producersFormat.Seal(producers)); err != nil {
			return err
		} else if err := out.Commit(); err != nil {
			return err
		}
		part.Files = append(part.Files, out.entry)
	}
	part.remove(old)
	return nil
}

// Producers returns those of a shard, as raft.Shard.Cut gave them.
func (c *Contents) Producers(ctx context.Context, position int) ([]byte, error) {
	files := c.filesOf(position, producersFile)
	if len(files) == 0 {
		return nil, nil
	}
	path, err := c.path(files[0])
	if err != nil {
		return nil, err
	}
	return load(ctx, c.Place, path, producersFormat.Unseal)
}
