package eval

import (
	"math"
	"slices"

	"github.com/tarnstore/tarn/log/row"
)

// The kinds that an expression can have and a column cannot. Package cell takes any kind
// that it does not know for a varint, which is how the intervals are encoded.
const (
	kindNull     row.Kind = 0   // of a bare NULL
	kindDuration row.Kind = 100 // an interval in microseconds
	kindMonths   row.Kind = 101 // an interval in months
)

const (
	decimalDigitsMax = 38
	secondDigitsMax  = 6
)

var (
	booleanType   = row.Type{Kind: row.KindBoolean}
	intType       = row.Type{Kind: row.KindInt}
	bigintType    = row.Type{Kind: row.KindBigInt}
	doubleType    = row.Type{Kind: row.KindDouble}
	stringType    = row.Type{Kind: row.KindString}
	binaryType    = row.Type{Kind: row.KindBinary}
	dateType      = row.Type{Kind: row.KindDate}
	timestampType = row.Type{Kind: row.KindTimestamp, Precision: secondDigitsMax}
	instantType   = row.Type{Kind: row.KindTimestampLTZ, Precision: secondDigitsMax}
)

var integerMax = [...]int64{
	row.KindTinyInt: math.MaxInt8, row.KindSmallInt: math.MaxInt16, row.KindInt: math.MaxInt32, row.KindBigInt: math.MaxInt64,
}

func isInteger(k row.Kind) bool   { return row.KindTinyInt <= k && k <= row.KindBigInt }
func isFloat(k row.Kind) bool     { return k == row.KindFloat || k == row.KindDouble }
func isExact(k row.Kind) bool     { return isInteger(k) || k == row.KindDecimal }
func isNumeric(k row.Kind) bool   { return isExact(k) || isFloat(k) }
func isTimestamp(k row.Kind) bool { return k == row.KindTimestamp || k == row.KindTimestampLTZ }
func isTemporal(k row.Kind) bool  { return k == row.KindDate || isTimestamp(k) }
func isInterval(k row.Kind) bool  { return k == kindDuration || k == kindMonths }
func isNested(k row.Kind) bool    { return row.KindArray <= k && k <= row.KindStruct }

// hasText reports whether a kind turns into a STRING without a CAST.
func hasText(k row.Kind) bool {
	return k == row.KindBoolean || k == row.KindString || isNumeric(k) || isTemporal(k)
}

func fitsInteger(n int64, kind row.Kind) bool {
	return -integerMax[kind]-1 <= n && n <= integerMax[kind]
}

func nullable(t row.Type) row.Type {
	t.NotNull = false
	return t
}

func arrayOf(element row.Type) row.Type { return row.Type{Kind: row.KindArray, Elem: &element} }

// decimalType gives up digits after the point, as Spark does, when 38 cannot hold them all.
func decimalType(whole, scale int) row.Type {
	const scaleKept = 6
	if whole+scale > decimalDigitsMax {
		scale = max(decimalDigitsMax-whole, min(scale, scaleKept))
	}
	return row.Type{Kind: row.KindDecimal, Precision: min(max(whole+scale, 1), decimalDigitsMax), Scale: scale}
}

// wholeDigitsOf returns how many digits an exact type has before the point.
func wholeDigitsOf(t *row.Type) int {
	if t.Kind == row.KindDecimal {
		return t.Precision - t.Scale
	}
	return [...]int{row.KindTinyInt: 3, row.KindSmallInt: 5, row.KindInt: 10, row.KindBigInt: 20}[t.Kind]
}

// sameType ignores whether a and b themselves may be NULL, but not whether their parts may.
func sameType(a, b *row.Type) bool {
	samePart := func(a, b *row.Type) bool { return a == b || a.NotNull == b.NotNull && sameType(a, b) }
	return a.Kind == b.Kind && a.Precision == b.Precision && a.Scale == b.Scale &&
		samePart(a.Key, b.Key) && samePart(a.Elem, b.Elem) &&
		slices.EqualFunc(a.Fields, b.Fields, func(a, b row.Field) bool { return a.Name == b.Name && samePart(&a.Type, &b.Type) })
}

// typeSize counts t and the types inside it.
func typeSize(t *row.Type) int {
	if t == nil {
		return 0
	}
	size := 1 + typeSize(t.Key) + typeSize(t.Elem)
	for i := range t.Fields {
		size += typeSize(&t.Fields[i].Type)
	}
	return size
}

// Storable returns a column's type that is encoded just as t is.
func Storable(t row.Type) row.Type {
	switch {
	case t.Kind == kindNull:
		t.Kind = row.KindString
	case isInterval(t.Kind):
		t.Kind = row.KindBigInt
	}
	if t.Key != nil {
		t.Key = new(Storable(*t.Key))
	}
	if t.Elem != nil {
		t.Elem = new(Storable(*t.Elem))
	}
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = Storable(t.Fields[i].Type)
	}
	return t
}
