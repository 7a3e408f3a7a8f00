package syntax

import "strings"

// refuseAbsentClause names a clause of Spark's whose first word would pass for an alias.
func (p *parser) refuseAbsentClause() {
	switch t := p.token; {
	case t.isAny("SORT", "CLUSTER", "DISTRIBUTE") && p.peek().is("BY"):
		fail(t.pos, "this version of Tarn has no %s BY; use ORDER BY", strings.ToUpper(t.text))
	case t.isAny("TABLESAMPLE", "PIVOT", "UNPIVOT") && p.peek().is("("):
		fail(t.pos, "this version of Tarn has no %s", strings.ToUpper(t.text))
	}
}

// refuseAbsentOperator names an operator of Spark's that scans as two others.
func (p *parser) refuseAbsentOperator() {
	switch rest := p.text[p.token.pos:]; {
	case strings.HasPrefix(rest, "->"):
		fail(p.token.pos, "this version of Tarn has no lambda functions or -> operator")
	case strings.HasPrefix(rest, "::"):
		fail(p.token.pos, "this version of Tarn has no :: operator; write CAST(value AS type)")
	}
}
