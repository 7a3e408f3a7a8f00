package job

import (
	"bytes"
	"slices"
	"time"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/query"
)

const (
	// In an at-least-once job, a busy grouper emits its results this often, and an idle one at once.
	showEvery = 20 * time.Millisecond

	emitRows  = 1024
	emitBytes = 1 << 20
)

// grouper runs a GROUP BY.
type grouper struct {
	*task
	*query.Grouping
	state     *state
	clock     *watermarks
	watermark int64
	eager     bool // results are visible before their checkpoint

	touched  []*group // whose results may have changed since they were emitted
	shownAt  time.Time
	lastLate *query.Origin

	row    eval.Row
	values []eval.Value
	out    []query.Change
	arena  []byte
}

func (r *run) newGrouper(i int, places [][]place) (g *grouper, err error) {
	g = &grouper{
		task: r.newTask(query.Node{Role: query.Groups, Index: i}), Grouping: r.graph.Groupings[i],
		eager: r.job.Options.Guarantee == catalog.AtLeastOnce,
	}
	saved := clock{Watermark: query.NoWatermark}
	if i < len(r.record.Clocks) {
		saved = r.record.Clocks[i]
	}
	g.watermark, g.clock = saved.Watermark, newWatermarks(g.task, saved, places)
	g.meters.of(g.node).watermark.Store(g.watermark)
	g.state, err = openState(r.ledger, i, g.Grouping, r.record.Number+1, len(r.graph.Groupings))
	return g, err
}

func (g *grouper) work(*barrier) error {
	// Without keys there is a group even of no rows.
	if len(g.Keys) == 0 {
		if _, err := g.open(&query.Change{}, nil); err != nil {
			return err
		}
	}
	return g.consume(g.handle, g.save)
}

func (g *grouper) handle(m message) (err error) {
	var batch *int64 // the rows of one batch share their Watermarks, whose address so tells batches apart
	for i := 0; i < len(m.changes) && err == nil; i++ {
		if i%warmedAtOnce == 0 {
			g.state.warm(m.changes[i:min(i+warmedAtOnce, len(m.changes))])
		}
		c := &m.changes[i]
		if o := c.Origin; g.clock.runs && batch != &o.Watermarks[0] {
			batch = &o.Watermarks[0]
			err = g.advance(g.clock.raise(m.flow, mark{partition: o.Partition, watermark: o.Watermarks[m.flow]}, g.watermark))
		}
		if err == nil {
			err = g.add(c)
		}
	}
	for i := 0; i < len(m.marks) && err == nil; i++ {
		err = g.advance(g.clock.raise(m.flow, m.marks[i], g.watermark))
	}
	if err == nil && m.floor != nil {
		err = g.advance(*m.floor)
	}
	if err == nil && g.dueToShow() {
		g.shownAt, err = time.Now(), g.emitTouched()
	}
	g.hold(g.state.takeGrowth())
	g.state.evict(g.saved.Load())
	return err
}

// dueToShow reports whether results are to be emitted ahead of the next barrier.
func (g *grouper) dueToShow() bool {
	if !g.eager || len(g.touched) == 0 {
		return false
	}
	idle := len(g.inboxes[g.node].messages) == 0
	return idle || time.Since(g.shownAt) > showEvery
}

func (g *grouper) add(c *query.Change) error {
	if !g.Closes {
		c.End = 0
	} else if c.End <= g.watermark {
		g.noteLate(c)
		return nil
	}
	rest := c.Row
	g.row.Cells, rest = cell.Split(g.row.Cells[:0], g.Keys, rest)
	keys := c.Row[:len(c.Row)-len(rest)]
	g.values = g.values[:0]
	for _, input := range g.Inputs {
		var value []byte
		value, rest = cell.Cut(&input.Type, rest)
		g.row.Cells = append(g.row.Cells, value)
		v, _ := input.Eval(&g.row) // it only reads that cell
		g.values = append(g.values, v)
	}
	gr, err := g.open(c, keys)
	if err != nil {
		return err
	} else if c.Op.Retracts() {
		return g.retract(gr)
	}
	for i, a := range g.Aggregates {
		if err := a.Admit(&gr.states[i], g.values[i]); err != nil {
			return g.refuse(g.describe(query.Change{Row: gr.keys, Origin: c.Origin}, err.Error()))
		}
	}
	gr.rows++
	for i, a := range g.Aggregates {
		if counts, err := g.count(gr, i, 1); err != nil {
			return err
		} else if counts {
			grown, err := a.Add(&gr.states[i], g.values[i])
			if g.state.grow(gr.window, grown); err != nil {
				return failure{err}
			}
		}
	}
	return nil
}

func (g *grouper) retract(gr *group) error {
	if gr.rows == 0 {
		return nil // the row that it takes back was rejected
	} else if gr.rows == 1 && gr.before == nil && g.eager && !g.Befores {
		// An earlier run may have shown the group, so its end must be shown too.
		gr.before, _ = g.appendResult(nil, gr)
	}
	gr.rows--
	for i, a := range g.Aggregates {
		if counts, err := g.count(gr, i, -1); err != nil {
			return err
		} else if counts {
			if err := a.Retract(&gr.states[i], g.values[i]); err != nil {
				return failure{err}
			}
			gr.stale = gr.stale || a.Extreme != 0
		}
	}
	return nil
}

// count keeps the values of an aggregate that needs them, and reports whether the present one changes its state.
func (g *grouper) count(gr *group, aggregate int, by int64) (bool, error) {
	a := g.Aggregates[aggregate]
	ranked := a.Extreme != 0 && g.Retracting
	if g.values[aggregate].IsNull() || !a.Distinct && !ranked {
		return !g.values[aggregate].IsNull(), nil
	}
	key, _ := g.Inputs[aggregate].AppendKey(g.state.valuePrefix(gr, aggregate), &g.row)
	var value []byte
	if ranked {
		value = g.row.Cells[len(g.Keys)+aggregate]
	}
	count, err := g.state.count(gr.window, key, value, by)
	return count == max(by, 0), err
}

// open finds a change's group, which is about to change.
func (g *grouper) open(c *query.Change, keys []byte) (*group, error) {
	gr, existed, err := g.state.open(c.End, c.Key, keys)
	if err != nil || gr.touched || g.Final {
		return gr, err
	}
	gr.touched, gr.existed, g.touched = true, existed, append(g.touched, gr)
	if existed && (g.Befores || g.Retracting) {
		gr.before, _ = g.appendResult(nil, gr) // after an error it was not emitted
	}
	return gr, nil
}

func (g *grouper) noteLate(c *query.Change) {
	if c.Origin == g.lastLate {
		return
	}
	g.lastLate = c.Origin
	if g.aside.lateCount++; len(g.aside.late) < latePerCheckpoint {
		r := g.describe(*c, "late: the window that ends at "+time.UnixMicro(c.End).UTC().Format(time.RFC3339Nano)+" had closed")
		g.aside.late = append(g.aside.late, r)
		g.hold(int64(len(r.row)))
	}
}

// advance closes the windows that end by a watermark.
func (g *grouper) advance(watermark int64) error {
	if watermark <= g.watermark {
		return nil
	}
	g.watermark = watermark
	g.meters.of(g.node).watermark.Store(watermark)
	if !g.state.due(watermark) {
		return nil
	} else if !g.Final {
		// Only those that close are shown now, or each would be at every slide.
		open := slices.DeleteFunc(slices.Clone(g.touched), func(gr *group) bool { return gr.window.end <= watermark })
		g.touched = slices.DeleteFunc(g.touched, func(gr *group) bool { return gr.window.end > watermark })
		err := g.emitTouched()
		if g.touched = open; err != nil {
			return err
		}
		return g.state.close(watermark, nil)
	}
	if err := g.state.close(watermark, g.emit); err != nil {
		return err
	}
	return g.flush()
}

func (g *grouper) emitTouched() error {
	sortGroups(g.touched)
	for gr := range warmed(g.touched) {
		if err := g.emitIfTouched(gr); err != nil {
			return err
		}
	}
	clear(g.touched)
	g.touched = g.touched[:0]
	return g.flush()
}

func (g *grouper) emitIfTouched(gr *group) (err error) {
	if gr.touched {
		err = g.emit(gr)
	}
	gr.touched, gr.before = false, nil
	return err
}

// emit gives the difference between a group's result and the one before.
func (g *grouper) emit(gr *group) (err error) {
	var after []byte
	if g.state.alive(gr) {
		if err := g.state.refresh(gr); err != nil {
			return err
		}
		start := len(g.arena)
		if g.arena, err = g.appendResult(g.arena, gr); err == nil {
			after = g.arena[start:len(g.arena):len(g.arena)]
		} else if err := g.refuse(g.describe(query.Change{Row: gr.keys}, err.Error())); err != nil {
			return err
		}
	}
	switch same := gr.before != nil && bytes.Equal(gr.before, after) || len(g.Aggregates) == 0; {
	case after == nil && gr.before != nil:
		g.out = append(g.out, query.Change{Op: row.Delete, Row: gr.before})
	case after == nil, gr.existed && same:
	case gr.before != nil && g.Befores:
		g.out = append(g.out, query.Change{Op: row.UpdateBefore, Row: gr.before}, query.Change{Op: row.UpdateAfter, Row: after})
	case gr.existed && !g.Befores:
		g.out = append(g.out, query.Change{Op: row.UpdateAfter, Row: after})
	default:
		g.out = append(g.out, query.Change{Op: row.Insert, Row: after})
	}
	if len(g.out) < emitRows && len(g.arena) < emitBytes {
		return nil
	}
	return g.flush()
}

// appendResult never returns nil without an error.
func (g *grouper) appendResult(dst []byte, gr *group) ([]byte, error) {
	out := append(slices.Grow(dst, 1), gr.keys...)
	for i, a := range g.Aggregates {
		value, err := a.Result(&gr.states[i])
		if err != nil {
			return dst, err
		}
		out = cell.Append(out, &g.Results[i].Type, value)
	}
	return out, nil
}

func (g *grouper) flush() error {
	err := g.push(g.out)
	clear(g.out)
	g.out, g.arena = g.out[:0], g.arena[:0]
	return err
}

func (g *grouper) save(b *barrier) error {
	if b.closing && g.Final {
		// A job that is replaced goes on from here. So the watermark stops at the last window, and
		// windows that are shown as they change need not close at all.
		if err := g.advance(g.state.latest); err != nil {
			return err
		}
	}
	var edits bucket.Edits
	if err := g.state.save(&edits, g.emitIfTouched); err != nil {
		return err
	} else if err := g.flush(); err != nil {
		return err
	}
	clear(g.touched)
	g.touched = g.touched[:0]
	c := g.clock.save(g.watermark)
	return g.pass(b, func() {
		b.edits.Take(&edits)
		b.clocks[g.node.Index] = c
	})
}
