package eval

import (
	"errors"
	"fmt"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// Operations on values return plain errors, which the node that ran them gives its place.
var (
	errDivisionByZero = errors.New("division by zero")
	errCalendar       = errors.New("the result is outside the years 1 to 9999")
	errNullKey        = errors.New("a MAP's key cannot be NULL")
	errOversized      = fmt.Errorf("the result is larger than the limit of %d MiB for a row", row.SizeMax>>20)
	errHeld           = fmt.Errorf("the expression holds more than the limit of %d MiB at once", heldBytesMax>>20)
)

// The reasons for a misfit.
const (
	outOfRange = ": it is out of range"
	tooPrecise = " without losing digits; use CAST if you mean to lose them"
)

// misfit reports that a value is none of type t. A reason, if any, starts with its own punctuation.
func misfit(value fmt.Stringer, t *row.Type, reason string) error {
	return fmt.Errorf("%s does not fit %s%s", value, typeName(t), reason)
}

func uncastable(value fmt.Stringer, t *row.Type) error {
	return fmt.Errorf("cannot CAST %s to %s", value, typeName(t))
}

func overflow(kind row.Kind) error {
	return fmt.Errorf("the result is out of range for %s", kindName(kind))
}

func repeatedKey(key Value) error { return fmt.Errorf("the MAP has the duplicate key %s", key) }

func checkSize(bytes int) error {
	if bytes > row.SizeMax {
		return errOversized
	}
	return nil
}

func kindName(kind row.Kind) string {
	switch {
	case kind == kindNull:
		return "NULL"
	case isInterval(kind):
		return "INTERVAL"
	}
	return kind.String()
}

func typeName(t *row.Type) string {
	if t.Kind == kindNull || isInterval(t.Kind) {
		return kindName(t.Kind)
	}
	return syntax.Excerpt(Storable(*t).String())
}

// failure unwinds the Compiler to its exported method, so that its rules need not pass
// errors along.
type failure struct{ err error }

func fail(pos syntax.Pos, format string, args ...any) {
	panic(failure{syntax.Errorf(pos, format, args...)})
}

func catch(compile func() *Expr) (_ *Expr, err error) {
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case failure:
			err = caught.err
		default:
			panic(caught)
		}
	}()
	return compile(), nil
}
