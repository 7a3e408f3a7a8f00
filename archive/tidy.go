package archive

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/log"
)

const (
	// tidyBytes is about how much one version rewrites, so that new rows do not wait long.
	tidyBytes = 512 << 20

	// mergeFiles small files of a log become one. Below smallBytes, all count as the same size.
	mergeFiles = 10
	smallBytes = 64 << 10
	// Rows outlast their retention by at most this fraction of it, so no file spans more.
	retentionParts = 10
)

// Keep says which rows of a dataset's logs are still wanted.
type Keep struct {
	Now       time.Time
	For       time.Duration // math.MaxInt64 for ever
	Truncated []log.Offset  // by position
	Damaged   []string      // names of files, which a merge leaves alone
}

// cutoff is when the oldest wanted row arrived, and slack how much older a file's rows may be.
func (k Keep) cutoff() (cutoff, slack log.Micros) {
	if k.For == math.MaxInt64 {
		return 0, math.MaxInt64 / 2
	}
	return log.Micros(k.Now.UnixMicro() - k.For.Microseconds()), log.Micros(k.For.Microseconds() / retentionParts)
}

func (k Keep) truncated(position int, reach Reach) log.Offset {
	if position >= len(k.Truncated) {
		return 0
	}
	return min(k.Truncated[position], reach.End)
}

func (k Keep) overdue(position int, reach Reach) bool {
	cutoff, slack := k.cutoff()
	return k.truncated(position, reach) > reach.Start || reach.Start < reach.End && (reach.Oldest < cutoff-slack || reach.Time < cutoff)
}

// Overdue reports whether Tidy would remove rows from a version.
func (k Keep) Overdue(v *Version) bool {
	for position, reach := range v.ledger.Shards {
		if k.overdue(position, reach) {
			return true
		}
	}
	return false
}

// Tidying is the outcome of Tidy.
type Tidying struct {
	Kind  paimon.CommitKind
	Parts []*Part
	// Damage is why some shards were left as they are.
	Damage []error
}

// Tidy removes the rows that are not wanted, and merges small files. It does a bounded amount of
// work, so it has finished only when it gives no parts.
func (r *Round) Tidy(ctx context.Context, keep Keep) (*Tidying, error) {
	t := &Tidying{Kind: paimon.Compact}
	due, err := r.compactionDue(keep.Now)
	if err != nil {
		return nil, err
	}
	budget := int64(tidyBytes)
	for position := 0; position < r.Shards() && budget > 0; position++ {
		part := &Part{Position: position, Reach: r.Reach(position)}
		err := r.tidyLog(ctx, part, keep, &budget)
		if err == nil && due {
			err = r.compactBucket(ctx, part, keep.Now, &budget)
		}
		if IsDamage(err) {
			t.Damage = append(t.Damage, err)
		} else if err != nil {
			return nil, err
		}
		if len(part.Files) > 0 {
			t.Parts = append(t.Parts, part)
		}
		if r.Table == nil && part.Reach.Start != r.Reach(position).Start {
			t.Kind = paimon.Overwrite
		}
	}
	return t, nil
}

// tidyLog leaves the part whole, also after an error.
func (r *Round) tidyLog(ctx context.Context, part *Part, keep Keep, budget *int64) error {
	files := r.filesOf(part.Position, r.logKind())
	if keep.overdue(part.Position, part.Reach) {
		return r.expireRows(ctx, part, files, keep, budget)
	}
	for i, e := range slices.Backward(files) {
		if slices.Contains(keep.Damaged, e.File.Name) {
			files = files[i+1:]
			break
		}
	}
	_, slack := keep.cutoff()
	small, err := r.smallFiles(files, slack)
	if err != nil || len(small) == 0 {
		return err
	}
	_, err = r.rewriteLog(ctx, part, small, log.Offset(small[0].File.MinSequence), budget)
	return err
}

func (r *Round) expireRows(ctx context.Context, part *Part, files []*paimon.Entry, keep Keep, budget *int64) error {
	cutoff, slack := keep.cutoff()
	start, oldest, gone := keep.truncated(part.Position, part.Reach), log.Micros(0), 0
	for ; gone < len(files); gone++ {
		first, last, err := r.times(files[gone])
		if err != nil {
			return err
		} else if files[gone].File.MaxSequence >= int64(start) && last >= cutoff {
			oldest = first
			break
		}
	}
	if gone == len(files) {
		start = part.Reach.End
	} else {
		var err error
		if oldest < cutoff-slack {
			var fresh log.Offset
			fresh, err = r.Log(ctx, part.Position).SeekTime(cutoff)
			start = max(start, fresh)
		}
		first := log.Offset(files[gone].File.MinSequence)
		if start = max(start, first); err == nil && start > first {
			oldest, err = r.rewriteLog(ctx, part, files[gone:gone+1], start, budget)
		}
		if err != nil {
			return err
		}
	}
	part.remove(files[:gone])
	part.Reach.Start, part.Reach.Oldest = start, oldest
	return nil
}

// smallFiles returns the latest files of a log, if they are worth merging. It takes an older one
// only if that is at most twice the size of the newer ones together, so a row is rewritten a
// logarithmic number of times.
func (r *Round) smallFiles(files []*paimon.Entry, spanMax log.Micros) ([]*paimon.Entry, error) {
	if len(files) < mergeFiles {
		return nil, nil
	}
	_, newest, err := r.times(files[len(files)-1])
	from, bytes, wanted := len(files), int64(0), mergeFiles
	for ; from > 0 && err == nil; from-- {
		size := max(files[from-1].File.Size, smallBytes)
		var oldest log.Micros
		if oldest, _, err = r.times(files[from-1]); newest-oldest > spanMax || bytes > 0 && size > 2*bytes {
			break
		} else if bytes+size > logFileBytes {
			wanted = mergeFiles / 2
			break
		}
		bytes += size
	}
	if err != nil || len(files)-from < wanted {
		return nil, err
	}
	return files[from:], nil
}

// rewriteLog replaces consecutive files by one with their rows from an offset on, and returns
// when the first of those arrived.
func (r *Round) rewriteLog(ctx context.Context, part *Part, files []*paimon.Entry, from log.Offset, budget *int64) (log.Micros, error) {
	reader := r.Log(ctx, part.Position)
	defer reader.Close()
	_, bytes := run(files).size()
	*budget -= bytes
	return r.replaceLog(ctx, part, files, from, reader.Read)
}

// replaceLog is rewriteLog with the rows from anywhere.
func (r *Round) replaceLog(ctx context.Context, part *Part, files []*paimon.Entry, from log.Offset, read func(log.Offset, int) (log.Run, log.Offset, error)) (log.Micros, error) {
	w, rows, last := r.newLogWriter(ctx, part.Position), r.newOpener(), log.Offset(files[len(files)-1].File.MaxSequence)
	defer w.abort()
	w.template.File.Compacted = true
	for from <= last {
		run, next, err := read(from, readBytes)
		for i := 0; i < len(run.Entries) && err == nil; i++ {
			err = rows.each(&run.Entries[i], func(row *logRow) error {
				if row.offset < from || row.offset > last {
					return nil
				}
				return w.add(row)
			})
		}
		if from = next; err != nil {
			return 0, err
		}
	}
	if err := w.finish(); err != nil {
		return 0, err
	}
	part.Files = append(part.Files, w.done...)
	part.remove(files)
	return w.oldest, nil
}
