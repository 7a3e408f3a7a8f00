package query

import (
	"slices"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// join adds the columns of a table's row, which it finds by the whole key.
type join struct {
	table  *Dataset
	outer  bool
	first  int // the position of its first column
	fields []row.Field
	// By key column: a value, and the same in the column's type. A value that does not fit finds no row.
	probes, keys []*eval.Expr
	on           *eval.Expr
}

func (g *graphing) join(part *selection, s *syntax.Join) error {
	table, err := g.Find(s.Table)
	if err != nil {
		return err
	} else if table.Stream {
		return syntax.Errorf(s.Table.Pos, "%s is a stream, and a join looks up a table by its key; to join two streams, have each write its columns of one partial-update table", table.FullName)
	}
	j := &join{table: table, outer: s.Outer, first: len(part.columns), fields: table.Schema.Fields()}
	qualifiers := qualifiersOf(&s.Table, s.Alias)
	if part.compiler.Relation(qualifiers[0]) >= 0 {
		return syntax.Errorf(s.Table.Pos, "%q names two things in FROM; give one another alias", syntax.Excerpt(qualifiers[0]))
	}
	columns, r := table.Schema.Fields(), relation{qualifier: qualifiers[0]}
	for i := range columns {
		columns[i].Type.NotNull, r.starred = false, append(r.starred, columns[i].Name)
	}
	part.compiler.AddColumns(columns, qualifiers)
	part.columns = append(part.columns, columns...)
	part.relations = append(part.relations, r)
	part.labels = append(part.labels, labelsOf(table.ID, columns)...)
	if j.on, err = part.compiler.Condition(s.On); err != nil {
		return err
	} else if call := j.on.FirstAggregate(); call != nil {
		return syntax.Errorf(call.Pos, "ON cannot have an aggregate function")
	}
	for _, column := range table.PrimaryKey {
		if err := part.planProbe(j, s.On, column); err != nil {
			return err
		}
	}
	name := "join"
	if s.Outer {
		name = "left join"
	}
	part.stage.joins = append(part.stage.joins, j)
	part.step(name, "table "+table.FullName+" on "+format(s.On))
	return nil
}

func (part *selection) planProbe(j *join, on syntax.Expr, column int) error {
	f := j.fields[column]
	probe := part.equated(on, j.first+column, j.first)
	switch {
	case probe == nil:
		return syntax.Errorf(on.Position(), "a join looks table %s up by its whole key, so ON must say what %s equals", j.table.FullName, row.QuoteName(f.Name))
	case f.Type.Kind == row.KindString && eval.Storable(probe.Type).Kind != row.KindString:
		return syntax.Errorf(probe.Pos, "key %s is a STRING, and many strings can equal this value; CAST it to STRING", row.QuoteName(f.Name))
	}
	key, err := part.compiler.Assign(probe, f.Type)
	j.probes, j.keys = append(j.probes, probe), append(j.keys, key)
	return inColumn(f.Name, err)
}

// equated finds what a condition, which has been compiled, says that a column equals, among
// the expressions of the columns before first.
func (part *selection) equated(condition syntax.Expr, column, first int) *eval.Expr {
	if all, ok := condition.(*syntax.Logical); ok && all.Op == syntax.OpAnd {
		for _, operand := range all.Operands {
			if e := part.equated(operand, column, first); e != nil {
				return e
			}
		}
	}
	equality, ok := condition.(*syntax.Binary)
	if !ok || equality.Op != syntax.OpEqual {
		return nil
	}
	for _, sides := range [][2]syntax.Expr{{equality.Left, equality.Right}, {equality.Right, equality.Left}} {
		key, keyErr := part.compiler.Compile(sides[0])
		value, valueErr := part.compiler.Compile(sides[1])
		if keyErr != nil || valueErr != nil {
			continue
		}
		if at, ok := key.Column(); ok && at == column && !slices.ContainsFunc(columnsOf(value), func(used int) bool { return used >= first }) {
			return value
		}
	}
	return nil
}

func columnsOf(e *eval.Expr) (columns []int) {
	for part := range e.Parts() {
		if column, ok := part.Column(); ok {
			columns = append(columns, column)
		}
	}
	return columns
}
