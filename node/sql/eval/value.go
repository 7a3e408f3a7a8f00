package eval

import (
	"math"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/tarnstore/tarn/log/row"
)

// Value is the result of an expression. The zero Value is NULL. It may share memory with
// the row that it was computed from.
type Value struct {
	kind  row.Kind
	scale int32 // of a DECIMAL

	// n is a BOOLEAN, an integer, a float's bits, a DECIMAL times 10^scale, an interval,
	// or the microseconds since 1970 of a DATE or timestamp.
	n int64

	// bytes is a STRING or BINARY, or the encoded form of an ARRAY, MAP or STRUCT.
	bytes []byte

	// big is a DECIMAL that n cannot hold. For another literal in VALUES, it is the number
	// as written where n is not quite that: 1e-30, or -0.
	big *apd.Decimal
}

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.kind == kindNull }

func (v Value) isTrue() bool { return v.kind == row.KindBoolean && v.n != 0 }

func booleanValue(b bool) Value {
	if b {
		return Value{kind: row.KindBoolean, n: 1}
	}
	return Value{kind: row.KindBoolean}
}

func intValue(n int) Value          { return Value{kind: row.KindInt, n: int64(n)} }
func bigintValue(n int64) Value     { return Value{kind: row.KindBigInt, n: n} }
func doubleValue(f float64) Value   { return floatValue(row.KindDouble, f) }
func stringValue(text []byte) Value { return Value{kind: row.KindString, bytes: text} }
func (v Value) time() time.Time     { return time.UnixMicro(v.n).UTC() }

// floatValue rounds f to the size of kind.
func floatValue(kind row.Kind, f float64) Value {
	if kind == row.KindFloat {
		f = float64(float32(f))
	}
	return Value{kind: kind, n: int64(math.Float64bits(f))}
}

// float returns any number as the nearest DOUBLE.
func (v Value) float() float64 {
	switch {
	case isFloat(v.kind):
		return math.Float64frombits(uint64(v.n))
	case v.kind != row.KindDecimal:
		return float64(v.n)
	case v.big == nil && v.scale <= 22 && -1<<53 < v.n && v.n < 1<<53:
		return float64(v.n) / math.Pow10(int(v.scale)) // both are exact, so this rounds once
	}
	return parseFloat(v.decimal(), row.KindDouble)
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }
