package query

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// showResults gives a query its Result.
func (p *planner) showResults() (err error) {
	fields := make([]row.Field, len(p.results))
	for i, name := range distinctNames(p.resultNames) {
		if p.results[i], err = p.compiler.Shown(p.results[i]); err != nil {
			return err
		}
		fields[i] = row.Field{Name: name, Type: eval.Storable(p.results[i].Type)}
	}
	p.resultNames = nil // an error in a query is clear without one
	if p.Result, err = row.NewResultSchema(fields); err != nil {
		return syntax.Errorf(p.pos, "%v", err)
	}
	return nil
}

// distinctNames turns a, a into a, a_2.
func distinctNames(names []string) []string {
	taken, uses := map[string]bool{}, map[string]int{}
	for _, name := range names {
		taken[strings.ToLower(name)] = true
	}
	distinct := slices.Clone(names)
	for i, name := range names {
		folded := strings.ToLower(name)
		if uses[folded]++; uses[folded] == 1 {
			continue
		}
		for taken[fmt.Sprint(folded, "_", uses[folded])] {
			uses[folded]++
		}
		distinct[i] = fmt.Sprint(name, "_", uses[folded])
	}
	return distinct
}

// storeResults makes the results into rows of target.
func (p *planner) storeResults(s *syntax.Insert, target *row.Schema) error {
	fields := target.Fields()
	values, err := p.valuesByColumn(s, fields)
	if err != nil {
		return err
	}
	p.Result, p.results, p.resultNames = target, values, nil
	for i, field := range fields {
		if values[i] == nil {
			values[i], err = p.compiler.CompileFor(&syntax.Null{Pos: s.Name.Pos}, field.Type)
		} else {
			values[i], err = p.compiler.Assign(values[i], field.Type)
		}
		if err != nil {
			return inColumn(field.Name, err)
		}
		p.resultNames = append(p.resultNames, field.Name)
	}
	return nil
}

// valuesByColumn returns the result for each of fields, or nil if it is not listed.
func (p *planner) valuesByColumn(s *syntax.Insert, fields []row.Field) ([]*eval.Expr, error) {
	wanted := len(s.Columns)
	if wanted == 0 {
		wanted = len(fields)
	}
	if len(p.results) != wanted {
		return nil, syntax.Errorf(p.pos, "expected %d results, one for each column, and found %d", wanted, len(p.results))
	} else if len(s.Columns) == 0 {
		return p.results, nil
	}
	values, targets := make([]*eval.Expr, len(fields)), eval.NewCompiler(fields, nil, p.now)
	for i, name := range s.Columns {
		column, err := targets.ColumnIndex(name)
		if err != nil {
			return nil, err
		}
		values[column] = p.results[i]
	}
	return values, nil
}

// inColumn names the column that a value was meant for.
func inColumn(name string, err error) error {
	if mistake, ok := errors.AsType[*syntax.Error](err); ok {
		return syntax.Errorf(mistake.Pos, "column %q: %s", name, mistake.Message)
	}
	return err
}
