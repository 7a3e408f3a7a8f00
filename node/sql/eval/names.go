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
	columns    []*Expr
	positions  map[string]int
	qualifiers []string

	aliases      map[string]*Expr
	aliasesFirst bool
}

func newNames(columns []row.Field, qualifiers []string) names {
	n := names{positions: make(map[string]int, len(columns)), qualifiers: qualifiers}
	for i, f := range columns {
		n.positions[strings.ToLower(f.Name)] = i
		n.columns = append(n.columns, &Expr{Type: f.Type, column: i, name: f.Name, size: typeSize(&f.Type), varies: true})
	}
	return n
}

// SetAliases gives later expressions more names, in lower case; nil marks one as ambiguous.
// With first they hide columns, except in the argument of an aggregate function.
func (n *names) SetAliases(aliases map[string]*Expr, first bool) {
	n.aliases, n.aliasesFirst = aliases, first
}

// ColumnIndex returns the position of the named column.
func (n *names) ColumnIndex(name syntax.Ident) (int, error) {
	if i, ok := n.positions[strings.ToLower(name.Name)]; ok {
		return i, nil
	}
	shown := syntax.Excerpt(name.Name)
	if len(n.columns) == 0 && len(n.aliases) == 0 {
		return 0, syntax.Errorf(name.Pos, "%q is a name, not a value; if it is text, put it in quotes: %s",
			shown, syntax.QuoteString(shown))
	}
	var known []string
	for _, column := range n.columns {
		known = append(known, column.name)
	}
	known = append(known, slices.Sorted(maps.Keys(n.aliases))...)
	return 0, syntax.Errorf(name.Pos, "there is no column %q%s", shown, suggest.Hint(name.Name, known))
}

// Qualifies reports whether name may come before a column's name.
func (n *names) Qualifies(name string) bool {
	return slices.ContainsFunc(n.qualifiers, func(q string) bool { return strings.EqualFold(q, name) })
}

func (n *names) resolve(e *syntax.ColumnRef) *Expr {
	folded := strings.ToLower(e.Name)
	_, isColumn := n.positions[folded]
	aliased, isAlias := n.aliases[folded]
	if !isAlias || isColumn && !n.aliasesFirst {
		return n.column(e.Pos, e.Name)
	} else if aliased == nil {
		fail(e.Pos, "%q is the name of several results; give them different names", syntax.Excerpt(e.Name))
	}
	return aliased.placed(e.Pos)
}

func (n *names) column(pos syntax.Pos, name string) *Expr {
	i, err := n.ColumnIndex(syntax.Ident{Pos: pos, Name: name})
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
	_, isColumn := n.positions[strings.ToLower(e.Name)]
	_, startsWithColumn := n.positions[strings.ToLower(first)]
	if !n.Qualifies(qualifier) || startsWithColumn && !isColumn {
		return nil
	}
	return n.column(e.Pos, e.Name)
}

func (e *Expr) placed(pos syntax.Pos) *Expr {
	moved := *e
	moved.Pos = pos
	return &moved
}
