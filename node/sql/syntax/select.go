package syntax

import (
	"strconv"
	"strings"

	"github.com/tarnstore/tarn/log/row"
)

func (p *parser) query() *Select {
	s := &Select{Pos: p.token.pos}
	if p.token.is("WITH") {
		fail(s.Pos, "this version of Tarn has no WITH queries")
	}
	p.expect("SELECT")
	s.Distinct = p.distinct()
	s.Items = boundedList(p, "results", p.selectItem)
	if p.accept("FROM") {
		p.from(s)
	}
	s.Where = p.clause("WHERE")
	if p.accept("GROUP") {
		p.expect("BY")
		s.GroupBy = boundedList(p, "GROUP BY keys", p.groupKey)
	}
	s.Having = p.clause("HAVING")
	if p.accept("ORDER") {
		p.expect("BY")
		s.OrderBy = boundedList(p, "ORDER BY keys", p.ordering)
	}
	if p.accept("LIMIT") && !p.accept("ALL") {
		s.Limit = new(p.rowCount("LIMIT"))
	}
	if p.accept("OFFSET") {
		s.Offset = p.rowCount("OFFSET")
	}
	p.refuseAbsentClause()
	if p.token.is("UNION") && !p.inJob {
		fail(p.token.pos, "only a job has UNION ALL; a query reads one stream or table")
	} else if p.token.isAny("INTERSECT", "EXCEPT", "MINUS", "WINDOW", "QUALIFY") {
		fail(p.token.pos, "this version of Tarn has no %s", strings.ToUpper(p.token.text))
	}
	s.Text = p.textFrom(s.Pos)
	return s
}

// boundedList parses items between commas, at most as many as a row has columns.
func boundedList[T any](p *parser, noun string, item func() T) (items []T) {
	p.separated(func() {
		if len(items) == row.ColumnsMax {
			fail(p.token.pos, "more %s than the limit of %d", noun, row.ColumnsMax)
		}
		items = append(items, item())
	})
	return items
}

// distinct consumes DISTINCT or ALL, unless it is a column's name.
func (p *parser) distinct() bool {
	if !p.token.isAny("DISTINCT", "ALL") || !p.peek().startsValue() && !p.peek().is("*") {
		return false
	}
	return p.advance().is("DISTINCT")
}

func (p *parser) selectItem() SelectItem {
	if !p.atStar() {
		return SelectItem{Value: p.expr(), Alias: p.alias()}
	}
	star := &Star{Pos: p.token.pos}
	for !p.token.is("*") {
		checkExprDepth(len(star.Fields)+1, p.token.pos)
		if name := p.ident("a name").Name; star.Qualifier == "" {
			star.Qualifier = name
		} else {
			star.Fields = append(star.Fields, name)
		}
		p.advance()
	}
	if p.advance(); p.token.is("EXCEPT") && p.peek().is("(") {
		fail(p.token.pos, "this version of Tarn has no * EXCEPT; list the columns")
	}
	return SelectItem{Value: star}
}

// atStar reports whether * comes next, perhaps after names and dots.
func (p *parser) atStar() bool {
	t := p.token
	for t.isName() {
		dot := scan(p.text, t.end())
		if !dot.is(".") {
			return false
		}
		t = scan(p.text, dot.end())
	}
	return t.is("*")
}

// alias returns nil if there is none. Without AS, no keyword is taken for one.
func (p *parser) alias() *Ident {
	if p.accept("AS") {
		return new(p.ident("a name"))
	}
	p.refuseAbsentClause()
	if !p.token.isName() || p.token.isStructural() {
		return nil
	}
	// In "SELECT a FORM t", the word to report is FORM.
	if next := p.peek(); next.isName() && !next.isStructural() {
		return nil
	}
	return new(p.ident("a name"))
}

func (p *parser) from(s *Select) {
	switch {
	case p.atWindow():
		s.From, s.Window = p.window()
	case p.inJob && p.token.is("("):
		p.advance()
		s.Subquery = p.union()
		p.expect(")")
	default:
		s.From, s.AsOf, s.Alias = p.source()
	}
	if s.Window != nil || s.Subquery != nil {
		if alias := p.alias(); alias != nil {
			s.Alias = alias.Name
		}
	}
	if p.inJob {
		s.Joins = p.joins()
	}
	p.refuseJoin()
}

func (p *parser) refuseJoin() {
	if p.token.isAny(",", "JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "NATURAL", "LATERAL") {
		fail(p.token.pos, "only a job has JOIN; any other statement reads one stream or table")
	}
}

// source parses what a statement reads, and its alias.
func (p *parser) source() (name *Name, asOf *AsOf, alias string) {
	if p.token.is("(") {
		failSubquery(p.token.pos)
	}
	name = new(p.datasetName())
	if p.token.is("(") {
		fail(name.Pos, "this version of Tarn has no functions in FROM but TUMBLE and HOP; name a stream or table")
	}
	asOf = p.sourceAsOf()
	p.refuseLateAsOf()
	if ident := p.alias(); ident != nil {
		alias = ident.Name
		p.refuseLateAsOf()
	}
	return name, asOf, alias
}

func failSubquery(pos Pos) {
	fail(pos, "this version of Tarn has no subqueries, except after FROM in a job")
}

// clause returns the expression after an optional keyword, or nil.
func (p *parser) clause(keyword string) Expr {
	if !p.accept(keyword) {
		return nil
	}
	return p.expr()
}

func (p *parser) groupKey() Expr {
	p.refuseGroupingSets()
	key := p.expr()
	p.refuseGroupingSets()
	return key
}

func (p *parser) refuseGroupingSets() {
	if p.token.isAny("ROLLUP", "CUBE") && p.peek().is("(") ||
		p.token.isAny("WITH", "GROUPING") && p.peek().isAny("ROLLUP", "CUBE", "SETS") {
		fail(p.token.pos, "this version of Tarn has no ROLLUP, CUBE or GROUPING SETS")
	}
}

func (p *parser) ordering() Ordering {
	o := Ordering{Value: p.expr()}
	o.Descending = !p.accept("ASC") && p.accept("DESC")
	o.NullsLast = o.Descending
	if p.accept("NULLS") {
		if o.NullsLast = !p.accept("FIRST"); o.NullsLast {
			p.expect("LAST")
		}
	}
	return o
}

func (p *parser) rowCount(clause string) int64 {
	n, err := strconv.ParseInt(p.token.text, 10, 64)
	if err != nil {
		fail(p.token.pos, "%s takes a whole number of rows, from 0 up", clause)
	}
	p.advance()
	return n
}
