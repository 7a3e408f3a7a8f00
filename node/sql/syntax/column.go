package syntax

import (
	"strings"

	"github.com/tarnstore/tarn/log/row"
)

// changeList parses the column changes of one ALTER.
type changeList struct {
	*parser
	changes []ColumnChange
}

// columnChanges parses actions between commas, as in ADD a INT, b INT, DROP COLUMN c.
func (p *parser) columnChanges() []ColumnChange {
	l := changeList{parser: p}
	p.separated(l.action)
	return l.changes
}

func (l *changeList) action() {
	switch verb := l.token; {
	case l.accept("ADD"):
		l.columnWord(verb)
		ifNotExists := l.ifNotExists()
		l.items(func() { l.added(ifNotExists) }, l.atAddedColumn)
	case l.accept("DROP"):
		l.columnWord(verb)
		ifExists := l.ifExists()
		l.items(func() { l.begin(DropColumn).IfExists = ifExists }, func(t token) bool { return !l.startsAction(t) })
	case l.accept("RENAME"):
		l.columnWord(verb)
		change := l.begin(RenameColumn)
		l.expect("TO")
		change.NewName = l.declaredIdent("the new name")
	case l.accept("ALTER", "CHANGE", "MODIFY"):
		l.columnWord(verb)
		l.modified()
	default:
		l.failUntried()
	}
}

// columnWord consumes the optional COLUMN. Without it, words that mean something else here
// or in other dialects are not taken for columns, least of all for ones to drop.
func (l *changeList) columnWord(verb token) {
	if l.accept("COLUMN", "COLUMNS") {
		return
	}
	t, next := l.token, l.peek()
	if verb.is("ADD") && next.namesType() {
		return
	}
	switch words := strings.ToUpper(verb.text + " " + Excerpt(t.text)); {
	case t.is("PRIMARY") && next.is("KEY"):
		fail(t.pos, "a primary key is given by CREATE TABLE, and cannot change, since the rows are placed by it")
	case verb.is("RENAME") && t.is("TO") && !next.is("TO"):
		fail(verb.pos, "this version of Tarn cannot rename a stream or table; to rename a column, write RENAME COLUMN a TO b")
	case verb.is("DROP") && t.isAny("TAG", "BRANCH", "PARTITION"):
		fail(verb.pos, "%s needs a statement of its own; for a column of that name, write DROP COLUMN", words)
	case t.isAny("TAG", "BRANCH", "PARTITION", "WATERMARK", "CONSTRAINT"):
		fail(verb.pos, "this version of Tarn has no %s; for a column of that name, write %s COLUMN", words, strings.ToUpper(verb.text))
	}
}

// items parses a list in parentheses, or else for as long as an item follows the comma.
func (l *changeList) items(item func(), startsItem func(token) bool) {
	if l.token.is("(") {
		l.list("(", ")", item)
		return
	}
	for item(); l.token.is(",") && startsItem(l.peek()); item() {
		l.advance()
	}
}

func (l *changeList) startsAction(t token) bool {
	next := scan(l.text, t.end())
	return t.isAny("ADD", "DROP", "RENAME", "ALTER", "CHANGE", "MODIFY") && (next.isName() || next.is("("))
}

// atAddedColumn tells the column in "change DOUBLE" from the action in "CHANGE a TYPE DOUBLE".
func (l *changeList) atAddedColumn(t token) bool {
	next := scan(l.text, t.end())
	if t.is("DROP") && next.namesType() {
		fail(t.pos, "this could add a column or drop one; write DROP COLUMN %s, or put the new column's name in `backticks`", next.text)
	}
	return next.namesType() || !l.startsAction(t)
}

// begin parses a path, and returns its change for the caller to finish before the next begins.
func (l *changeList) begin(action ColumnAction) *ColumnChange {
	column := l.declaredIdent("a column name")
	change := ColumnChange{Pos: column.Pos, Action: action, Path: []Ident{column}}
	if len(l.changes) >= row.ColumnsMax {
		fail(change.Pos, "more changes than the limit of %d", row.ColumnsMax)
	}
	for l.token.is(".") {
		if l.advance(); len(change.Path) > row.DepthMax {
			fail(l.token.pos, "fields are nested deeper than the limit of %d", row.DepthMax)
		}
		change.Path = append(change.Path, l.declaredIdent("a field name"))
	}
	l.changes = append(l.changes, change)
	return &l.changes[len(l.changes)-1]
}

func (l *changeList) added(ifNotExists bool) {
	change := l.begin(AddColumn)
	column := l.typedColumn(change.Path[0])
	change.Type, change.Comment, change.Metadata, change.IfNotExists = column.Type, column.Comment, column.Metadata, ifNotExists
	if change.First = l.accept("FIRST"); !change.First && l.accept("AFTER") {
		change.After = new(l.declaredIdent("a column name"))
	}
}

func (l *changeList) modified() {
	change := l.begin(RetypeColumn)
	switch {
	case l.accept("TYPE"):
		l.retyped(change)
	case l.accept("COMMENT"):
		change.Action, change.Comment = CommentColumn, l.stringLiteral("a comment")
	case l.accept("DROP"):
		l.expect("NOT", "NULL")
		change.Action = AllowNull
	case l.accept("SET"):
		if l.accept("DATA") {
			l.expect("TYPE")
			l.retyped(change)
			return
		}
		l.expect("NOT", "NULL")
		change.Action = ForbidNull
	case l.token.isAny("FIRST", "AFTER"):
		fail(l.token.pos, "this version of Tarn cannot move a column; FIRST and AFTER go with ADD COLUMN")
	case l.token.namesType():
		fail(l.token.pos, "to change a column's type, write TYPE before the new one")
	default:
		l.failUntried()
	}
}

func (l *changeList) retyped(change *ColumnChange) {
	start := l.token.pos
	change.Type = l.dataType()
	// No type ends in these letters but by the word NULL.
	if !change.Type.NotNull && strings.HasSuffix(strings.ToUpper(l.textFrom(start)), "NULL") {
		l.changes = append(l.changes, ColumnChange{Pos: change.Pos, Action: AllowNull, Path: change.Path})
	}
}
