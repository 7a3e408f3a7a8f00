package syntax

import "strings"

// acceptGroup consumes the GROUP after USER, unless it is a user's name.
func (p *parser) acceptGroup() bool {
	next := p.peek()
	return p.token.is("GROUP") && (next.isName() || next.kind == tokenString) && !next.isAny("ROTATE", "REVOKE") && p.accept("GROUP")
}

func (p *parser) userName() Ident {
	name := p.label("the name of a user or group")
	if p.token.isAny("@", ".") {
		fail(name.Pos, "a name with %q in it must be put in `backticks`", p.token.text)
	}
	return name
}

func (p *parser) userNames() (list []Ident) {
	seen := newNameSet("name")
	p.separated(func() {
		if next := p.peek(); p.token.isAny("USER", "GROUP") && (next.isName() || next.kind == tokenString) {
			p.advance()
			p.acceptGroup()
		}
		list = append(list, seen.add(p.userName()))
	})
	return list
}

func (p *parser) createUser(pos Pos) Statement {
	s := &CreateUser{Pos: pos, Group: p.acceptGroup(), IfNotExists: p.ifNotExists(), Name: p.userName()}
	if p.token.isAny("WITH", "PASSWORD", "IDENTIFIED") {
		fail(p.token.pos, "a user has no password or options; CREATE USER returns a token to sign in with")
	}
	return s
}

func (p *parser) alterUser(pos Pos) Statement {
	if p.acceptGroup() {
		s := &AlterMembers{Pos: pos, Name: p.userName()}
		if !p.accept("ADD") {
			p.expect("DROP")
			s.Drop = true
		}
		s.Members = p.userNames()
		return s
	}
	s := &AlterTokens{Pos: pos, Name: p.userName(), Issue: p.accept("ROTATE")}
	if !s.Issue {
		if p.expect("REVOKE"); p.accept("OLD") {
			s.Keep = 1
		}
	}
	if !p.accept("TOKEN", "TOKENS") {
		p.failUntried()
	}
	if s.Issue && p.accept("KEEP") {
		p.expect("OLD")
		s.Keep = -1
	}
	return s
}

func (p *parser) grant(pos Pos, revoke bool) Statement {
	s := &Grant{Pos: pos, Revoke: revoke}
	switch role := p.token.text; {
	case p.accept("VIEWER") || p.accept("EDITOR") || p.accept("OWNER"):
		s.Role = strings.ToLower(role)
	case revoke && p.accept("ALL"):
	case p.token.isAny("SELECT", "INSERT", "UPDATE", "DELETE", "ALL"):
		fail(p.token.pos, "Tarn grants the roles viewer, which reads, editor, which also writes, and owner")
	default:
		p.failUntried()
	}
	p.expect("ON")
	if s.On = p.scope(); revoke {
		p.expect("FROM")
	} else {
		p.expect("TO")
	}
	s.Holders = p.userNames()
	return s
}

func (p *parser) scope() (s Scope) {
	switch next := p.peek(); {
	case !next.isAny(".", "@") && p.accept("CLUSTER"):
	case next.isAny("TO", "FROM", "FOR"): // the keywords below are then a dataset's name
		s.Dataset = new(p.datasetName())
	case p.acceptBeforeName("DATABASE") || p.acceptBeforeName("SCHEMA"):
		s.Database = new(p.databaseName())
	default:
		s.Kind, s.Dataset = p.optionalKind(), new(p.datasetName())
	}
	if s.Dataset != nil && s.Dataset.Branch != "" {
		fail(s.Dataset.Pos, "a role covers all branches of a stream or table; leave out @%s", Excerpt(s.Dataset.Branch))
	}
	return s
}

func (p *parser) showGrants(pos Pos) Statement {
	s := &ShowGrants{Pos: pos}
	if p.accept("ON") {
		s.On = new(p.scope())
	}
	if p.accept("FOR", "TO") {
		s.For = new(p.userName())
	}
	return s
}
