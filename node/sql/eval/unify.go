package eval

import (
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// commonType returns the type in which values of a and of b meet, as in Spark.
func commonType(a, b row.Type) (_ row.Type, ok bool) {
	a, b = nullable(a), nullable(b)
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == kindNull || sameType(&a, &b), isInteger(a.Kind) && isInteger(b.Kind):
		return b, true
	case isExact(a.Kind) && isExact(b.Kind):
		whole := min(max(wholeDigitsOf(&a), wholeDigitsOf(&b)), decimalDigitsMax)
		return decimalType(whole, min(max(a.Scale, b.Scale), decimalDigitsMax-whole)), true
	case isNumeric(a.Kind) && isNumeric(b.Kind):
		return doubleType, true
	case isTemporal(a.Kind) && isTemporal(b.Kind):
		b.Precision = max(a.Precision, b.Precision)
		return b, true
	case b.Kind == row.KindString:
		return readAs(a), true
	case a.Kind == row.KindString && (b.Kind == row.KindBinary || isTemporal(b.Kind)):
		return readAs(b), true
	case a.Kind == b.Kind && isNested(a.Kind):
		return commonParts(a, b)
	}
	return row.Type{}, false
}

// readAs returns the type that a STRING is read as when it meets a value of type t.
func readAs(t row.Type) row.Type {
	switch {
	case isInteger(t.Kind):
		return bigintType
	case isNumeric(t.Kind):
		return doubleType
	case isTimestamp(t.Kind):
		t.Precision = secondDigitsMax
	}
	return t
}

func commonParts(a, b row.Type) (row.Type, bool) {
	ok := len(a.Fields) == len(b.Fields)
	common := func(a, b *row.Type) *row.Type {
		t, found := commonType(*a, *b)
		ok = ok && found
		return &t
	}
	if a.Key != nil {
		a.Key = common(a.Key, b.Key)
		a.Key.NotNull = true
	}
	if a.Elem != nil {
		a.Elem = common(a.Elem, b.Elem)
	}
	a.Fields = slices.Clone(a.Fields)
	for i := 0; ok && i < len(a.Fields); i++ {
		a.Fields[i].Type = *common(&a.Fields[i].Type, &b.Fields[i].Type)
	}
	return a, ok
}

// unify gives exprs their common type, which it returns.
func (c *Compiler) unify(at site, exprs []*Expr) row.Type {
	t, err := Unify(at.name, exprs)
	if err != nil {
		panic(failure{err})
	}
	for i, e := range exprs {
		exprs[i] = c.coerce(e, t)
	}
	return t
}

// Unify returns the type in which the operands of an operation meet.
func Unify(operation string, exprs []*Expr) (t row.Type, _ error) {
	for _, e := range exprs {
		common, ok := commonType(t, e.Type)
		if !ok {
			return t, syntax.Errorf(e.Pos, "%s needs values of one type, but %s follows %s", operation, e, typeName(&t))
		}
		t = common
	}
	return bounded(t), nil
}

// bounded returns t within 38 digits, which only a DECIMAL in VALUES can exceed.
func bounded(t row.Type) row.Type {
	if t.Kind == row.KindDecimal {
		return decimalType(t.Precision-t.Scale, t.Scale)
	}
	return nullable(t)
}

// makeComparable converts only what compare cannot take as it is. So numbers and moments
// keep every digit, and a column stays a column, which Ranges relies on.
func (c *Compiler) makeComparable(at site, exprs []*Expr) (t row.Type) {
	first := exprs[0]
	for _, e := range exprs {
		common, ok := commonType(t, e.Type)
		if !ok {
			fail(at.pos, "cannot compare %s with %s", first, e)
		} else if e.Type.Kind != row.KindString {
			t = common
		}
		if first.Type.Kind == kindNull {
			first = e
		}
	}
	for i, e := range exprs {
		switch isText := e.Type.Kind == row.KindString; {
		case t.Kind == kindNull:
		case isText && isExact(t.Kind) && e.known && !e.value.IsNull():
			exprs[i] = exactFromText(e, &t)
		case isText:
			exprs[i] = c.coerce(e, readAs(t))
		case isNested(t.Kind), isFloat(t.Kind) && e.known:
			exprs[i] = c.coerce(e, t)
		}
	}
	return t
}

func exactFromText(e *Expr, t *row.Type) *Expr {
	digits, ok := parseNumeral(strings.Trim(string(e.value.bytes), " "))
	if !ok {
		fail(e.Pos, "%v", uncastable(e, t))
	}
	return literalOf(e.Pos, decimalValue(digits))
}
