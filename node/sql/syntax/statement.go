package syntax

import (
	"slices"
	"strings"
)

func (p *parser) statement() Statement {
	pos := p.token.pos
	switch {
	case p.accept("CREATE"):
		return p.create(pos)
	case p.accept("ALTER"):
		return p.alter(pos)
	case p.accept("DROP"):
		return p.drop(pos)
	case p.accept("SHOW"):
		return p.show(pos)
	case p.accept("DESCRIBE", "DESC"):
		return &Describe{Pos: pos, Name: p.describedStream()}
	case p.accept("INSERT"):
		return p.insert(pos)
	case p.token.is("SELECT") || p.token.is("WITH"):
		fail(pos, "this version of Tarn has no SELECT; to see a stream's rows, run: tarn read NAME")
	}
	return p.failUnsupported("", "UPDATE", "DELETE", "MERGE", "TRUNCATE", "COMPACT", "ARCHIVE", "RESTORE",
		"PAUSE", "RESUME", "EXPLAIN", "GRANT", "REVOKE", "USE", "SET", "BEGIN", "COMMIT", "ROLLBACK")
}

func (p *parser) create(pos Pos) Statement {
	switch {
	case p.accept("STREAM"):
		return p.createStream(pos)
	case p.accept("DATABASE", "SCHEMA"):
		return &CreateDatabase{Pos: pos, IfNotExists: p.ifNotExists(), Name: p.databaseName()}
	case p.token.is("OR"):
		fail(p.token.pos, "this version of Tarn has no CREATE OR REPLACE; use DROP, then CREATE")
	}
	return p.failUnsupported("CREATE ", "TABLE", "JOB", "USER", "VIEW", "INDEX")
}

func (p *parser) alter(pos Pos) Statement {
	if p.accept("STREAM") {
		return p.alterStream(pos)
	}
	return p.failUnsupported("ALTER ", "TABLE", "CLUSTER", "JOB", "USER", "DATABASE")
}

func (p *parser) drop(pos Pos) Statement {
	switch {
	case p.accept("STREAM"):
		return &DropStream{Pos: pos, IfExists: p.ifExists(), Name: p.streamName()}
	case p.accept("DATABASE", "SCHEMA"):
		s := &DropDatabase{Pos: pos, IfExists: p.ifExists(), Name: p.databaseName()}
		if s.Cascade = p.accept("CASCADE"); !s.Cascade {
			p.accept("RESTRICT")
		}
		return s
	case p.accept("GROUP"):
		s := &DropGroup{Pos: pos, IfExists: p.ifExists(), Group: p.groupName()}
		p.expect("ON")
		s.Stream = p.streamName()
		return s
	}
	return p.failUnsupported("DROP ", "TABLE", "JOB", "USER", "VIEW", "INDEX")
}

func (p *parser) groupName() Ident {
	if p.token.kind != tokenString {
		return p.declaredIdent("a group name")
	}
	group := Ident{Pos: p.token.pos}
	if group.Name = unquote(p.advance()); group.Name == "" {
		fail(group.Pos, "a name cannot be empty")
	}
	return group
}

func (p *parser) show(pos Pos) Statement {
	switch {
	case p.accept("STREAMS"):
		s := &ShowStreams{Pos: pos}
		if p.accept("FROM", "IN") {
			s.Database = new(p.databaseName())
		}
		return s
	case p.accept("DATABASES", "SCHEMAS"):
		return &ShowDatabases{Pos: pos}
	case p.accept("NODES"):
		return &ShowNodes{Pos: pos}
	case p.accept("PARTITIONS"):
		if !p.acceptBeforeName("FROM") {
			p.acceptBeforeName("IN")
		}
		return &ShowPartitions{Pos: pos, Name: p.streamName()}
	case p.accept("GROUPS"):
		s := &ShowGroups{Pos: pos}
		if p.accept("FROM", "IN") {
			s.Stream = new(p.streamName())
		}
		return s
	case p.accept("CREATE"):
		return &ShowCreate{Pos: pos, Name: p.describedStream()}
	}
	return p.failUnsupported("SHOW ", "TABLES", "USERS", "BUCKETS", "VERSIONS", "JOBS", "REJECTS", "CHECKPOINTS")
}

func (p *parser) describedStream() Name {
	if pos := p.token.pos; p.acceptBeforeName("TABLE") {
		fail(pos, "this version of Tarn has no tables; write STREAM, or just the name")
	}
	p.acceptBeforeName("STREAM")
	return p.streamName()
}

func (p *parser) ifExists() bool {
	if p.token.is("IF") && p.peek().is("NOT") {
		fail(p.token.pos, "expected IF EXISTS, found IF NOT")
	}
	return p.acceptPair("IF", "EXISTS")
}

func (p *parser) ifNotExists() bool {
	if !p.acceptBeforeName("IF") {
		return false
	}
	p.expect("NOT", "EXISTS")
	return true
}

// failUnsupported reports that the current token is none of those tried. If it
// is one of the absent keywords, it is good SQL elsewhere rather than a typo,
// and the error says so. The prefix is the statement so far.
func (p *parser) failUnsupported(prefix string, absent ...string) Statement {
	if slices.ContainsFunc(absent, p.token.is) {
		fail(p.token.pos, "this version of Tarn has no %s%s; it has %s%s",
			prefix, strings.ToUpper(p.token.text), prefix, strings.Join(p.tried, ", "+prefix))
	}
	p.failUntried()
	return nil
}
