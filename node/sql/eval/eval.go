package eval

import (
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// Constant returns the value of e, in a form that row's Builder takes for a
// column of type target. Pass the same now for all of a statement, so that its
// rows agree on the time. Any error is a [*syntax.Error].
//
// The Builder has the last word on three things, which the caller should report
// at e's position: a string given for another type, a key repeated in a MAP, and
// the size of the row.
func Constant(e syntax.Expr, target row.Type, now time.Time) (any, error) {
	v, err := evaluator{now: now.UTC().Truncate(time.Microsecond)}.eval(e)
	if err != nil {
		return nil, err
	}
	return store(v, target)
}

type evaluator struct{ now time.Time }

func (ev evaluator) eval(e syntax.Expr) (value, error) {
	data, err := ev.compute(e)
	return value{pos: e.Position(), data: data}, err
}

func (ev evaluator) compute(e syntax.Expr) (any, error) {
	switch e := e.(type) {
	case *syntax.Null:
		return nil, nil
	case *syntax.Bool:
		return e.Value, nil
	case *syntax.Number:
		return numberLiteral(e)
	case *syntax.String:
		return e.Value, nil
	case *syntax.Bytes:
		return e.Value, nil
	case *syntax.TimeLiteral:
		return timeLiteral(e)
	case *syntax.Interval:
		return e.Value, nil
	case *syntax.Call:
		return ev.call(e)
	case *syntax.Cast:
		operand, err := ev.eval(e.Value)
		if err != nil {
			return nil, err
		}
		return cast(operand, e.Type)
	case *syntax.Unary:
		operand, err := ev.eval(e.Operand)
		if err != nil {
			return nil, err
		}
		return unary(e, operand)
	case *syntax.Binary:
		operands, err := ev.evalAll([]syntax.Expr{e.Left, e.Right})
		if err != nil {
			return nil, err
		}
		return binary(e, operands[0], operands[1])
	case *syntax.ColumnRef:
		name := syntax.Excerpt(e.Name)
		return nil, syntax.Errorf(e.Pos, "%q is a name, not a value; if it is text, put it in quotes: %s",
			name, syntax.QuoteString(name))
	}
	return nil, syntax.Errorf(e.Position(), "expected a constant")
}

func (ev evaluator) evalAll(exprs []syntax.Expr) (values []value, err error) {
	values = make([]value, len(exprs))
	for i, e := range exprs {
		if values[i], err = ev.eval(e); err != nil {
			return nil, err
		}
	}
	return values, nil
}
