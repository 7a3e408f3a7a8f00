package syntax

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
	s.Rows = p.tuples()
	return s
}

func (p *parser) tuples() []Tuple {
	var tuples []Tuple
	for width := 1; len(tuples) == 0 || p.accept(","); {
		// Rows are nearly always as wide as the one before, so none is regrown.
		tuple := Tuple{Pos: p.token.pos, Values: make([]Expr, 0, width)}
		p.list("(", ")", func() { tuple.Values = append(tuple.Values, p.expr()) })
		tuples, width = append(tuples, tuple), len(tuple.Values)
	}
	return tuples
}
