package job

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tarnstore/tarn/node/sql/query"
)

// mark is how far a grouping has got in one partition of its source.
type mark struct {
	partition         int
	offset, watermark int64
}

// watermarks are those of the partitions that feed a grouping.
type watermarks struct {
	*task
	source *query.Dataset // nil if windows close only at the job's end, or never
	flow   int

	mu    sync.Mutex // held by the grouper to write marks, and by others to read them
	marks []mark
}

// grow takes in partitions that were added, which hold the watermark until they have rows or are found idle.
func (w *watermarks) grow(count int) {
	for len(w.marks) < count {
		w.marks = append(w.marks, mark{partition: len(w.marks), watermark: query.NoWatermark})
	}
}

// raise returns the least of all watermarks, or NoWatermark if that cannot have risen above the present one.
func (w *watermarks) raise(m mark, present int64) int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.grow(m.partition + 1)
	own := &w.marks[m.partition]
	held := own.watermark <= present && m.watermark > present
	if own.offset, own.watermark = max(own.offset, m.offset), max(own.watermark, m.watermark); !held {
		return query.NoWatermark
	}
	w.grow(w.shardsOf(w.source))
	least := int64(math.MaxInt64)
	for _, other := range w.marks {
		least = min(least, other.watermark)
	}
	return least
}

func (w *watermarks) snapshot() []mark {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.grow(w.shardsOf(w.source))
	return slices.Clone(w.marks)
}

// watchIdle lets the watermark pass partitions that had no rows for a while, and whose leaders say
// that there are none to read. It goes only as far as the others were before that while, so rows
// that reach several partitions at once make none of each other late, and nothing is to be undone
// when an idle one resumes.
func (w *watermarks) watchIdle() error {
	for {
		marks := w.snapshot()
		if !pause(w.ctx, w.job.Options.IdleTimeout) {
			return nil
		}
		present := w.meters.of(w.node).watermark.Load()
		if !slices.ContainsFunc(marks, func(m mark) bool { return m.watermark > present }) {
			continue
		}
		ends, err := offsets(w.ctx, w.datasets[w.source.ID], len(marks), time.Time{})
		if err != nil || len(marks) < w.shardsOf(w.source) {
			continue // a partition that cannot be asked is not idle, and its reader reports what is wrong
		}
		least, greatest := int64(math.MaxInt64), int64(query.NoWatermark)
		for i, m := range marks {
			if greatest = max(greatest, m.watermark); max(m.offset, ends[i].Start) < ends[i].End {
				least = min(least, m.watermark)
			}
		}
		if w.send(w.inboxes[w.node], message{floor: new(min(least, greatest))}) != nil {
			return nil
		}
	}
}
