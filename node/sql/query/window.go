package query

import (
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

var (
	earliestMicros = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
	latestMicros   = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro() - 1
)

// window gives a row the columns window_start and window_end. Its lengths are in microseconds.
type window struct {
	pos                 syntax.Pos
	name                string // of the column with the time
	column, start       int    // the positions of that and of window_start
	tick, boundTick     int64  // their units
	slide, size, offset int64
}

func (p *planner) planWindow(s *syntax.Window) error {
	if s == nil {
		return nil
	}
	column, err := eval.NewCompiler(p.columns, nil, p.now).ColumnIndex(s.Column)
	if err != nil {
		return err
	}
	timed := p.columns[column]
	bound := row.Type{Kind: timed.Type.Kind, Precision: max(timed.Type.Precision, 3)}
	if bound.Kind == row.KindDate {
		bound.Kind = row.KindTimestamp
	} else if bound.Kind != row.KindTimestamp && bound.Kind != row.KindTimestampLTZ {
		return syntax.Errorf(s.Column.Pos, "a window needs a TIMESTAMP or DATE column, and %q is %s", timed.Name, timed.Type)
	}
	p.window = &window{
		pos: s.Pos, name: timed.Name, column: column, start: len(p.columns), tick: eval.TickMicros(&timed.Type), boundTick: eval.TickMicros(&bound),
		slide: s.Slide.Microseconds(), size: s.Size.Microseconds(), offset: s.Offset.Microseconds(),
	}
	for _, name := range []string{"window_start", "window_end"} {
		// A stream of windows has columns of these names, which the new ones hide.
		for i := range p.columns {
			if strings.EqualFold(p.columns[i].Name, name) {
				p.columns[i].Name = ""
			}
		}
		p.columns = append(p.columns, row.Field{Name: name, Type: bound})
	}
	p.localStep("window", p.window.String())
	return nil
}

func (w *window) String() string {
	length := func(micros int64) time.Duration { return time.Duration(micros) * time.Microsecond }
	text := fmt.Sprintf("%v of %s", length(w.size), w.name)
	if w.slide != w.size {
		text += fmt.Sprintf(", every %v", length(w.slide))
	}
	if w.offset != 0 {
		text += fmt.Sprintf(", offset by %v", length(w.offset))
	}
	return text
}

// ends returns those of the first and last window of a time, which is not null.
func (w *window) ends(value []byte) (first, last int64, err error) {
	at := cell.Long(value) * w.tick
	last = at - ((at-w.offset)%w.slide+w.slide)%w.slide + w.size
	first = last - (last-at-1)/w.slide*w.slide
	if first-w.size < earliestMicros || last > latestMicros {
		err = syntax.Errorf(w.pos, "the window is outside the years 1 to 9999")
	}
	return first, last, err
}

// fill sets a row's window, and returns the buffer that it appended the bounds to.
func (w *window) fill(cells [][]byte, buffer []byte, end int64) []byte {
	for i, micros := range [...]int64{end - w.size, end} {
		start := len(buffer)
		buffer = binary.AppendVarint(buffer, micros/w.boundTick)
		cells[w.start+i] = buffer[start:]
	}
	return buffer
}
