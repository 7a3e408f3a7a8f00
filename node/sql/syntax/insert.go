package syntax

import "github.com/tarnstore/tarn/log/row"

func (p *parser) insert(pos Pos) Statement {
	if !p.accept("INTO") {
		return p.failUnsupported("INSERT ", "OVERWRITE")
	}
	if !p.peek().is("VALUES") {
		_ = p.acceptBeforeName("STREAM") || p.acceptBeforeName("TABLE")
	}
	s := &Insert{Pos: pos, Name: p.streamName()}
	if p.token.is("(") {
		names := newNameSet("column")
		p.list("(", ")", func() { s.Columns = append(s.Columns, names.add(p.declaredIdent("a column name"))) })
	}
	if !p.accept("VALUES") {
		return p.failUnsupported("INSERT ... ", "SELECT")
	}
	// The rows are checked now and parsed again when wanted, since all their trees at once
	// would take forty times the text.
	text, first := p.text, p.token
	s.Rows = func(yield func(Tuple) bool) { (&parser{text: text, token: first}).tuples(yield) }
	p.tuples(func(Tuple) bool { return true })
	return s
}

func (p *parser) tuples(yield func(Tuple) bool) {
	for width, more := 1, true; more; {
		// Rows are nearly always as wide as the one before, so none is regrown.
		tuple := Tuple{Pos: p.token.pos, Values: make([]Expr, 0, width)}
		p.list("(", ")", func() {
			if len(tuple.Values) == row.ColumnsMax {
				fail(p.token.pos, "a row has at most %d values", row.ColumnsMax)
			}
			tuple.Values = append(tuple.Values, p.expr())
		})
		width, more = len(tuple.Values), yield(tuple) && p.accept(",")
	}
}
