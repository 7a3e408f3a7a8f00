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
		return &Describe{Pos: pos, Name: p.describedName()}
	case p.accept("INSERT"):
		return p.insert(pos)
	case p.accept("UPDATE"):
		return p.update(pos)
	case p.accept("DELETE"):
		return p.delete(pos)
	case p.accept("COMPACT"):
		p.expect("TABLE")
		return &CompactTable{Pos: pos, Name: p.tableName()}
	case p.accept("ARCHIVE"):
		return &Archive{Pos: pos, Kind: p.optionalKind(), Name: p.datasetName()}
	case p.accept("RESTORE"):
		return p.restore(pos)
	case p.accept("TRUNCATE"):
		return p.truncate(pos)
	case p.accept("PAUSE"):
		return &PauseJob{Pos: pos, Name: p.namedJob()}
	case p.accept("RESUME"):
		return &ResumeJob{Pos: pos, Name: p.namedJob()}
	case p.accept("EXPLAIN"):
		return p.explain(pos)
	case p.accept("GRANT"):
		return p.grant(pos, false)
	case p.accept("REVOKE"):
		return p.grant(pos, true)
	case p.token.isAny("SELECT", "WITH"):
		return p.query()
	}
	p.tried = append(p.tried, "SELECT")
	return p.failUnsupported("", "MERGE", "USE", "SET", "BEGIN", "COMMIT", "ROLLBACK")
}

func (p *parser) create(pos Pos) Statement {
	switch {
	case p.accept("STREAM"):
		return p.createStream(pos)
	case p.accept("TABLE"):
		return p.createTable(pos)
	case p.accept("DATABASE", "SCHEMA"):
		return &CreateDatabase{Pos: pos, IfNotExists: p.ifNotExists(), Name: p.databaseName()}
	case p.accept("JOB"):
		return p.createJob(pos, false)
	case p.accept("USER"):
		return p.createUser(pos)
	case p.token.isAny("BRANCH", "TAG"):
		fail(p.token.pos, "write ALTER TABLE or ALTER STREAM, its name, and then CREATE %s", strings.ToUpper(p.token.text))
	case p.token.isAny("GROUP", "ROLE"):
		fail(p.token.pos, "a group of users is made by CREATE USER GROUP, and a consumer group by its first reader")
	case p.token.is("OR"):
		or := p.advance()
		if p.expect("REPLACE"); !p.accept("JOB") {
			fail(or.pos, "only a job has CREATE OR REPLACE; use DROP, then CREATE")
		}
		return p.createJob(pos, true)
	}
	return p.failUnsupported("CREATE ", "VIEW", "INDEX")
}

func (p *parser) drop(pos Pos) Statement {
	switch {
	case p.accept("STREAM"):
		return &DropStream{Pos: pos, IfExists: p.ifExists(), Name: p.streamName()}
	case p.accept("TABLE"):
		return &DropTable{Pos: pos, IfExists: p.ifExists(), Name: p.tableName()}
	case p.accept("DATABASE", "SCHEMA"):
		s := &DropDatabase{Pos: pos, IfExists: p.ifExists(), Name: p.databaseName()}
		if s.Cascade = p.accept("CASCADE"); !s.Cascade {
			p.accept("RESTRICT")
		}
		return s
	case p.accept("GROUP"):
		s := &DropGroup{Pos: pos, IfExists: p.ifExists(), Group: p.label("a group name")}
		p.expect("ON")
		s.Stream = p.datasetName()
		return s
	case p.accept("JOB"):
		return &DropJob{Pos: pos, IfExists: p.ifExists(), Name: p.jobName()}
	case p.accept("USER"):
		return &DropUser{Pos: pos, Group: p.acceptGroup(), IfExists: p.ifExists(), Name: p.userName()}
	}
	return p.failUnsupported("DROP ", "VIEW", "INDEX")
}

func (p *parser) show(pos Pos) Statement {
	switch {
	case p.accept("STREAMS"):
		return &ShowStreams{Pos: pos, Database: p.shownDatabase()}
	case p.accept("TABLES"):
		return &ShowTables{Pos: pos, Database: p.shownDatabase()}
	case p.accept("DATABASES", "SCHEMAS"):
		return &ShowDatabases{Pos: pos}
	case p.token.is("COLUMNS"): // a synonym of DESCRIBE, so errors do not offer it
		p.advance()
		if !p.accept("FROM", "IN") {
			p.failUntried()
		}
		return &Describe{Pos: pos, Name: p.datasetName()}
	case p.accept("CLUSTER"):
		return &ShowCluster{Pos: pos}
	case p.accept("NODES"):
		return &ShowNodes{Pos: pos}
	case p.accept("PARTITIONS"):
		return &ShowPartitions{Pos: pos, Name: p.shownDataset()}
	case p.accept("BUCKETS"):
		p.optionalFrom()
		return &ShowBuckets{Pos: pos, Name: p.tableName()}
	case p.accept("VERSIONS"):
		return &ShowVersions{Pos: pos, Name: p.shownDataset()}
	case p.accept("TAGS"):
		return &ShowTags{Pos: pos, Name: p.shownDataset()}
	case p.accept("BRANCHES"):
		return &ShowBranches{Pos: pos, Name: p.shownDataset()}
	case p.accept("GROUPS"):
		s := &ShowGroups{Pos: pos}
		if p.accept("FROM", "IN") {
			s.Stream = new(p.datasetName())
		}
		return s
	case p.accept("JOBS"):
		return &ShowJobs{Pos: pos}
	case p.accept("CHECKPOINTS"):
		return &ShowCheckpoints{Pos: pos, Name: p.shownJob()}
	case p.accept("REJECTS"):
		return p.showRejects(pos)
	case p.accept("USERS"):
		return &ShowUsers{Pos: pos}
	case p.accept("USER"):
		p.expect("GROUPS")
		return &ShowUsers{Pos: pos, Groups: true}
	case p.accept("CURRENT"):
		p.expect("USER")
		return &ShowUsers{Pos: pos, Current: true}
	case p.accept("GRANTS"):
		return p.showGrants(pos)
	case p.accept("CREATE"):
		if p.acceptBeforeName("JOB") {
			return &ShowCreateJob{Pos: pos, Name: p.jobName()}
		}
		return &ShowCreate{Pos: pos, Name: p.describedName()}
	}
	return p.failUnsupported("SHOW ", "FUNCTIONS", "VIEWS", "TBLPROPERTIES")
}

func (p *parser) shownDatabase() *Ident {
	if !p.accept("FROM", "IN") {
		return nil
	}
	return new(p.databaseName())
}

// optionalFrom consumes FROM or IN, unless it is itself the name.
func (p *parser) optionalFrom() {
	if !p.acceptBeforeName("FROM") {
		p.acceptBeforeName("IN")
	}
}

func (p *parser) shownDataset() Name {
	p.optionalFrom()
	return p.datasetName()
}

func (p *parser) describedName() Name {
	p.optionalKind()
	return p.datasetName()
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
