package syntax

import "strings"

// altered is the start of an ALTER of a stream or table.
type altered struct {
	pos      Pos
	kind     string
	ifExists bool
	name     Name
}

func (p *parser) alter(pos Pos) Statement {
	switch {
	case p.accept("STREAM"):
		return p.alterDataset(altered{pos: pos, kind: "stream", ifExists: p.ifExists(), name: p.streamName()})
	case p.accept("TABLE"):
		return p.alterDataset(altered{pos: pos, kind: "table", ifExists: p.ifExists(), name: p.tableName()})
	case p.accept("CLUSTER"):
		p.expect("SET")
		return &AlterCluster{Pos: pos, Options: p.options()}
	case p.accept("USER"):
		return p.alterUser(pos)
	}
	return p.failUnsupported("ALTER ", "JOB", "DATABASE")
}

func (p *parser) alterDataset(a altered) Statement {
	set, reset := p.optionChanges()
	switch changesOptions := set != nil || reset != nil; {
	case changesOptions && a.kind == "stream":
		return &AlterStream{Pos: a.pos, Name: a.name, IfExists: a.ifExists, Set: set, Reset: reset}
	case changesOptions:
		return &AlterTable{Pos: a.pos, Name: a.name, IfExists: a.ifExists, Set: set, Reset: reset}
	case p.accept("CREATE"):
		return p.createLabel(a)
	case p.atDropPartition():
		if p.advance(); a.kind == "stream" {
			fail(p.token.pos, "a stream's partitions cannot be dropped; to remove its rows, use TRUNCATE STREAM or set 'retention'")
		}
		return p.dropPartition(a)
	case p.token.is("DELETE"), p.token.is("DROP") && p.peek().isAny("TAG", "BRANCH"):
		p.advance()
		return p.dropLabel(a)
	case p.token.isAny("PROMOTE", "MERGE", "FAST_FORWARD"):
		fail(p.token.pos, "a branch is promoted by RESTORE TABLE name TO BRANCH branch")
	case p.token.is("REPLACE"):
		fail(p.token.pos, "this version of Tarn has no ALTER %s ... REPLACE; use DROP, then CREATE or ADD", strings.ToUpper(a.kind))
	}
	return &AlterColumns{Pos: a.pos, Name: a.name, Kind: a.kind, IfExists: a.ifExists, Changes: p.columnChanges()}
}

func (p *parser) atDropPartition() bool {
	t := p.peek()
	if exists := scan(p.text, t.end()); t.is("IF") && exists.is("EXISTS") {
		t = scan(p.text, exists.end())
	}
	return p.token.is("DROP") && t.is("PARTITION")
}
