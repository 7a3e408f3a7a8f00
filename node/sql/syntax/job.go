package syntax

// Limits on a job's statement.
const (
	jobBytesMax   = 256 << 10 // the catalog keeps the text
	jobQueriesMax = 64
	joinsMax      = 16
)

func (p *parser) jobName() Ident {
	name := p.declaredIdent("a job name")
	if p.token.is(".") {
		fail(name.Pos, "a job belongs to the cluster, so its name has no database")
	}
	return name
}

func (p *parser) namedJob() Ident {
	p.expect("JOB")
	return p.jobName()
}

func (p *parser) createJob(pos Pos, replace bool) Statement {
	s := &CreateJob{Pos: pos, Replace: replace}
	if at := p.token.pos; p.ifNotExists() {
		if s.IfNotExists = true; replace {
			fail(at, "OR REPLACE and IF NOT EXISTS contradict each other; give only one")
		}
	}
	if s.Name = p.jobName(); p.accept("WITH", "TBLPROPERTIES") {
		s.Options = p.options()
	}
	p.expect("AS")
	p.inJob, p.queries = true, 0
	if p.accept("BEGIN") {
		for more := true; more; more = !p.accept("END") {
			if s.Inserts = append(s.Inserts, p.jobInsert()); !p.token.is("END") {
				p.expect(";")
			}
		}
	} else {
		s.Inserts = []*Insert{p.jobInsert()}
	}
	p.inJob = false
	if s.Text = p.textFrom(pos); len(s.Text) > jobBytesMax {
		fail(pos, "a job's statement is larger than the limit of %d KiB", jobBytesMax>>10)
	}
	return s
}

func (p *parser) jobInsert() *Insert {
	pos := p.token.pos
	if p.token.is("SELECT") {
		fail(pos, "a job needs somewhere to put its rows; write INSERT INTO name SELECT ...")
	}
	p.expect("INSERT")
	s := p.insert(pos).(*Insert)
	if s.Query == nil {
		fail(pos, "a job inserts the rows of a SELECT; for VALUES, run the INSERT by itself")
	}
	return s
}

// union parses a query and, in a job, those that UNION ALL adds to it.
func (p *parser) union() *Select {
	if !p.inJob {
		return p.query()
	}
	first := p.unionPart()
	for p.token.is("UNION") {
		if pos := p.advance().pos; !p.accept("ALL") {
			fail(pos, "a job has only UNION ALL; to drop repeats, put it in parentheses after SELECT DISTINCT ... FROM")
		}
		next := p.unionPart()
		first.Union, next.Union = append(append(first.Union, next), next.Union...), nil
	}
	return first
}

func (p *parser) unionPart() *Select {
	if p.queries++; p.queries > jobQueriesMax {
		fail(p.token.pos, "a job has more queries than the limit of %d", jobQueriesMax)
	}
	if !p.token.is("(") {
		return p.query()
	}
	p.advance()
	s := p.union()
	p.expect(")")
	return s
}

func (p *parser) joins() (joins []Join) {
	for {
		j := Join{Pos: p.token.pos}
		switch {
		case p.token.isAny(",", "RIGHT", "FULL", "CROSS", "NATURAL", "LATERAL"):
			fail(j.Pos, "a job has only JOIN and LEFT JOIN, which look up a table by its key")
		case !p.token.isAny("LEFT", "INNER", "JOIN"):
			return joins
		case len(joins) == joinsMax:
			fail(j.Pos, "more joins than the limit of %d", joinsMax)
		}
		if j.Outer = p.accept("LEFT"); j.Outer {
			p.accept("OUTER")
		} else {
			p.accept("INNER")
		}
		p.expect("JOIN")
		j.Table = p.tableName()
		if !p.acceptPair("FOR", "SYSTEM_TIME") || !p.acceptPair("AS", "OF") || !p.acceptPair("PROCTIME", "(") {
			fail(j.Table.Pos, "a job joins each row with the table as it is at that moment, and never revises the result; "+
				"say so with FOR SYSTEM_TIME AS OF PROCTIME() straight after the table's name")
		}
		p.expect(")")
		if alias := p.alias(); alias != nil {
			j.Alias = alias.Name
		}
		p.expect("ON")
		j.On = p.expr()
		joins = append(joins, j)
	}
}

func (p *parser) showRejects(pos Pos) Statement {
	s := &ShowRejects{Pos: pos}
	p.optionalFrom()
	if p.acceptBeforeName("JOB") {
		s.Kind = "job"
	} else if p.acceptBeforeName("TABLE") {
		s.Kind = "table"
	}
	s.Name = p.qualifiedName("a job or table name")
	return s
}

func (p *parser) shownJob() Ident {
	p.optionalFrom()
	p.acceptBeforeName("JOB")
	return p.jobName()
}
