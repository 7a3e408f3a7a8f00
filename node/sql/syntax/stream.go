package syntax

import "strings"

func (p *parser) createStream(pos Pos) Statement {
	s := &CreateStream{Pos: pos, IfNotExists: p.ifNotExists(), Name: p.streamName()}
	opening, names := p.token.pos, newNameSet("column")
	p.list("(", ")", func() {
		switch at := p.token.pos; {
		case !p.acceptPair("WATERMARK", "FOR"):
			s.Columns = append(s.Columns, p.column(names))
		case s.Watermark != nil:
			fail(at, "a stream has only one WATERMARK")
		default:
			s.Watermark = p.watermark()
		}
	})
	if len(s.Columns) == 0 {
		fail(opening, "a stream needs at least one column")
	}
	if p.token.is("PARTITIONED") {
		fail(p.token.pos, "a stream has no PARTITIONED BY; use WITH ('partitions' = '4', 'key' = 'column')")
	}
	if p.accept("WITH") || p.accept("TBLPROPERTIES") {
		s.Options = p.options()
	}
	return s
}

func (p *parser) column(names nameSet) Column {
	p.refusePrimaryKey()
	name := names.add(p.declaredIdent("a column name"))
	column := Column{Pos: name.Pos, Name: name.Name, Type: p.dataType()}
	if p.accept("COMMENT") {
		column.Comment = p.stringLiteral("a comment")
		column.Type.NotNull = column.Type.NotNull || p.notNull()
	}
	p.refusePrimaryKey()
	return column
}

func (p *parser) refusePrimaryKey() {
	if pos := p.token.pos; p.acceptPair("PRIMARY", "KEY") {
		fail(pos, "a stream has no PRIMARY KEY; to keep rows with equal values in order, use WITH ('key' = 'column')")
	}
}

// watermark parses what follows WATERMARK FOR.
func (p *parser) watermark() *Watermark {
	w := &Watermark{Column: p.ident("a column name")}
	p.expect("AS")
	if source := p.ident("the same column"); !strings.EqualFold(source.Name, w.Column.Name) {
		fail(source.Pos, "the watermark must be %q itself, or that minus an INTERVAL", Excerpt(w.Column.Name))
	}
	if p.accept("-") {
		pos := p.token.pos
		p.expect("INTERVAL")
		if w.Delay = p.interval(); w.Delay < 0 {
			fail(pos, "a watermark's delay cannot be negative")
		}
	}
	return w
}

func (p *parser) alterStream(pos Pos) Statement {
	s := &AlterStream{Pos: pos, IfExists: p.ifExists(), Name: p.streamName()}
	switch {
	case p.accept("SET"):
		p.accept("TBLPROPERTIES")
		s.Set = p.options()
	case p.accept("RESET", "UNSET"):
		p.accept("TBLPROPERTIES")
		keys := newNameSet("option")
		p.list("(", ")", func() { s.Reset = append(s.Reset, keys.add(p.optionKey())) })
	default:
		return p.failUnsupported("ALTER STREAM ... ", "ADD", "DROP", "RENAME", "ALTER", "CREATE")
	}
	return s
}
