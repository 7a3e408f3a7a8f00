package syntax

// call parses the parentheses after a function's name, and what may follow them.
func (p *parser) call(name token) Expr {
	e := &Call{Pos: name.pos, Name: name.text}
	p.expect("(")
	switch {
	case p.token.is(")"):
	case p.token.is("*"):
		e.Args = []Expr{&Star{Pos: p.advance().pos}}
	case name.is("EXTRACT") && p.token.kind == tokenWord && p.peek().is("FROM"):
		field := p.advance()
		p.advance()
		e.Args = []Expr{&String{Pos: field.pos, Value: field.text}, p.expr()}
	case name.is("TRIM"):
		p.trimArguments(e)
	case name.is("POSITION"):
		e.Args = []Expr{p.exprAbove(precedenceComparison)}
		for p.accept(",", "IN") {
			e.Args = append(e.Args, p.expr())
		}
	default:
		e.Distinct = p.distinct()
		e.Args = []Expr{p.expr()}
		for p.accept(",") || name.isAny("SUBSTRING", "SUBSTR") && p.accept("FROM", "FOR") {
			e.Args = append(e.Args, p.expr())
		}
	}
	p.nullTreatment(name, e)
	p.expect(")")
	p.nullTreatment(name, e)
	quoteTimeUnit(name, e)
	if p.token.is("WITHIN") && p.peek().is("GROUP") {
		fail(p.token.pos, "this version of Tarn has no WITHIN GROUP; use percentile(value, fraction)")
	}
	if p.acceptPair("FILTER", "(") {
		p.expect("WHERE")
		e.Filter = p.expr()
		p.expect(")")
	}
	if p.token.is("OVER") && p.peek().startsValue() {
		fail(p.token.pos, "this version of Tarn has no window functions")
	}
	return e
}

// nullTreatment turns IGNORE NULLS or RESPECT NULLS into the second argument that says the same.
func (p *parser) nullTreatment(name token, e *Call) {
	if len(e.Args) == 1 && p.token.isAny("IGNORE", "RESPECT") && p.peek().is("NULLS") &&
		name.isAny("FIRST", "FIRST_VALUE", "LAST", "LAST_VALUE", "ANY_VALUE") {
		word := p.advance()
		p.advance()
		e.Args = append(e.Args, &Bool{Pos: word.pos, Value: word.is("IGNORE")})
	}
}

// quoteTimeUnit keeps the DAY of timestampadd(DAY, 1, t) from meaning a column.
func quoteTimeUnit(name token, e *Call) {
	if len(e.Args) != 3 || !name.isAny("TIMESTAMPADD", "DATEADD", "DATE_ADD", "TIMESTAMPDIFF", "DATEDIFF", "DATE_DIFF") {
		return
	}
	if unit, bare := e.Args[0].(*ColumnRef); bare {
		e.Args[0] = &String{Pos: unit.Pos, Value: unit.Name}
	}
}

// trimArguments turns TRIM([BOTH | LEADING | TRAILING] [characters] FROM text) into a
// call of trim, ltrim or rtrim, which all take the characters first.
func (p *parser) trimArguments(e *Call) {
	name, sided := "trim", p.token.isAny("BOTH", "LEADING", "TRAILING") && (p.peek().is("FROM") || p.peek().startsValue())
	if sided {
		switch side := p.advance(); {
		case side.is("LEADING"):
			name = "ltrim"
		case side.is("TRAILING"):
			name = "rtrim"
		}
	}
	if !sided || !p.token.is("FROM") {
		e.Args = []Expr{p.expr()}
	}
	if sided || p.token.is("FROM") {
		p.expect("FROM")
		e.Name, e.Args = name, append(e.Args, p.expr())
	} else if p.accept(",") {
		e.Args = append(e.Args, p.expr())
	}
}

func (p *parser) cast(word token) Expr {
	p.expect("(")
	value := p.expr()
	p.expect("AS")
	if p.token.is("INTERVAL") {
		fail(p.token.pos, "this version of Tarn has no CAST to INTERVAL; multiply instead, as in n * INTERVAL 1 SECOND")
	}
	target := p.dataType()
	p.expect(")")
	return &Cast{Pos: word.pos, Value: value, Type: target, Try: word.is("TRY_CAST")}
}

// bracketed parses the elements of ARRAY[...] or MAP[...].
func (p *parser) bracketed() (elements []Expr) {
	if !p.acceptPair("[", "]") {
		p.list("[", "]", func() { elements = append(elements, p.expr()) })
	}
	return elements
}
