package query

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// detailBytesMax bounds an expression's text in EXPLAIN, and in the name of a result.
const detailBytesMax = 200

// A planner fills in a Plan.
type planner struct {
	*Plan
	compiler  *eval.Compiler
	now       time.Time
	relations []relation // in the compiler's order
}

// relation is what * lists of a source or a joined table.
type relation struct {
	qualifier string
	starred   []string
}

func newPlanner(pos syntax.Pos, source Source, name *syntax.Name, alias string, now time.Time) *planner {
	p := blankPlanner(pos, source, now)
	p.name(name, alias)
	return p
}

// newSelectPlanner also takes up the query's window.
func newSelectPlanner(s *syntax.Select, source Source, now time.Time) (*planner, error) {
	p := blankPlanner(s.Pos, source, now)
	err := p.planWindow(s.Window)
	p.name(s.From, s.Alias)
	return p, err
}

func blankPlanner(pos syntax.Pos, source Source, now time.Time) *planner {
	p := &Plan{source: source, pos: pos, ShardLimit: -1, limit: -1}
	if source.Schema != nil {
		p.columns = source.Schema.Fields()
	}
	if p.width = len(p.columns); source.Stream {
		p.columns = append(p.columns, placeColumns...)
	}
	return &planner{Plan: p, now: now}
}

// name gives the columns so far to a new compiler.
func (p *planner) name(name *syntax.Name, alias string) {
	qualifiers := qualifiersOf(name, alias)
	p.compiler, p.relations = eval.NewCompiler(p.columns, qualifiers, p.now), []relation{{qualifier: qualifiers[0]}}
	for i, column := range p.columns {
		if isPlace := p.source.Stream && p.width <= i && i < p.width+len(placeColumns); !isPlace && column.Name != "" {
			p.relations[0].starred = append(p.relations[0].starred, column.Name)
		}
	}
}

func qualifiersOf(name *syntax.Name, alias string) []string {
	if alias != "" || name == nil {
		return []string{cmp.Or(alias, "(query)")}
	}
	return []string{name.Name, cmp.Or(name.Database, "default") + "." + name.Name}
}

// done returns the Plan after a last step, unless that or the planning so far failed.
func (p *planner) done(err error, last func() error) (*Plan, error) {
	if err == nil && last != nil {
		err = last()
	}
	if err != nil {
		return nil, err
	}
	return p.Plan, nil
}

func (p *planner) planFilter(where syntax.Expr) (err error) {
	if where == nil {
		return nil
	}
	if p.filter, err = p.compiler.Condition(where); err != nil {
		return err
	}
	if call := p.filter.FirstAggregate(); call != nil {
		return syntax.Errorf(call.Pos, "WHERE cannot have an aggregate function; to filter groups, use HAVING")
	}
	p.partitionFilters = slices.DeleteFunc(p.filter.Conjuncts(), func(e *eval.Expr) bool {
		for part := range e.Parts() {
			if column, ok := part.Column(); ok && !slices.Contains(p.source.Partition, column) {
				return true
			}
		}
		return false
	})
	p.localStep("filter", format(where))
	return nil
}

func (p *planner) localStep(name string, details ...string) {
	p.step(name, details...)
	p.steps[len(p.steps)-1].AtShards = p.source.Schema != nil
}

func (p *planner) step(name string, details ...string) {
	p.steps = append(p.steps, newStep(name, details...))
}

func newStep(name string, details ...string) Step {
	const detailsMax = 20
	if len(details) > detailsMax {
		details = append(details[:detailsMax:detailsMax], "...")
	}
	return Step{Name: name, Detail: strings.Join(details, ", ")}
}

func format(e syntax.Expr) string { return syntax.Format(e, detailBytesMax) }

// An exprSet holds different expressions, each at the position of a column in some row.
type exprSet []*eval.Expr

func (s exprSet) index(e *eval.Expr) int { return slices.IndexFunc(s, e.Same) }

func (s *exprSet) add(e *eval.Expr) int {
	i := s.index(e)
	if i < 0 {
		i, *s = len(*s), append(*s, e)
	}
	return i
}

// eachExpr replaces every expression that Final computes after grouping.
func (p *planner) eachExpr(replace func(*eval.Expr) (*eval.Expr, error)) (err error) {
	places := []**eval.Expr{}
	for i := range p.results {
		places = append(places, &p.results[i])
	}
	if p.having != nil {
		places = append(places, &p.having)
	}
	for i := range p.sortKeys {
		places = append(places, &p.sortKeys[i].value)
	}
	for _, place := range places {
		if *place, err = replace(*place); err != nil {
			return err
		}
	}
	return nil
}
