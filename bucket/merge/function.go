package merge

import (
	"slices"

	"github.com/tarnstore/tarn/log/row"
)

// Function is an aggregate function, under the name that options give it.
type Function string

// The aggregate functions.
const (
	Sum               Function = "sum"
	Product           Function = "product"
	Count             Function = "count"
	Max               Function = "max"
	Min               Function = "min"
	LastValue         Function = "last_value"
	LastNonNullValue  Function = "last_non_null_value"
	FirstValue        Function = "first_value"
	FirstNonNullValue Function = "first_non_null_value"
	BoolAnd           Function = "bool_and"
	BoolOr            Function = "bool_or"
	ListAgg           Function = "listagg"
	Collect           Function = "collect"
	MergeMap          Function = "merge_map"
	NestedUpdate      Function = "nested_update"
)

// Functions lists every Function.
func Functions() []Function {
	return []Function{
		Sum, Product, Count, Max, Min, LastValue, LastNonNullValue, FirstValue, FirstNonNullValue,
		BoolAnd, BoolOr, ListAgg, Collect, MergeMap, NestedUpdate,
	}
}

// Takes reports whether f works on a column of type t, and describes the types that it works on.
func (f Function) Takes(t *row.Type) (ok bool, types string) {
	switch f {
	case Sum, Product:
		return t.Kind >= row.KindTinyInt && t.Kind <= row.KindDecimal, "an integer, FLOAT, DOUBLE or DECIMAL"
	case Count:
		return t.Kind >= row.KindTinyInt && t.Kind <= row.KindBigInt, "TINYINT, SMALLINT, INT or BIGINT"
	case Max, Min:
		return t.Kind < row.KindArray, "any type but ARRAY, MAP and STRUCT"
	case BoolAnd, BoolOr:
		return t.Kind == row.KindBoolean, "BOOLEAN"
	case ListAgg:
		return t.Kind == row.KindString, "STRING"
	case Collect:
		return t.Kind == row.KindArray, "an ARRAY"
	case MergeMap:
		return t.Kind == row.KindMap, "a MAP"
	case NestedUpdate:
		return t.Kind == row.KindArray && t.Elem.Kind == row.KindStruct, "an ARRAY of STRUCT"
	}
	return f.picks(), "any type"
}

func (f Function) retracts() bool {
	return slices.Contains([]Function{Sum, Product, Count, LastValue, LastNonNullValue, Collect, MergeMap, NestedUpdate}, f)
}

// picks reports whether f keeps one of its inputs, chosen by rank.
func (f Function) picks() bool { return f.picksFirst() || f == LastValue || f == LastNonNullValue }

func (f Function) picksFirst() bool { return f == FirstValue || f == FirstNonNullValue }

// accumulator is the running value of a function that combines its inputs. All of these
// functions skip null, so an input is never null.
type accumulator interface {
	// reset starts from a stored value, which may be null.
	reset(value []byte)
	// add folds an input in after the running value, or else before it.
	add(input []byte, before bool) error
	// value is valid until the next call.
	value() []byte
}

// retractor is the accumulator of a function that has a rule for retractions.
type retractor interface {
	retract(input []byte) error
}

// newAccumulator returns nil for a column that only ever takes a record's value as it is.
func newAccumulator(c *column) accumulator {
	switch c.Function {
	case Sum, Product, Count:
		return newArithmetic(c.Function, c.typ)
	case Max, BoolOr:
		return &extreme{typ: c.typ, sign: 1}
	case Min, BoolAnd:
		return &extreme{typ: c.typ, sign: -1}
	case ListAgg:
		return newListAgg(c.Delimiter, c.Distinct)
	case Collect:
		return newCollect(c.typ, c.Distinct)
	case MergeMap:
		return newMergeMap(c.typ)
	case NestedUpdate:
		return newNestedUpdate(c.typ, &c.Aggregate)
	}
	return nil
}
