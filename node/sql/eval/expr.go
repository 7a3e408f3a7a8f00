package eval

import (
	"bytes"
	"iter"
	"slices"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// Expr is a compiled expression: a known value, a column, or an operation on others.
type Expr struct {
	// Type may be one that no column can have; see [Storable].
	Type row.Type
	Pos  syntax.Pos

	known bool
	value Value

	column int
	name   string // of the column

	op        string // with Type and args, it determines run
	args      []*Expr
	run       runner
	aggregate *Aggregate

	size      int  // its nodes, with one that is shared counted at each use
	varies    bool // it depends on a row
	fromClock bool // nobody wrote its last digits, so nobody loses them in a coarser column

	// unitMicros is the last field of a day-time interval, which a CAST to a number counts. Zero
	// is SECOND. Spark has it in the type, but here intervals of all fields share one.
	unitMicros int64
}

// A runner is handed its operands, so that Rewrite can replace them.
type runner func(args []*Expr, r *Row) (Value, error)

// Row is the input of expressions, and their working memory. It is for one goroutine.
type Row struct {
	// Cells has a value in the form of package cell for each column that is used.
	Cells [][]byte
	// NowMicros is read only under Compiler.LiveClock.
	NowMicros int64

	stack     []Value
	heldBytes int // by the values on the stack
	scratch   []byte
}

// Eval computes e.
func (e *Expr) Eval(r *Row) (Value, error) {
	switch {
	case e.run != nil:
		return e.run(e.args, r)
	case e.known:
		return e.value, nil
	}
	return decode(&e.Type, r.Cells[e.column]), nil
}

// Holds reports whether the condition e is true, rather than false or NULL.
func (e *Expr) Holds(r *Row) (bool, error) {
	v, err := e.Eval(r)
	return v.isTrue(), err
}

// encoded returns e's value in the form of package cell, valid until r is used again.
func (e *Expr) encoded(r *Row) ([]byte, error) {
	if column, ok := e.Column(); ok {
		return r.Cells[column], nil
	}
	v, err := e.Eval(r)
	if err != nil || v.IsNull() {
		return nil, err
	}
	r.scratch = appendCell(r.scratch[:0], &e.Type, v)
	return r.scratch, nil
}

// Append appends e's value as a column of e's type.
func (e *Expr) Append(dst []byte, r *Row) ([]byte, error) {
	encoded, err := e.encoded(r)
	if err != nil {
		return dst, err
	}
	return cell.Append(dst, &e.Type, encoded), nil
}

// AppendKey appends bytes that compare as e's values do in SQL, with NULL the least. No
// value's key is a prefix of another's.
func (e *Expr) AppendKey(dst []byte, r *Row) ([]byte, error) {
	encoded, err := e.encoded(r)
	if err != nil {
		return dst, err
	}
	return appendKey(dst, &e.Type, encoded), nil
}

// Column returns the position of the column that e is, if it is just that.
func (e *Expr) Column() (int, bool) { return e.column, e.run == nil && !e.known }

// Varies reports whether e depends on a row.
func (e *Expr) Varies() bool { return e.varies }

// Aggregate returns nil unless e is a call of an aggregate function. Such an Expr cannot be
// computed from one row; Rewrite it into a column that holds the result.
func (e *Expr) Aggregate() *Aggregate { return e.aggregate }

// Parts yields e and all inside it.
func (e *Expr) Parts() iter.Seq[*Expr] {
	return func(yield func(*Expr) bool) { e.walk(yield) }
}

func (e *Expr) walk(yield func(*Expr) bool) bool {
	return yield(e) && !slices.ContainsFunc(e.args, func(arg *Expr) bool { return !arg.walk(yield) })
}

// FirstAggregate returns a call of an aggregate function in e, or nil.
func (e *Expr) FirstAggregate() *Expr {
	for part := range e.Parts() {
		if part.aggregate != nil {
			return part
		}
	}
	return nil
}

// Conjuncts returns the conditions that must all hold for e to.
func (e *Expr) Conjuncts() (all []*Expr) {
	if e.op != string(syntax.OpAnd) {
		return []*Expr{e}
	}
	for _, arg := range e.args {
		all = append(all, arg.Conjuncts()...)
	}
	return all
}

// Same reports whether e and other compute the same thing in the same way.
func (e *Expr) Same(other *Expr) bool {
	if e.size != other.size || e.column != other.column || e.op != other.op || e.known != other.known {
		return false
	}
	a, b := e.value, other.value
	return a.kind == b.kind && a.n == b.n && bytes.Equal(a.bytes, b.bytes) &&
		(a.big == b.big || a.big != nil && b.big != nil && a.big.CmpTotal(b.big) == 0) &&
		e.Type.NotNull == other.Type.NotNull && sameType(&e.Type, &other.Type) &&
		slices.EqualFunc(e.args, other.args, (*Expr).Same)
}

// StoredAt returns an Expr that reads e's value, computed earlier, from a column of e's type.
func (e *Expr) StoredAt(column int) *Expr {
	return &Expr{Type: e.Type, Pos: e.Pos, column: column, name: e.name, size: 1, varies: true, fromClock: e.fromClock}
}

// Rewrite returns e with the outermost varying parts for which replace gives an Expr
// replaced by that, which must have the same type.
func (e *Expr) Rewrite(replace func(*Expr) (*Expr, error)) (*Expr, error) {
	if !e.varies {
		return e, nil
	}
	if other, err := replace(e); other != nil || err != nil {
		return other, err
	}
	rewritten := *e
	rewritten.args = make([]*Expr, len(e.args))
	for i, arg := range e.args {
		var err error
		if rewritten.args[i], err = arg.Rewrite(replace); err != nil {
			return nil, err
		}
	}
	return &rewritten, nil
}
