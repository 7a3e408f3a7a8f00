package syntax

import (
	"slices"
	"strings"
)

const metadataBytesMax = 256

func (p *parser) createStream(pos Pos) Statement {
	s := &CreateStream{Pos: pos, IfNotExists: p.ifNotExists(), Name: p.streamName()}
	if p.token.isAny("WITH", "TBLPROPERTIES") {
		opening := p.advance().pos
		if s.Options = p.options(); !slices.ContainsFunc(s.Options, isRaw) {
			fail(opening, "a stream needs its columns before its options, unless it has 'kafka.format' = 'raw'")
		}
		return s
	}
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

func isRaw(o Option) bool {
	return strings.EqualFold(o.Key, "kafka.format") && strings.EqualFold(strings.TrimSpace(o.Value), "raw")
}

func (p *parser) column(names nameSet) Column {
	p.refusePrimaryKey()
	column := p.typedColumn(names.add(p.declaredIdent("a column name")))
	p.refusePrimaryKey()
	return column
}

// typedColumn parses what follows a column's name, in a stream or a table.
func (p *parser) typedColumn(name Ident) Column {
	if p.token.is("AS") {
		fail(p.token.pos, "this version of Tarn has no computed columns; give the column a type")
	}
	column := Column{Pos: name.Pos, Name: name.Name, Type: p.dataType()}
	if p.accept("METADATA") {
		p.metadata(&column)
	}
	if p.token.is("DEFAULT") {
		fail(p.token.pos, "this version of Tarn has no DEFAULT; a column that a write leaves out is null")
	}
	p.columnComment(&column)
	return column
}

// metadataRoots are the members of a Debezium envelope, besides the row.
var metadataRoots = []string{"op", "source", "transaction", "ts_ms", "ts_us", "ts_ns"}

func (p *parser) metadata(column *Column) {
	p.expect("FROM")
	pos := p.token.pos
	column.Metadata = p.stringLiteral("a path such as 'source.lsn'")
	steps := strings.Split(column.Metadata, ".")
	if !slices.Contains(metadataRoots, steps[0]) || slices.Contains(steps, "") || len(column.Metadata) > metadataBytesMax {
		fail(pos, "METADATA FROM takes a path in a Debezium event, such as 'source.lsn'; it starts with one of %s", strings.Join(metadataRoots, ", "))
	}
	column.Type.NotNull = column.Type.NotNull || p.notNull()
}

func (p *parser) columnComment(column *Column) {
	if p.accept("COMMENT") {
		column.Comment = p.stringLiteral("a comment")
		column.Type.NotNull = column.Type.NotNull || p.notNull()
	}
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
		delay := p.interval(pos)
		if delay.Months != 0 {
			fail(pos, "months and years vary in length; give the INTERVAL in days")
		}
		if w.Delay = delay.Value; w.Delay < 0 {
			fail(pos, "a watermark's delay cannot be negative")
		}
	}
	return w
}
