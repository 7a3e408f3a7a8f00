package syntax

import "github.com/tarnstore/tarn/log/row"

func (p *parser) insert(pos Pos) Statement {
	if !p.accept("INTO") {
		return p.failUnsupported("INSERT ", "OVERWRITE")
	}
	if !p.peek().isAny("VALUES", "SELECT") {
		p.optionalKind()
	}
	s := &Insert{Pos: pos, Name: p.datasetName()}
	if p.token.is("PARTITION") {
		fail(p.token.pos, "this version of Tarn has no INSERT ... PARTITION; give the partition columns like any others")
	}
	if p.token.is("(") && !p.atParenthesizedQuery() {
		names := newNameSet("column")
		p.list("(", ")", func() { s.Columns = append(s.Columns, names.add(p.declaredIdent("a column name"))) })
	}
	if !p.accept("VALUES") {
		s.Query = p.insertedQuery()
		return s
	}
	// The rows are checked now and parsed again when wanted, since all their trees at once
	// would take forty times the text.
	text, first := p.text, p.token
	s.Rows = func(yield func(Tuple) bool) { (&parser{text: text, token: first}).tuples(yield) }
	p.tuples(func(Tuple) bool { return true })
	return s
}

func (p *parser) atParenthesizedQuery() bool {
	return p.token.is("(") && p.peek().is("SELECT") && !scan(p.text, p.peek().end()).isAny(",", ")")
}

func (p *parser) insertedQuery() *Select {
	if p.inJob || !p.atParenthesizedQuery() {
		return p.union()
	}
	p.advance()
	query := p.query()
	p.expect(")")
	return query
}

func (p *parser) tuples(yield func(Tuple) bool) {
	for width, more := 1, true; more; {
		// Rows are nearly always as wide as the one before, so none is regrown.
		tuple := Tuple{Pos: p.token.pos, Values: make([]Expr, 0, width)}
		p.list("(", ")", func() {
			if len(tuple.Values) == row.ColumnsMax {
				fail(p.token.pos, "a row has at most %d values", row.ColumnsMax)
			}
			p.operands = -1 // only one value at a time is in memory, so each is counted alone
			tuple.Values = append(tuple.Values, p.expr())
		})
		width, more = len(tuple.Values), yield(tuple) && p.accept(",")
	}
}
