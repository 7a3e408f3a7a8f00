package merge

import (
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

const noGroup = -1

// Engine is a table's rules for merging. It is immutable and safe for concurrent use.
type Engine struct {
	config  Config
	schema  *row.Schema
	fields  []row.Field
	columns []column

	free     []int // the columns that merge, outside any group
	combined []int // those with an accumulator
	picked   []int // those with a first or last function
	// A Hidden key's values are stored as a row of this schema, in which any may be null.
	hiddenSchema *row.Schema
	hiddenFields []row.Field
}

type column struct {
	Aggregate
	name    string
	typ     *row.Type
	bare    row.Type // typ as NOT NULL, so that ranks do not depend on nullability
	group   int      // that it is a member of, or noGroup
	refuses bool     // a retraction that reaches it is an error
}

// New returns the engine for a checked Config, which must not change afterwards.
func New(schema *row.Schema, config Config) (*Engine, error) {
	e := &Engine{config: config, schema: schema, fields: schema.Fields()}
	for i := range e.fields {
		f := &e.fields[i]
		c := column{name: f.Name, typ: &f.Type, bare: f.Type, group: noGroup}
		c.bare.NotNull = true
		e.columns = append(e.columns, c)
	}
	if config.Kind == PartialUpdate || config.Kind == Aggregation {
		e.assignFunctions()
	}
	if len(config.Groups) == 0 {
		return e, nil
	}
	e.hiddenFields = schema.Fields()
	for i := range e.hiddenFields {
		e.hiddenFields[i].Type.NotNull = false
	}
	var err error
	e.hiddenSchema, err = row.NewResultSchema(e.hiddenFields)
	return e, err
}

func (e *Engine) assignFunctions() {
	exempt := slices.Clone(e.config.Keys)
	for g, group := range e.config.Groups {
		exempt = append(exempt, group.Version...)
		for _, i := range group.Members {
			e.columns[i].group = g
		}
	}
	for i := range e.columns {
		if slices.Contains(exempt, i) {
			continue
		}
		c := &e.columns[i]
		if len(e.config.Aggregates) > 0 {
			c.Aggregate = e.config.Aggregates[i]
		}
		if c.group == noGroup {
			e.free = append(e.free, i)
			if e.config.Kind == Aggregation && slices.Contains(e.config.Sequence, i) {
				c.Function = LastValue
			} else if c.Function == "" {
				c.Function = LastNonNullValue
			}
		}
		if c.Function.picks() {
			e.picked = append(e.picked, i)
		} else if c.Function != "" {
			e.combined = append(e.combined, i)
		}
		c.refuses = c.Function != "" && !c.Function.retracts() && !c.IgnoreRetract
	}
}

// Kind returns which merge engine this is.
func (e *Engine) Kind() Kind { return e.config.Kind }

// Resolve returns the op that a record is merged with, and whether it is merged at all.
func (e *Engine) Resolve(op row.Op, values [][]byte) (_ row.Op, keep bool, err error) {
	if i := e.config.RowKind; i != nil {
		if values[*i] == nil {
			return op, false, fmt.Errorf("column %q: it is the rowkind.field, so it must be +I, -U, +U or -D, not null", e.columns[*i].name)
		}
		if op, err = row.ParseOp(string(cell.Bytes(values[*i]))); err != nil {
			return op, false, fmt.Errorf("column %q: it is the rowkind.field, and %w", e.columns[*i].name, err)
		}
	}
	return op, !e.Ignores(op), nil
}

// Sequenced reports whether the table has a sequence.field.
func (e *Engine) Sequenced() bool { return len(e.config.Sequence) > 0 }

// Sequence is the positions of the sequence.field's columns, which the caller must not change.
func (e *Engine) Sequence() []int { return e.config.Sequence }

// Compare orders two records by sequence.field: the lesser is folded first.
func (e *Engine) Compare(a, b [][]byte) int {
	for _, i := range e.config.Sequence {
		order := cell.Compare(e.columns[i].typ, a[i], b[i])
		if e.config.Descending && a[i] != nil && b[i] != nil {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

// OpColumn is the position of the rowkind.field, or -1.
func (e *Engine) OpColumn() int {
	if e.config.RowKind == nil {
		return -1
	}
	return *e.config.RowKind
}

// Tallies reports whether merging a row twice differs from merging it once.
func (e *Engine) Tallies() bool {
	return slices.ContainsFunc(e.combined, func(i int) bool {
		return !slices.Contains([]Function{Max, Min, BoolAnd, BoolOr}, e.columns[i].Function)
	})
}

// Refuses returns the error that any record with a retracting op would get, if there is one.
func (e *Engine) Refuses(op row.Op) error {
	if e.Ignores(op) {
		return nil
	}
	return e.checkRetraction(op)
}

// Ignores reports whether records with an op are dropped.
func (e *Engine) Ignores(op row.Op) bool {
	return e.config.IgnoreDelete && op.Retracts() || e.config.IgnoreUpdateBefore && op == row.UpdateBefore
}
