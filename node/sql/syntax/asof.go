package syntax

import (
	"strconv"
	"strings"
)

func (t token) namesPoint() bool {
	return t.isAny("VERSION", "SYSTEM_VERSION", "TIMESTAMP", "SYSTEM_TIME")
}

// startsAsOf reports whether t, after a dataset's name, is no alias but begins VERSION AS OF or
// the like, perhaps with words left out.
func (p *parser) startsAsOf(t token) bool {
	next := scan(p.text, t.end())
	if t.is("FOR") {
		return next.kind == tokenWord && !next.isAny("UPDATE", "SHARE")
	}
	return t.namesPoint() && (next.isAny("AS", "OF") || next.kind == tokenNumber || next.kind == tokenString)
}

// sourceAsOf parses the clause after a name in FROM. It returns nil if there is none.
func (p *parser) sourceAsOf() *AsOf {
	if p.token.is("AS") && p.peek().is("OF") {
		if t := scan(p.text, p.peek().end()); t.namesPoint() || t.kind == tokenNumber || t.kind == tokenString {
			fail(p.token.pos, "after a name, write VERSION AS OF 3, VERSION AS OF 'tag' or TIMESTAMP AS OF '...'")
		}
	}
	if !p.startsAsOf(p.token) {
		return nil
	}
	p.accept("FOR")
	return p.point("AS", "OF")
}

// refuseLateAsOf is for the current token, or the next if this one is an alias that was not
// taken for one.
func (p *parser) refuseLateAsOf() {
	t := p.token
	if t.isName() && !t.isStructural() && !p.startsAsOf(t) {
		t = p.peek()
	}
	if p.startsAsOf(t) {
		fail(t.pos, "a query has one AS OF, which comes straight after the name and before any alias")
	}
}

// originAsOf parses where a tag or branch starts, in either order of words. It returns nil if
// that is not said.
func (p *parser) originAsOf() *AsOf {
	if p.token.namesPoint() {
		return p.point("AS", "OF")
	}
	if !p.token.is("AS") {
		p.tried = append(p.tried, "AS OF")
		return nil
	}
	p.expect("AS", "OF")
	return p.point()
}

// point parses VERSION or TIMESTAMP, the given words, and a value.
func (p *parser) point(between ...string) *AsOf {
	if p.accept("VERSION", "SYSTEM_VERSION") {
		p.expect(between...)
		return p.version()
	}
	if !p.accept("TIMESTAMP", "SYSTEM_TIME") {
		p.failUntried()
	}
	p.expect(between...)
	pos := p.token.pos
	return &AsOf{Pos: pos, Time: p.expr()}
}

func (p *parser) version() *AsOf {
	t := p.token
	text := t.text
	switch {
	case t.kind == tokenString:
		if text = p.label("a tag name").Name; !allDigits(text) {
			return &AsOf{Pos: t.pos, Tag: text}
		}
	case t.kind == tokenNumber || t.is("-"):
		p.advance()
	default:
		p.failExpected("a version's number, or a tag's name in 'quotes'")
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || number < 1 {
		fail(t.pos, "a version is a whole number, from 1 up; SHOW VERSIONS lists them")
	}
	return &AsOf{Pos: t.pos, Version: number}
}

func allDigits(text string) bool { return strings.TrimLeft(text, "0123456789") == "" }
