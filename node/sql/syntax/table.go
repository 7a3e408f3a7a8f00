package syntax

import "strings"

func (p *parser) createTable(pos Pos) Statement {
	s := &CreateTable{Pos: pos, IfNotExists: p.ifNotExists(), Name: p.tableName()}
	p.refuseTableCopy()
	if p.token.isAny("USING", "TBLPROPERTIES", "WITH", "PARTITIONED") {
		p.tableClauses(s, newNameSet("column")) // only to find an AS after them
		fail(s.Name.Pos, "a table needs a list of columns after its name")
	}
	opening, names := p.token.pos, newNameSet("column")
	p.list("(", ")", func() { p.tableItem(s, names) })
	if len(s.Columns) == 0 {
		fail(opening, "a table needs at least one column")
	}
	p.tableClauses(s, names)
	return s
}

func (p *parser) refuseTableCopy() {
	if p.token.is("AS") || p.token.is("LIKE") {
		fail(p.token.pos, "this version of Tarn has no CREATE TABLE ... %s; list the columns, then use INSERT ... SELECT",
			strings.ToUpper(p.token.text))
	}
}

func (p *parser) tableItem(s *CreateTable, names nameSet) {
	pos := p.token.pos
	if p.acceptPair("WATERMARK", "FOR") {
		fail(pos, "this version of Tarn has no WATERMARK in a table; only a stream can have one")
	}
	if p.acceptPrimaryKey(s) {
		keys := newNameSet("key column")
		p.list("(", ")", func() { s.PrimaryKey = append(s.PrimaryKey, keys.add(p.declaredIdent("a column name"))) })
		p.notEnforced()
		return
	}
	column := p.typedColumn(names.add(p.declaredIdent("a column name")))
	if p.acceptPrimaryKey(s) {
		s.PrimaryKey = []Ident{{Pos: column.Pos, Name: column.Name}}
		p.notEnforced()
		column.Type.NotNull = column.Type.NotNull || p.notNull()
		p.columnComment(&column)
	}
	s.Columns = append(s.Columns, column)
}

// acceptPrimaryKey consumes [CONSTRAINT name] PRIMARY KEY. Nothing uses the name.
func (p *parser) acceptPrimaryKey(s *CreateTable) bool {
	pos := p.token.pos
	if p.token.is("CONSTRAINT") && p.peek().isName() && scan(p.text, p.peek().end()).is("PRIMARY") && !p.peek().namesType() {
		p.advance()
		p.advance()
	}
	if !p.acceptPair("PRIMARY", "KEY") {
		p.tried = append(p.tried, "PRIMARY KEY")
		return false
	}
	if s.PrimaryKey != nil {
		fail(pos, "a table has only one PRIMARY KEY; for a key of several columns, write PRIMARY KEY (a, b)")
	}
	return true
}

// notEnforced skips words that Flink demands. Tarn enforces the key regardless.
func (p *parser) notEnforced() { p.acceptPair("NOT", "ENFORCED") }

func (p *parser) tableClauses(s *CreateTable, columns nameSet) {
	clauses, keys := newNameSet("clause"), newNameSet("option")
	for {
		p.refuseTableCopy()
		clause := Ident{Pos: p.token.pos, Name: p.token.text}
		switch {
		case p.accept("PARTITIONED"):
			p.expect("BY")
			p.partitionColumns(s, columns)
		case p.accept("WITH") || p.accept("TBLPROPERTIES", "OPTIONS"):
			s.Options = append(s.Options, p.optionsBeside(keys)...)
		case p.accept("COMMENT"):
			s.Comment = p.stringLiteral("a comment")
		case p.accept("USING"):
			if format := p.ident("paimon"); !strings.EqualFold(format.Name, "paimon") {
				fail(format.Pos, "a table cannot use %q; write USING paimon, or leave it out", Excerpt(format.Name))
			}
		default:
			return
		}
		clauses.add(clause)
	}
}

// partitionColumns parses names of columns or, as in Hive, declares new ones.
func (p *parser) partitionColumns(s *CreateTable, columns nameSet) {
	names := newNameSet("partition column")
	p.list("(", ")", func() {
		name := names.add(p.declaredIdent("a column name"))
		if p.token.is("(") {
			fail(name.Pos, "a table is partitioned by columns, not by functions of them; add a column for the value")
		}
		if p.token.kind == tokenWord {
			s.Columns = append(s.Columns, p.typedColumn(columns.add(name)))
		}
		s.PartitionBy = append(s.PartitionBy, name)
	})
}

func (p *parser) dropPartition(table altered) Statement {
	s := &DropPartition{Pos: table.pos, Name: table.name, IfTableExists: table.ifExists, IfExists: p.ifExists()}
	p.separated(func() {
		p.expect("PARTITION")
		var values []Assignment
		p.list("(", ")", func() { values = append(values, p.assignment(p.declaredIdent("a partition column"))) })
		s.Partitions = append(s.Partitions, values)
	})
	s.Text = p.textFrom(s.Pos)
	return s
}
