package archive

import (
	"context"
	"slices"
	"time"

	"github.com/tarnstore/tarn/archive/paimon"
)

const (
	// A partition's bucket with runsMax runs has some merged. Others that have half as many
	// join in, which saves versions.
	runsMax = 8
	// mergeRunsMax bounds the files that a merge has open.
	mergeRunsMax = 12
	// rewriteAfter is how long an increment waits, at most, to be merged into the top level.
	rewriteAfter = 24 * time.Hour
)

// stale reports whether a group is due for its periodic rewrite.
func (g *group) stale(now time.Time) bool {
	return len(g.runs) > 1 && now.Sub(g.runs[1][0].File.Created) > rewriteAfter
}

// latest returns how many of the newest runs to merge. It takes an older one while that has at
// most twice their rows, or too many would be left.
func (g *group) latest(now time.Time) (n int) {
	for merged := int64(0); n < min(len(g.runs), mergeRunsMax); n++ {
		rows, _ := g.runs[len(g.runs)-1-n].size()
		if n >= 2 && rows > 2*merged && len(g.runs)-n < runsMax-2 && !g.stale(now) {
			break
		}
		merged += rows
	}
	return n
}

func (c *Contents) eachGroup(position int, visit func(*shape, *group) error) error {
	for _, s := range []*shape{c.rowsShape(), stateShape} {
		groups, err := c.groups(s.kind, position)
		for i := 0; i < len(groups) && err == nil; i++ {
			err = visit(s, groups[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Contents) compactionDue(now time.Time) (due bool, err error) {
	for position := 0; c.Table != nil && position < c.Shards() && !due && err == nil; position++ {
		err = c.eachGroup(position, func(_ *shape, g *group) error {
			due = due || len(g.runs) >= runsMax || g.stale(now)
			return nil
		})
	}
	return due, err
}

// compactBucket leaves the part whole, also after an error.
func (r *Round) compactBucket(ctx context.Context, part *Part, now time.Time, budget *int64) error {
	return r.eachGroup(part.Position, func(s *shape, g *group) error {
		if *budget <= 0 || len(g.runs) < runsMax/2 && !g.stale(now) {
			return nil
		}
		runs := g.runs[len(g.runs)-g.latest(now):]
		oldest, whole := runs[0][0], len(runs) == len(g.runs)
		template := paimon.Entry{Partition: oldest.Partition, Bucket: part.Position, File: paimon.DataFile{Compacted: true, Created: oldest.File.Created}}
		if whole {
			template.File = paimon.DataFile{Compacted: true, Level: topLevel}
		}
		w, sequence := r.newRunWriter(s, s.kind, template), runs[len(runs)-1].sequence()
		defer w.abort()
		for row, err := range r.merged(ctx, s, runs, new(Filter)) {
			if err == nil && (!whole || !row.op.Retracts()) {
				err = w.add(ctx, row.op, sequence, row.values)
			}
			if err != nil {
				return err
			}
		}
		if err := w.finish(); err != nil {
			return err
		}
		replaced := slices.Concat(runs...)
		_, bytes := replaced.size()
		part.Files, *budget = append(part.Files, w.done...), *budget-bytes
		part.remove(replaced)
		return nil
	})
}
