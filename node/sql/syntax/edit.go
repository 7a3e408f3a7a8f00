package syntax

import "strings"

// target parses what UPDATE or DELETE changes, and its alias.
func (p *parser) target() (*Name, string) {
	name, asOf, alias := p.source()
	if p.refuseJoin(); asOf != nil {
		fail(asOf.Pos, "a past version cannot be changed; use RESTORE TABLE to return to it, or change a branch made AS OF it")
	}
	return name, alias
}

func (p *parser) update(pos Pos) Statement {
	name, alias := p.target()
	s := &Update{Pos: pos, Name: *name, Alias: alias}
	p.expect("SET")
	s.Set = boundedList(p, "assignments", func() Assignment {
		column := p.declaredIdent("a column name")
		if p.token.is(".") {
			if !strings.EqualFold(column.Name, alias) && !strings.EqualFold(column.Name, name.Name) {
				fail(column.Pos, "UPDATE sets whole columns; to change a field, assign a NAMED_STRUCT")
			}
			p.advance()
			column = p.declaredIdent("a column name")
		}
		return p.assignment(column)
	})
	s.Where = p.clause("WHERE")
	s.Text = p.textFrom(pos)
	return s
}

func (p *parser) assignment(column Ident) Assignment {
	p.expect("=")
	return Assignment{Column: column, Value: p.expr()}
}

func (p *parser) delete(pos Pos) Statement {
	p.expect("FROM")
	name, alias := p.target()
	s := &Delete{Pos: pos, Name: *name, Alias: alias, Where: p.clause("WHERE")}
	s.Text = p.textFrom(pos)
	return s
}

func (p *parser) explain(pos Pos) Statement {
	if p.token.is("ANALYZE") {
		fail(p.token.pos, "this version of Tarn has no EXPLAIN ANALYZE")
	} else if p.accept("JOB") {
		return &ExplainJob{Pos: pos, Name: p.jobName()}
	}
	createsJob := p.token.is("CREATE") && p.peek().isAny("JOB", "OR")
	if !createsJob && !p.token.isAny("SELECT", "WITH", "UPDATE", "DELETE", "INSERT") {
		p.tried = append(p.tried, "SELECT", "UPDATE", "DELETE", "INSERT")
		p.failUntried()
	}
	s := p.statement()
	if insert, ok := s.(*Insert); ok && insert.Query == nil {
		fail(insert.Pos, "INSERT ... VALUES has no plan to EXPLAIN")
	}
	return &Explain{Pos: pos, Statement: s}
}
