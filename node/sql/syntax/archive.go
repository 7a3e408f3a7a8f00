package syntax

import "strings"

// optionalKind consumes STREAM or TABLE, unless it is itself the name.
func (p *parser) optionalKind() string {
	switch {
	case p.acceptBeforeName("STREAM"):
		return "stream"
	case p.acceptBeforeName("TABLE"):
		return "table"
	}
	return ""
}

func (p *parser) restore(pos Pos) Statement {
	if at := p.token.pos; p.optionalKind() == "stream" {
		fail(at, "a stream cannot be restored, since its offsets only rise; to go on from an earlier version, "+
			"use ALTER STREAM ... CREATE BRANCH name AS OF VERSION n")
	}
	s := &Restore{Pos: pos, Name: p.tableName()}
	if p.accept("TO") && p.accept("BRANCH") {
		s.Branch = new(p.label("a branch name"))
	} else {
		s.AsOf = p.point("AS", "OF")
	}
	return s
}

func (p *parser) truncate(pos Pos) Statement {
	if at := p.token.pos; p.optionalKind() == "table" {
		fail(at, "only a stream can be truncated; to empty a table, use DELETE FROM, which its changelog's readers also see")
	}
	return &Truncate{Pos: pos, Name: p.streamName()}
}

// createLabel parses what follows ALTER ... CREATE.
func (p *parser) createLabel(a altered) (statement Statement) {
	a.refuseIfExists()
	switch {
	case p.accept("TAG"):
		s := &CreateTag{Pos: a.pos, Name: a.name, Kind: a.kind, IfNotExists: p.ifNotExists(), Tag: p.label("a tag name")}
		if allDigits(s.Tag.Name) {
			fail(s.Tag.Pos, "a tag's name cannot be only digits, which VERSION AS OF takes for a version's number")
		}
		s.AsOf, statement = p.originAsOf(), s
	case p.accept("BRANCH"):
		s := &CreateBranch{Pos: a.pos, Name: a.name, Kind: a.kind, IfNotExists: p.ifNotExists(), Branch: p.label("a branch name")}
		s.AsOf, statement = p.originAsOf(), s
		s.Empty = s.AsOf == nil && p.accept("EMPTY")
	case p.token.is("OR"):
		fail(p.token.pos, "this version of Tarn has no CREATE OR REPLACE; use DROP, then CREATE")
	default:
		p.failUntried()
	}
	if p.token.is("RETAIN") {
		fail(p.token.pos, "this version of Tarn has no RETAIN; a tag or branch is kept until it is dropped")
	}
	return statement
}

// dropLabel parses what follows ALTER ... DROP or DELETE.
func (p *parser) dropLabel(a altered) Statement {
	switch {
	case p.accept("TAG"):
		a.refuseIfExists()
		return &DropTag{Pos: a.pos, Name: a.name, Kind: a.kind, IfExists: p.ifExists(), Tag: p.label("a tag name")}
	case p.accept("BRANCH"):
		a.refuseIfExists()
		return &DropBranch{Pos: a.pos, Name: a.name, Kind: a.kind, IfExists: p.ifExists(), Branch: p.label("a branch name")}
	}
	p.failUntried()
	return nil
}

func (a altered) refuseIfExists() {
	if a.ifExists {
		fail(a.name.Pos, "ALTER %s IF EXISTS does not go with tags and branches; IF [NOT] EXISTS may follow TAG or BRANCH",
			strings.ToUpper(a.kind))
	}
}
