package query

import (
	"maps"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// A grouping turns shipped rows into one for each group: its keys, then its aggregates.
type grouping struct {
	keys       []*eval.Expr
	aggregates []*eval.Aggregate
	inputs     []*eval.Expr // of each aggregate, read from the shipped row
}

func (p *planner) groupKeys(written []syntax.Expr, aliases map[string]*eval.Expr) (keys exprSet, _ error) {
	p.compiler.SetAliases(aliases, false)
	for _, key := range written {
		e, err := p.key(key)
		switch {
		case err != nil && len(written) == 1 && isAll(key):
			return slices.DeleteFunc(slices.Clone(p.results), func(e *eval.Expr) bool { return !e.Varies() || e.FirstAggregate() != nil }), nil
		case err != nil:
			return nil, err
		case e.FirstAggregate() != nil:
			return nil, syntax.Errorf(key.Position(), "GROUP BY cannot have an aggregate function")
		}
		keys.add(e)
	}
	return keys, nil
}

// planHaving lets a name mean a result, unless it is a column that is grouped by.
func (p *planner) planHaving(having syntax.Expr, aliases map[string]*eval.Expr, keys exprSet) (err error) {
	if having == nil {
		return nil
	}
	aliases = maps.Clone(aliases)
	for _, key := range keys {
		if column, ok := key.Column(); ok {
			delete(aliases, strings.ToLower(p.columns[column].Name))
		}
	}
	p.compiler.SetAliases(aliases, true)
	p.having, err = p.compiler.Condition(having)
	return err
}

func (p *planner) hasAggregate() bool {
	has := func(e *eval.Expr) bool { return e.FirstAggregate() != nil }
	return slices.ContainsFunc(p.results, has) || slices.ContainsFunc(p.sortKeys, func(k sortKey) bool { return has(k.value) })
}

// readGroups has the results read a row of the keys and then of the aggregate calls, which it returns.
func (p *planner) readGroups(keys exprSet) (calls exprSet, _ error) {
	fromGroup := func(e *eval.Expr) (*eval.Expr, error) {
		if i := keys.index(e); i >= 0 {
			return e.StoredAt(i), nil
		} else if e.Aggregate() != nil && len(calls) <= row.ColumnsMax {
			return e.StoredAt(len(keys) + calls.add(e)), nil
		} else if e.Aggregate() != nil {
			return nil, syntax.Errorf(e.Pos, "more aggregate functions than the limit of %d", row.ColumnsMax)
		} else if column, ok := e.Column(); ok {
			return nil, syntax.Errorf(e.Pos, "column %q must be in GROUP BY, or inside an aggregate function such as max", p.columns[column].Name)
		}
		return nil, nil
	}
	err := p.eachExpr(func(e *eval.Expr) (*eval.Expr, error) { return e.Rewrite(fromGroup) })
	return calls, err
}

func (p *planner) planGrouping(keys exprSet) error {
	calls, err := p.readGroups(keys)
	if err != nil {
		return err
	}
	g := &grouping{keys: keys}
	for _, call := range calls {
		g.aggregates, g.inputs = append(g.aggregates, call.Aggregate()), append(g.inputs, call.Aggregate().Input)
	}
	p.grouping = g
	return p.planShipping(g.eachExpr)
}

func (g *grouping) eachExpr(replace func(*eval.Expr) (*eval.Expr, error)) (err error) {
	for _, exprs := range [][]*eval.Expr{g.keys, g.inputs} {
		for i, e := range exprs {
			if exprs[i], err = replace(e); err != nil {
				return err
			}
		}
	}
	return nil
}
