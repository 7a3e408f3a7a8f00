package query

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

func (p *planner) planSelect(s *syntax.Select) error {
	aliases, err := p.planResults(s.Items)
	if err != nil {
		return err
	}
	if err := p.planFilter(s.Where); err != nil {
		return err
	}
	keys, err := p.groupKeys(s.GroupBy, aliases)
	if err != nil {
		return err
	}
	if err := p.planHaving(s.Having, aliases, keys); err != nil {
		return err
	}
	if err := p.planOrder(s, aliases); err != nil {
		return err
	}
	if len(s.GroupBy) > 0 || s.Having != nil || p.hasAggregate() {
		err = p.planGrouping(keys)
	} else {
		err = p.planShipping(p.eachExpr)
	}
	if s.Distinct {
		p.distinct = slices.Clone(p.results)
	}
	p.planLimit(s)
	p.explainSelect(s)
	return err
}

// planResults returns the results by name, as Compiler.SetAliases takes them.
func (p *planner) planResults(items []syntax.SelectItem) (map[string]*eval.Expr, error) {
	items, err := p.expandStars(items)
	if err != nil {
		return nil, err
	}
	aliases := map[string]*eval.Expr{}
	for _, item := range items {
		e, err := p.compiler.Compile(item.Value)
		if err != nil {
			return nil, err
		}
		name := p.resultName(item, e)
		p.results, p.resultNames = append(p.results, e), append(p.resultNames, name)
		if other, taken := aliases[strings.ToLower(name)]; taken && (other == nil || !other.Same(e)) {
			e = nil
		}
		aliases[strings.ToLower(name)] = e
	}
	return aliases, nil
}

func (p *planner) resultName(item syntax.SelectItem, e *eval.Expr) string {
	if item.Alias != nil {
		return item.Alias.Name
	}
	column, isColumn := e.Column()
	switch value := item.Value.(type) {
	case *syntax.ColumnRef:
		return p.columns[column].Name
	case *syntax.Field:
		if isColumn {
			return p.columns[column].Name
		}
		return value.Name
	}
	return format(item.Value)
}

// key compiles a key of GROUP BY or ORDER BY, where a whole number is a result's position.
func (p *planner) key(e syntax.Expr) (*eval.Expr, error) {
	if number, ok := e.(*syntax.Number); ok {
		if n, err := strconv.Atoi(number.Text); err == nil && 1 <= n && n <= len(p.results) {
			return p.results[n-1], nil
		} else if err == nil {
			return nil, syntax.Errorf(number.Pos, "there is no result at position %d; they run from 1 to %d", n, len(p.results))
		}
	}
	return p.compiler.Compile(e)
}

// isAll reports whether a key is the word ALL, which means the results unless it names something.
func isAll(key syntax.Expr) bool {
	name, ok := key.(*syntax.ColumnRef)
	return ok && strings.EqualFold(name.Name, "ALL")
}

func (p *planner) planOrder(s *syntax.Select, aliases map[string]*eval.Expr) error {
	p.compiler.SetAliases(aliases, true)
	for _, ordering := range s.OrderBy {
		e, err := p.key(ordering.Value)
		if err != nil && len(s.OrderBy) == 1 && isAll(ordering.Value) {
			for _, result := range p.results {
				p.sortKeys = append(p.sortKeys, sortKey{value: result, descending: ordering.Descending, nullsLast: ordering.NullsLast})
			}
			return nil
		}
		if err == nil && s.Distinct {
			err = p.checkSelected(e)
		}
		if err != nil {
			return err
		}
		p.sortKeys = append(p.sortKeys, sortKey{value: e, descending: ordering.Descending, nullsLast: ordering.NullsLast})
	}
	return nil
}

// checkSelected refuses a sort key on which rows that DISTINCT merges could differ.
func (p *planner) checkSelected(key *eval.Expr) error {
	_, err := key.Rewrite(func(e *eval.Expr) (*eval.Expr, error) {
		if exprSet(p.results).index(e) >= 0 {
			return e, nil
		} else if _, isColumn := e.Column(); isColumn || e.Aggregate() != nil {
			return nil, syntax.Errorf(e.Pos, "with DISTINCT, ORDER BY can use only what is selected")
		}
		return nil, nil
	})
	return err
}

func (p *planner) planLimit(s *syntax.Select) {
	if p.offset = s.Offset; s.Limit != nil {
		p.limit = *s.Limit
	}
	if p.limit == 0 || p.grouping == nil && p.distinct == nil && p.sortKeys == nil {
		p.ShardLimit = p.rowsWanted()
	}
}

// rowsWanted returns how many rows OFFSET and LIMIT take together, or -1 for all.
func (p *Plan) rowsWanted() int64 {
	if p.limit <= 0 {
		return p.limit
	}
	return p.limit + min(p.offset, math.MaxInt64-p.limit)
}

// planShipping has the shards compute the expressions that each visits, and leaves in their
// place columns of the shipped row. Constants need no shipping.
func (p *planner) planShipping(each func(replace func(*eval.Expr) (*eval.Expr, error)) error) error {
	var shipped exprSet
	err := each(func(e *eval.Expr) (*eval.Expr, error) {
		if !e.Varies() {
			return e, nil
		} else if len(shipped) > row.ColumnsMax+len(placeColumns) {
			return nil, syntax.Errorf(e.Pos, "the query needs more values of each row than the limit of %d", row.ColumnsMax)
		}
		return e.StoredAt(shipped.add(e)), nil
	})
	if err == nil && len(shipped) == 0 { // a row cannot be empty
		var mark *eval.Expr
		mark, err = p.compiler.Compile(&syntax.Null{})
		shipped.add(mark)
	}
	if err != nil {
		return err
	}
	for i, e := range shipped {
		p.shippedFields = append(p.shippedFields, row.Field{Name: fmt.Sprint("value", i+1), Type: eval.Storable(e.Type)})
	}
	if p.Shipped, err = row.NewResultSchema(p.shippedFields); err != nil {
		return syntax.Errorf(p.pos, "%v", err)
	}
	if !copiesRow(shipped, p.width) {
		p.shipped = shipped
	}
	return nil
}

// copiesRow reports whether exprs are just the columns of a row this wide.
func copiesRow(exprs []*eval.Expr, width int) bool {
	for i, e := range exprs {
		if column, ok := e.Column(); !ok || column != i {
			return false
		}
	}
	return len(exprs) == width
}
