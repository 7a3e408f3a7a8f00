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
	runs bool // else windows close only at the job's end, or never

	mu     sync.Mutex // guards the inputs' marks
	inputs []input
}

// input is one flow to a grouping.
type input struct {
	flow   int
	source *query.Dataset
	marks  []mark
}

func newWatermarks(t *task, saved clock, places [][]place) *watermarks {
	w := &watermarks{task: t}
	for number, flow := range t.graph.Flows {
		if flow.To != t.node || !t.graph.Groupings[t.node.Index].Closes {
			continue
		}
		in := input{flow: number, source: t.graph.Sources[flow.From.Index]}
		var watermarks []int64
		if len(w.inputs) < len(saved.Partitions) {
			watermarks = saved.Partitions[len(w.inputs)]
		}
		in.grow(max(len(watermarks), len(places[flow.From.Index])))
		for partition, watermark := range watermarks {
			in.marks[partition].watermark = watermark
		}
		for partition, at := range places[flow.From.Index] {
			in.marks[partition].offset = at.Offset
		}
		w.inputs, w.runs = append(w.inputs, in), flow.Clock != nil
	}
	return w
}

// grow takes in partitions that were added, which hold the watermark until they have rows or are found idle.
func (in *input) grow(count int) {
	for len(in.marks) < count {
		in.marks = append(in.marks, mark{partition: len(in.marks), watermark: query.NoWatermark})
	}
}

// raise returns the least of all watermarks, or NoWatermark if that cannot have risen above the present one.
func (w *watermarks) raise(flow int, m mark, present int64) int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	in := &w.inputs[slices.IndexFunc(w.inputs, func(in input) bool { return in.flow == flow })]
	in.grow(m.partition + 1)
	own := &in.marks[m.partition]
	held := own.watermark <= present && m.watermark > present
	if own.offset, own.watermark = max(own.offset, m.offset), max(own.watermark, m.watermark); !held {
		return query.NoWatermark
	}
	least := int64(math.MaxInt64)
	for i := range w.inputs {
		w.inputs[i].grow(w.shardsOf(w.inputs[i].source))
		for _, other := range w.inputs[i].marks {
			least = min(least, other.watermark)
		}
	}
	return least
}

func (w *watermarks) snapshot() []input {
	w.mu.Lock()
	defer w.mu.Unlock()
	inputs := slices.Clone(w.inputs)
	for i := range inputs {
		inputs[i].marks = slices.Clone(inputs[i].marks)
		inputs[i].grow(w.shardsOf(inputs[i].source))
	}
	return inputs
}

func (w *watermarks) save(watermark int64) clock {
	c := clock{Watermark: watermark}
	for _, in := range w.snapshot() {
		var watermarks []int64
		for _, m := range in.marks {
			watermarks = append(watermarks, m.watermark)
		}
		c.Partitions = append(c.Partitions, watermarks)
	}
	return c
}

// watchIdle lets the watermark pass partitions that had no rows for a while, and whose leaders say
// that there are none to read. It goes only as far as the others were before that while, so rows
// that reach several partitions at once make none of each other late, and nothing is to be undone
// when an idle one resumes.
func (w *watermarks) watchIdle() error {
	for {
		inputs := w.snapshot()
		if !pause(w.ctx, w.job.Options.IdleTimeout) {
			return nil
		}
		if floor := w.withoutIdle(inputs); floor != query.NoWatermark && w.send(w.inboxes[w.node], message{floor: &floor}) != nil {
			return nil
		}
	}
}

// withoutIdle returns the least watermark of the partitions that have had rows since a snapshot, or if none has, the greatest.
func (w *watermarks) withoutIdle(inputs []input) int64 {
	floor := int64(query.NoWatermark)
	for _, in := range inputs {
		for _, m := range in.marks {
			floor = max(floor, m.watermark)
		}
	}
	if floor <= w.meters.of(w.node).watermark.Load() {
		return query.NoWatermark
	}
	for _, in := range inputs {
		ends, err := offsets(w.ctx, w.datasets[in.source.ID], len(in.marks), time.Time{})
		if err != nil || len(in.marks) < w.shardsOf(in.source) {
			return query.NoWatermark // a partition that cannot be asked is not idle, and its reader reports what is wrong
		}
		for i, m := range in.marks {
			if max(m.offset, ends[i].Start) < ends[i].End {
				floor = min(floor, m.watermark)
			}
		}
	}
	return floor
}
