package eval

import (
	"maps"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// names is what the names in an expression can mean. Its maps are keyed in lower case.
type names struct {
	columns   []*Expr
	positions map[string]int // ambiguous if several relations have the name
	relations []relation

	aliases      map[string]*Expr
	aliasesFirst bool
}

const ambiguous = -1

// relation is the columns of one stream, table or subquery.
type relation struct {
	qualifiers []string
	positions  map[string]int
}

func newNames(columns []row.Field, qualifiers []string) names {
	n := names{positions: make(map[string]int, len(columns))}
	n.AddColumns(columns, qualifiers)
	return n
}

// AddColumns puts those of a joined table after the others.
func (n *names) AddColumns(columns []row.Field, qualifiers []string) {
	r := relation{qualifiers, make(map[string]int, len(columns))}
	for _, f := range columns {
		folded, i := strings.ToLower(f.Name), len(n.columns)
		for _, positions := range []map[string]int{n.positions, r.positions} {
			if _, taken := positions[folded]; taken {
				positions[folded] = ambiguous
			} else {
				positions[folded] = i
			}
		}
		n.columns = append(n.columns, &Expr{Type: f.Type, column: i, name: f.Name, size: typeSize(&f.Type), varies: true})
	}
	n.relations = append(n.relations, r)
}

// SetAliases gives later expressions more names, in lower case; nil marks one as ambiguous.
// With first they hide columns, except in the argument of an aggregate function.
func (n *names) SetAliases(aliases map[string]*Expr, first bool) {
	n.aliases, n.aliasesFirst = aliases, first
}

// ColumnIndex returns the position of the named column.
func (n *names) ColumnIndex(name syntax.Ident) (int, error) {
	return n.indexIn(n.positions, name)
}

func (n *names) indexIn(positions map[string]int, name syntax.Ident) (int, error) {
	shown := syntax.Excerpt(name.Name)
	if i, ok := positions[strings.ToLower(name.Name)]; i == ambiguous {
		return 0, syntax.Errorf(name.Pos, "several columns are named %q; put its table's name or alias before it", shown)
	} else if ok {
		return i, nil
	}
	if len(n.columns) == 0 && len(n.aliases) == 0 {
		return 0, syntax.Errorf(name.Pos, "%q is a name, not a value; if it is text, put it in quotes: %s",
			shown, syntax.QuoteString(shown))
	}
	var known []string
	for _, column := range n.columns {
		if _, ok := positions[strings.ToLower(column.name)]; ok {
			known = append(known, column.name)
		}
	}
	known = append(known, slices.Sorted(maps.Keys(n.aliases))...)
	return 0, syntax.Errorf(name.Pos, "there is no column %q%s", shown, suggest.Hint(name.Name, known))
}

// Relation counts the calls of AddColumns before the one that gave a qualifier, or is -1.
func (n *names) Relation(qualifier string) int {
	return slices.IndexFunc(n.relations, func(r relation) bool {
		return slices.ContainsFunc(r.qualifiers, func(q string) bool { return strings.EqualFold(q, qualifier) })
	})
}

func (n *names) resolve(e *syntax.ColumnRef) *Expr {
	folded := strings.ToLower(e.Name)
	_, isColumn := n.positions[folded]
	aliased, isAlias := n.aliases[folded]
	if !isAlias || isColumn && !n.aliasesFirst {
		return n.column(n.positions, e.Pos, e.Name)
	} else if aliased == nil {
		fail(e.Pos, "%q is the name of several results; give them different names", syntax.Excerpt(e.Name))
	}
	return aliased.placed(e.Pos)
}

func (n *names) column(positions map[string]int, pos syntax.Pos, name string) *Expr {
	i, err := n.indexIn(positions, syntax.Ident{Pos: pos, Name: name})
	if err != nil {
		panic(failure{err})
	}
	return n.columns[i].placed(pos)
}

// qualified returns the column that e names after its table, or nil if e is a STRUCT's field.
func (n *names) qualified(e *syntax.Field) *Expr {
	var first, qualifier string
	switch table := e.Value.(type) {
	case *syntax.ColumnRef:
		first, qualifier = table.Name, table.Name
	case *syntax.Field:
		if database, ok := table.Value.(*syntax.ColumnRef); ok {
			first, qualifier = database.Name, database.Name+"."+table.Name
		}
	}
	r := n.Relation(qualifier)
	if r < 0 {
		return nil
	}
	_, isColumn := n.relations[r].positions[strings.ToLower(e.Name)]
	if _, startsWithColumn := n.positions[strings.ToLower(first)]; startsWithColumn && !isColumn {
		return nil
	}
	return n.column(n.relations[r].positions, e.Pos, e.Name)
}

func (e *Expr) placed(pos syntax.Pos) *Expr {
	moved := *e
	moved.Pos = pos
	return &moved
}
