package syntax

import (
	"cmp"
	"time"
)

const (
	// overlapsMax bounds the windows that one row falls in.
	overlapsMax   = 10_000
	windowSizeMax = 100 * 365 * 24 * time.Hour
)

func (p *parser) atWindow() bool {
	return p.token.isAny("TUMBLE", "HOP", "TABLE", "CUMULATE", "SESSION") && p.peek().is("(")
}

// window parses Tarn's short spelling, Flink's, or any mixture of them.
func (p *parser) window() (*Name, *Window) {
	if p.acceptPair("TABLE", "(") {
		name, w := p.bareWindow()
		p.expect(")")
		return name, w
	}
	return p.bareWindow()
}

func (p *parser) bareWindow() (*Name, *Window) {
	w := &Window{Pos: p.token.pos}
	if p.token.isAny("CUMULATE", "SESSION") {
		fail(w.Pos, "this version of Tarn has only TUMBLE and HOP windows")
	}
	hops := !p.accept("TUMBLE")
	if hops {
		p.expect("HOP")
	}
	p.expect("(")
	if p.argument("DATA"); p.token.is("(") || p.token.is("TABLE") && p.peek().is("(") {
		fail(p.token.pos, "a window takes a stream or table by name; put the window inside each SELECT, and GROUP BY its window_start outside")
	}
	p.acceptBeforeName("TABLE")
	name := p.datasetName()
	p.expect(",")
	p.argument("TIMECOL")
	described := p.acceptPair("DESCRIPTOR", "(")
	if w.Column = p.ident("the column with the event time"); described {
		p.expect(")")
	}
	p.expect(",")
	if hops {
		p.argument("SLIDE")
		w.Slide = p.windowLength(true)
		p.expect(",")
	}
	p.argument("SIZE")
	w.Size = p.windowLength(true)
	if w.Slide = cmp.Or(w.Slide, w.Size); p.accept(",") {
		p.argument("OFFSET")
		w.Offset = p.windowLength(false) % w.Slide
	}
	p.expect(")")
	if w.Slide > w.Size {
		fail(w.Pos, "HOP takes the slide and then the size, and a slide of %v would pass over rows between windows of %v", w.Slide, w.Size)
	} else if w.Size/w.Slide > overlapsMax {
		fail(w.Pos, "each row would fall in %d windows, and the limit is %d; lengthen the slide", w.Size/w.Slide, overlapsMax)
	}
	return &name, w
}

// argument consumes the "name =>" that Flink allows before one.
func (p *parser) argument(name string) {
	if p.token.isName() && p.peek().is("=") {
		p.expect(name, "=", ">")
	}
}

func (p *parser) windowLength(positive bool) time.Duration {
	pos := p.token.pos
	p.expect("INTERVAL")
	length := p.interval(pos)
	switch {
	case length.Months != 0:
		fail(pos, "months and years vary in length; give the INTERVAL in days, or GROUP BY date_trunc('month', ...)")
	case positive && (length.Value <= 0 || length.Value > windowSizeMax):
		fail(pos, "a window's length must be above 0, and within 100 years")
	case length.Value%time.Millisecond != 0:
		fail(pos, "a window is measured in whole milliseconds")
	}
	return length.Value
}
