package query

import (
	"fmt"

	"github.com/tarnstore/tarn/node/sql/syntax"
)

// explainSelect adds the steps that follow the filter.
func (p *planner) explainSelect(s *syntax.Select) {
	if p.source.Schema != nil {
		p.localStep("project", p.shippedDetails()...)
	}
	if p.ShardLimit >= 0 && p.source.Schema != nil {
		p.localStep("limit", fmt.Sprint(p.ShardLimit, " at each shard"))
	}
	if p.grouping != nil {
		p.step("group", groupDetails(s.GroupBy)...)
	}
	if s.Having != nil {
		p.step("having", format(s.Having))
	}
	if s.Distinct {
		p.step("distinct", p.resultNames...)
	}
	if s.OrderBy != nil {
		p.step("sort", p.sortDetails(s.OrderBy)...)
	}
	switch {
	case s.Limit != nil && s.Offset == 0:
		p.step("limit", fmt.Sprint(p.limit))
	case s.Limit != nil:
		p.step("limit", fmt.Sprint(p.limit, " after ", p.offset))
	case s.Offset > 0:
		p.step("limit", fmt.Sprint("all after ", p.offset))
	}
	p.step("result", p.resultNames...)
}

func (p *planner) shippedDetails() (details []string) {
	if p.shipped == nil {
		return []string{"the whole row"}
	}
	computed := 0
	for _, e := range p.shipped {
		if column, ok := e.Column(); ok {
			details = append(details, p.columns[column].Name)
		} else if e.Varies() {
			computed++
		}
	}
	if computed > 0 {
		details = append(details, fmt.Sprint(computed, " computed"))
	} else if details == nil {
		details = []string{"no columns"}
	}
	return details
}

func groupDetails(keys []syntax.Expr) (details []string) {
	if keys == nil {
		return []string{"all rows as one"}
	}
	for _, key := range keys {
		details = append(details, format(key))
	}
	return details
}

func (p *planner) sortDetails(orderings []syntax.Ordering) (details []string) {
	for _, o := range orderings {
		detail := format(o.Value)
		if o.Descending {
			detail += " DESC"
		}
		if o.NullsLast && !o.Descending {
			detail += " NULLS LAST"
		} else if !o.NullsLast && o.Descending {
			detail += " NULLS FIRST"
		}
		details = append(details, detail)
	}
	if wanted := p.rowsWanted(); wanted >= 0 {
		details = append(details, fmt.Sprint("keeping the first ", wanted))
	}
	return details
}
