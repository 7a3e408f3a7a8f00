package query

import (
	"slices"
	"strings"

	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

func (p *planner) planEdit(verb string, where syntax.Expr) error {
	if p.source.Stream {
		return syntax.Errorf(p.pos, "%s is for tables; %q is a stream, whose rows never change", verb, p.source.Name)
	}
	p.Shipped = p.source.Schema
	err := p.planFilter(where)
	if verb != "UPDATE" {
		p.localStep("delete", "each row that gets here")
	}
	return err
}

func (p *planner) planAssignments(set []syntax.Assignment) error {
	p.assignments = make([]*eval.Expr, p.width)
	var details []string
	for _, a := range set {
		column, err := p.compiler.ColumnIndex(a.Column)
		if err != nil {
			return err
		}
		field := p.columns[column]
		if slices.Contains(p.source.PrimaryKey, column) {
			return syntax.Errorf(a.Column.Pos, "column %q is in the primary key, which UPDATE cannot change; INSERT the new row and DELETE the old", field.Name)
		} else if p.assignments[column] != nil {
			return syntax.Errorf(a.Column.Pos, "column %q is assigned twice", field.Name)
		}
		if p.assignments[column], err = p.compiler.CompileFor(a.Value, field.Type); err != nil {
			return inColumn(field.Name, err)
		} else if call := p.assignments[column].FirstAggregate(); call != nil {
			return syntax.Errorf(call.Pos, "UPDATE cannot have an aggregate function")
		}
		details = append(details, field.Name+" = "+format(a.Value))
	}
	p.localStep("update", details...)
	return nil
}

// planDropPartition plans a DELETE of the rows that are in any of the partitions.
func (p *planner) planDropPartition(s *syntax.DropPartition) error {
	if len(p.source.Partition) == 0 {
		return syntax.Errorf(s.Name.Pos, "%q is not a table with PARTITIONED BY", p.source.Name)
	}
	where, constants := &syntax.Logical{Pos: s.Pos, Op: syntax.OpOr}, eval.NewCompiler(nil, nil, p.now)
	for _, values := range s.Partitions {
		partition, err := p.partitionCondition(values, constants)
		if err != nil {
			return err
		}
		where.Operands = append(where.Operands, partition)
	}
	return p.planEdit("DROP PARTITION", unwrapped(where))
}

func (p *planner) partitionCondition(values []syntax.Assignment, constants *eval.Compiler) (syntax.Expr, error) {
	all := &syntax.Logical{Pos: values[0].Column.Pos, Op: syntax.OpAnd}
	var given []int
	for _, a := range values {
		column, err := p.compiler.ColumnIndex(a.Column)
		if err != nil {
			return nil, err
		}
		field := p.columns[column]
		if !slices.Contains(p.source.Partition, column) {
			return nil, syntax.Errorf(a.Column.Pos, "%q is not a partition column; the table is partitioned by %s", field.Name, p.partitionNames())
		} else if slices.Contains(given, column) {
			return nil, syntax.Errorf(a.Column.Pos, "column %q is given twice", field.Name)
		}
		given = append(given, column)

		// The value must fit as it is, so that the CAST below cannot round it to another partition's.
		field.Type.NotNull = false
		if value, err := constants.CompileFor(a.Value, field.Type); err != nil {
			return nil, inColumn(field.Name, err)
		} else if value.Varies() {
			return nil, syntax.Errorf(value.Pos, "a partition's value must be a constant")
		}
		all.Operands = append(all.Operands, &syntax.Binary{
			Pos: a.Column.Pos, Op: syntax.OpSame,
			Left:  &syntax.ColumnRef{Pos: a.Column.Pos, Name: field.Name},
			Right: &syntax.Cast{Pos: a.Value.Position(), Value: a.Value, Type: field.Type},
		})
	}
	return unwrapped(all), nil
}

func unwrapped(e *syntax.Logical) syntax.Expr {
	if len(e.Operands) == 1 {
		return e.Operands[0]
	}
	return e
}

func (p *planner) partitionNames() string {
	var names []string
	for _, column := range p.source.Partition {
		names = append(names, p.columns[column].Name)
	}
	return strings.Join(names, ", ")
}
