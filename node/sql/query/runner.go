package query

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// A stage works on a block of rows at a time, so that a join looks them up together.
const (
	blockRows  = 1024
	blockCells = 64 << 10
	blockBytes = 1 << 20
)

// Outlet is where a Runner's results go, and how it reads tables.
type Outlet interface {
	// Emit keeps the changes' rows and keys, but not the slice.
	Emit([]Change) error
	// Reject is given a change as it came from the flow's origin, and returns nil to go on without it.
	Reject(c Change, cause error) error
	// Lookup returns the row of each key, or nil for one that has none.
	Lookup(table *Dataset, keys [][]byte) ([][]byte, error)
	// Now is what now() gives.
	Now() time.Time
}

// Runner computes one flow. It is for one goroutine.
type Runner struct {
	flow          *Flow
	outlet        Outlet
	stages        []*stageRun
	input, output []Change
	rejected      int // the position, from 1, of the last input that was rejected
	keys          [2][]byte
	values        [][]byte
}

// item is a row in a stage, and the position of the input that it comes from.
type item struct {
	Change
	cause int
	state itemState
}

type itemState uint8

const (
	passing itemState = iota
	filteredOut
	failed
)

type stageRun struct {
	*Stage
	*Runner
	next  *stageRun // nil for the last
	used  int       // how many of the incoming columns are read
	row   eval.Row
	block []item
	cells [][]byte // of the block, row after row
	added []byte   // the values of places and windows

	out      []item
	arena    []byte
	rowBytes int // about what the arena took for each, the last time
}

// NewRunner returns a Runner.
func (f *Flow) NewRunner(outlet Outlet) *Runner {
	r := &Runner{flow: f, outlet: outlet}
	var next *stageRun
	for _, s := range slices.Backward(f.Stages) {
		next = &stageRun{Stage: s, Runner: r, next: next, used: s.widthUsed()}
		r.stages = slices.Insert(r.stages, 0, next)
	}
	return r
}

// widthUsed counts the place's columns too.
func (s *Stage) widthUsed() (width int) {
	exprs := slices.Clone(s.outputs)
	for _, j := range s.joins {
		exprs = append(exprs, j.on)
	}
	if s.filter != nil {
		exprs = append(exprs, s.filter)
	}
	incoming := s.width
	if s.placed {
		incoming += len(placeColumns)
	}
	for _, e := range exprs {
		for _, column := range columnsOf(e) {
			if column < incoming {
				width = max(width, column+1)
			}
		}
	}
	if s.window != nil {
		width = max(width, s.window.column+1)
	}
	return width
}

// Push returns once the results of some changes have been emitted.
func (r *Runner) Push(changes []Change) error {
	r.input, r.rejected = changes, 0
	now := r.outlet.Now().UnixMicro()
	for _, s := range r.stages {
		s.row.NowMicros = now
	}
	for i, c := range changes {
		var err error
		switch {
		case c.Op == row.UpdateBefore && !r.flow.befores && r.flow.paired:
		case c.Op != row.Insert && r.flow.appends:
			err = r.outlet.Reject(c, fmt.Errorf("RESTORE or DROP PARTITION has given a first-row table a %s, which %s cannot take", c.Op, r.flow.sink.FullName))
		default:
			err = r.stages[0].add(item{Change: c, cause: i})
		}
		if err != nil {
			return err
		}
	}
	for _, s := range r.stages {
		if err := s.flush(); err != nil {
			return err
		}
	}
	return nil
}

func (s *stageRun) cellsOf(i int) [][]byte {
	return s.cells[i*len(s.columns) : (i+1)*len(s.columns)]
}

// open adds a row to the block.
func (s *stageRun) open(it item) [][]byte {
	s.block, s.cells = append(s.block, it), slices.Grow(s.cells, len(s.columns))[:len(s.cells)+len(s.columns)]
	cells, data := s.cellsOf(len(s.block)-1), it.Row
	for i := range min(s.used, s.width) {
		cells[i], data = cell.Cut(&s.columns[i].Type, data)
	}
	if s.used > s.width {
		for i, n := range [...]int64{int64(it.Origin.Partition), it.Origin.Offset, it.Origin.Micros} {
			start := len(s.added)
			s.added = binary.AppendVarint(s.added, n)
			cells[s.width+i] = s.added[start:]
		}
	}
	return cells
}

func (s *stageRun) add(it item) error {
	if err := s.flushIfFull(); err != nil {
		return err
	}
	cells, w := s.open(it), s.window
	if w == nil {
		return nil
	} else if cells[w.column] == nil {
		cells[w.start], cells[w.start+1] = nil, nil // the filter may still want it gone
		return nil
	}
	first, last, err := w.ends(cells[w.column])
	if err != nil {
		return s.fail(&s.block[len(s.block)-1], err)
	}
	for end := first; ; end += w.slide {
		if s.added, s.block[len(s.block)-1].End = w.fill(cells, s.added, end), end; end == last {
			return nil
		} else if err := s.flushIfFull(); err != nil {
			return err
		}
		cells = s.open(it)
	}
}

// fail passes over the retraction of a row that must have failed when it was added.
func (s *stageRun) fail(it *item, cause error) error {
	if it.state = failed; s.rejected == it.cause+1 || it.Op.Retracts() {
		return nil
	}
	s.rejected = it.cause + 1
	return s.outlet.Reject(s.input[it.cause], cause)
}

func (s *stageRun) flushIfFull() error {
	if len(s.block) < blockRows && len(s.cells) < blockCells {
		return nil
	}
	return s.flush()
}

func (s *stageRun) flush() error {
	for _, j := range s.joins {
		if err := s.lookUp(j); err != nil {
			return err
		}
	}
	for i := range s.block {
		it := &s.block[i]
		s.row.Cells = s.cellsOf(i)
		if err := s.compute(it); err != nil {
			if err := s.fail(it, err); err != nil {
				return err
			}
		}
		// An update's two rows stay together.
		if len(s.arena) >= blockBytes && it.Op != row.UpdateBefore {
			if err := s.pass(); err != nil {
				return err
			}
		}
	}
	s.block, s.cells, s.added = s.block[:0], s.cells[:0], s.added[:0]
	return s.pass()
}

// removes reports whether an item stands only for its key.
func (s *stageRun) removes(it *item) bool { return s.flow.keyed && it.Op.Retracts() }

func (s *stageRun) compute(it *item) (err error) {
	if it.state == passing && s.filter != nil && !s.removes(it) {
		if holds, err := s.filter.Holds(&s.row); err != nil {
			return err
		} else if !holds {
			it.state = filteredOut
		}
	}
	// A row that is filtered out must delete its earlier form from the sink, unless it is known to have none.
	isNew := it.Op == row.Insert && (s.flow.From.Role == Groups || it.Origin.Offset < 0)
	if it.state == filteredOut && s.flow.keyed && !isNew {
		it.state, it.Op = passing, row.Delete
	}
	if w := s.window; it.state != passing {
		return nil
	} else if w != nil && s.row.Cells[w.column] == nil && !s.removes(it) {
		return syntax.Errorf(w.pos, "%s is NULL, so the row is in no window", row.QuoteName(w.name))
	}
	if s.arena == nil {
		s.arena = make([]byte, 0, min(s.rowBytes*len(s.block), blockBytes))
	}
	start, out := len(s.arena), s.arena
	if s.removes(it) {
		out, err = s.appendRemoval(out)
	} else {
		out, err = appendRow(out, s.outputs, s.names, &s.row)
	}
	middle := len(out)
	if err == nil {
		out, err = appendKeys(out, s.outputs[:s.Stage.keys], &s.row)
	}
	if err != nil {
		return err
	}
	result := *it
	s.arena, result.Row, result.Key = out, out[start:middle:middle], out[middle:]
	s.out = append(s.out, result)
	return nil
}

// appendRemoval needs only the key to be right, since a delete may have no other values.
func (s *stageRun) appendRemoval(dst []byte) ([]byte, error) {
	for i, e := range s.outputs {
		switch out, err := e.Append(dst, &s.row); {
		case err == nil:
			dst = out
		case s.next == nil && slices.Contains(s.flow.sink.PrimaryKey, i):
			return nil, err
		case e.Type.NotNull:
			dst = cell.Zero(dst, &e.Type)
		default:
			dst = cell.Append(dst, &e.Type, nil)
		}
	}
	return dst, nil
}

// pass hands the results on, with their memory.
func (s *stageRun) pass() error {
	out := s.out
	if len(out) == 0 {
		return nil
	}
	s.out, s.arena, s.rowBytes = out[:0], nil, len(s.arena)/len(out)*9/8+1
	if s.next == nil {
		return s.outlet.Emit(s.forSink(out))
	}
	for _, it := range out {
		if err := s.next.add(it); err != nil {
			return err
		}
	}
	return nil
}

// forSink gives retractions the op that has the right effect. A table that tallies must subtract,
// even if a delete would remove its row. In any other, a row's old form is deleted, unless the new
// one replaces it anyway.
func (r *Runner) forSink(items []item) []Change {
	changes, sink := r.output[:0], r.flow.sink
	for i := range items {
		c := items[i].Change
		switch {
		case sink == nil || !c.Op.Retracts():
		case sink.Engine.Tallies():
			c.Op = row.UpdateBefore
		case i+1 < len(items) && !items[i+1].Op.Retracts() && bytes.Equal(r.keyOf(0, c.Row), r.keyOf(1, items[i+1].Row)):
			continue
		default:
			c.Op = row.Delete
		}
		changes = append(changes, c)
	}
	r.output = changes
	return changes
}

func (r *Runner) keyOf(buffer int, encoded []byte) []byte {
	layout := r.flow.sink.Layout
	r.values, _ = cell.Split(r.values[:0], layout.Fields, encoded)
	r.keys[buffer] = layout.Anchor.Append(r.keys[buffer][:0], r.values)
	return r.keys[buffer]
}
