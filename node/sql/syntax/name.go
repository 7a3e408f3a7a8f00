package syntax

import (
	"strings"

	"github.com/tarnstore/tarn/log/row"
)

// ident consumes a name, which an error calls what.
func (p *parser) ident(what string) Ident {
	switch t := p.token; t.kind {
	case tokenWord:
		return Ident{Pos: t.pos, Name: p.advance().text}
	case tokenQuotedName:
		if t.text == "``" {
			fail(t.pos, "a name cannot be empty")
		}
		return Ident{Pos: t.pos, Name: unquoteName(p.advance())}
	case tokenString, tokenNumber:
		fail(t.pos, "expected %s, found %s; to use it as a name, put it in `backticks`", what, Excerpt(t.text))
	}
	p.failExpected(what)
	return Ident{}
}

// declaredIdent is ident for places where a minus sign cannot follow, and so
// shows that the name needed quoting.
func (p *parser) declaredIdent(what string) Ident {
	end := p.token.end()
	ident := p.ident(what)
	if p.token.is("-") && int(p.token.pos) == end {
		fail(p.token.pos, "a name with \"-\" in it must be put in `backticks`")
	}
	return ident
}

// label consumes the name of a group, tag or branch, which may also be a string.
func (p *parser) label(what string) Ident {
	if p.token.kind != tokenString {
		return p.declaredIdent(what)
	}
	label := Ident{Pos: p.token.pos}
	if label.Name = unquote(p.advance()); label.Name == "" {
		fail(label.Pos, "a name cannot be empty")
	}
	return label
}

func (p *parser) databaseName() Ident { return p.declaredIdent("a database name") }

func (p *parser) streamName() Name  { return p.qualifiedName("a stream name") }
func (p *parser) tableName() Name   { return p.qualifiedName("a table name") }
func (p *parser) datasetName() Name { return p.qualifiedName("a stream or table name") }

func (p *parser) qualifiedName(what string) Name {
	first := p.declaredIdent(what)
	name := Name{Pos: first.Pos, Name: first.Name}
	if p.token.is(".") {
		p.advance()
		name.Database, name.Name = first.Name, p.declaredIdent(what).Name
	}
	if p.token.is("@") {
		p.advance()
		name.Branch = p.declaredIdent("a branch name").Name
	}
	return name
}

// nameSet holds the names of one list, to refuse repeats and endless lists.
type nameSet struct {
	noun string
	seen map[string]bool
}

func newNameSet(noun string) nameSet { return nameSet{noun: noun, seen: map[string]bool{}} }

func (s nameSet) add(ident Ident) Ident {
	folded := strings.ToLower(ident.Name)
	if s.seen[folded] {
		fail(ident.Pos, "%s %q is given twice", s.noun, Excerpt(ident.Name))
	}
	if len(s.seen) == row.ColumnsMax {
		fail(ident.Pos, "more %ss than the limit of %d", s.noun, row.ColumnsMax)
	}
	s.seen[folded] = true
	return ident
}
