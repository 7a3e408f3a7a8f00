package syntax

import "strings"

// logical parses a whole chain of AND, or of OR, as one node, so that its length adds no depth.
func (p *parser) logical(first Expr, precedence int) Expr {
	e := &Logical{Pos: p.token.pos, Op: Op(strings.ToUpper(p.token.text)), Operands: []Expr{first}}
	for p.token.is(string(e.Op)) {
		p.advance()
		e.Operands = append(e.Operands, p.exprAbove(precedence))
	}
	return e
}

func (t token) startsPredicate() bool {
	return t.isAny("IN", "BETWEEN", "LIKE", "ILIKE", "RLIKE", "REGEXP")
}

// predicate parses a test of value that is spelled with words.
func (p *parser) predicate(value Expr) Expr {
	pos := p.token.pos
	if p.accept("IS") {
		return p.is(pos, value)
	}
	not := p.accept("NOT")
	switch word := p.advance(); {
	case word.is("IN"):
		e := &In{Pos: pos, Value: value, Not: not}
		p.list("(", ")", func() { e.List = append(e.List, p.expr()) })
		return e
	case word.is("BETWEEN"):
		e := &Between{Pos: pos, Value: value, Not: not, Low: p.exprAbove(precedenceComparison)}
		p.expect("AND")
		e.High = p.exprAbove(precedenceComparison)
		return e
	case word.isAny("RLIKE", "REGEXP"):
		return &Like{Pos: pos, Op: OpRlike, Value: value, Not: not, Pattern: p.exprAbove(precedenceComparison)}
	default:
		e := &Like{Pos: pos, Op: Op(strings.ToUpper(word.text)), Value: value, Not: not}
		if p.token.isAny("ANY", "SOME", "ALL") && p.peek().is("(") {
			e.All = p.advance().is("ALL")
			p.list("(", ")", func() { e.Patterns = append(e.Patterns, p.expr()) })
			return e
		}
		e.Pattern = p.exprAbove(precedenceComparison)
		if p.token.is("ESCAPE") {
			p.advance()
			e.Escape = p.escapeCharacter()
		}
		return e
	}
}

func (p *parser) escapeCharacter() string {
	pos := p.token.pos
	escape := p.stringLiteral("a character")
	if len(escape) > 4 || len([]rune(escape)) != 1 {
		fail(pos, "ESCAPE takes one character")
	}
	return escape
}

func (p *parser) is(pos Pos, value Expr) Expr {
	e := &Is{Pos: pos, Value: value, Not: p.accept("NOT")}
	switch at := p.token.pos; {
	case p.accept("NULL", "UNKNOWN"):
		e.Other = &Null{Pos: at}
	case p.accept("TRUE"):
		e.Other = &Bool{Pos: at, Value: true}
	case p.accept("FALSE"):
		e.Other = &Bool{Pos: at}
	default:
		p.expect("DISTINCT", "FROM")
		e.Not, e.Other = !e.Not, p.exprAbove(precedenceComparison)
	}
	return e
}

func (p *parser) caseExpr(pos Pos) Expr {
	e := &Case{Pos: pos}
	if !p.token.is("WHEN") {
		e.Value = p.expr()
	}
	p.expect("WHEN")
	for more := true; more; more = p.accept("WHEN") {
		when := p.expr()
		p.expect("THEN")
		e.Branches = append(e.Branches, Branch{When: when, Then: p.expr()})
	}
	e.Else = p.clause("ELSE")
	p.expect("END")
	return e
}
