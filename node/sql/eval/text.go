package eval

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// text returns what CAST(v AS STRING) gives for a scalar.
func (v Value) text() string {
	switch {
	case v.kind == row.KindBoolean:
		return strconv.FormatBool(v.n != 0)
	case isInteger(v.kind):
		return strconv.FormatInt(v.n, 10)
	case isFloat(v.kind) && v.big != nil && v.float() == 0 && !v.big.IsZero():
		return v.big.String()
	case isFloat(v.kind):
		return floatText(v.float(), v.kind)
	case v.kind == row.KindDecimal && v.decimal().IsZero():
		return strings.TrimPrefix(v.decimal().Text('f'), "-")
	case v.kind == row.KindDecimal:
		return v.decimal().Text('f')
	case v.kind == row.KindDate:
		return v.time().Format(time.DateOnly)
	case isTimestamp(v.kind):
		return v.time().Format("2006-01-02 15:04:05.999999")
	case isInterval(v.kind):
		return intervalText(v)
	}
	return string(v.bytes)
}

// floatText spells f as Spark does: 1.0, 1.5E10 or Infinity.
func floatText(f float64, kind row.Kind) string {
	format, size := byte('f'), math.Abs(f)
	switch {
	case math.IsNaN(size):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size >= 1e7 || size < 1e-3 && size != 0:
		format = 'E'
	}
	text, exponent, scientific := strings.Cut(strconv.FormatFloat(f, format, -1, floatBits(kind)), "E")
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	if scientific {
		power, _ := strconv.Atoi(exponent) // only to shed the plus sign and leading zero
		text += "E" + strconv.Itoa(power)
	}
	return text
}

func intervalText(v Value) string {
	sign, size := "", uint64(v.n)
	if v.n < 0 {
		sign, size = "-", -size
	}
	if v.kind == kindMonths {
		return fmt.Sprintf("INTERVAL '%s%d-%d' YEAR TO MONTH", sign, size/12, size%12)
	}
	clock := time.UnixMicro(int64(size % microsPerDay)).UTC().Format("15:04:05.999999")
	return fmt.Sprintf("INTERVAL '%s%d %s' DAY TO SECOND", sign, size/microsPerDay, clock)
}

// String describes v for an error message.
func (v Value) String() string {
	switch {
	case v.IsNull():
		return "NULL"
	case v.kind == row.KindString:
		return syntax.QuoteString(syntax.Excerpt(v.text()))
	case isTemporal(v.kind):
		return fmt.Sprintf("%s '%s'", v.kind, v.text())
	case v.kind == row.KindBinary:
		return "a BINARY value"
	case v.kind == row.KindArray || isInterval(v.kind):
		return "an " + kindName(v.kind)
	case isNested(v.kind):
		return "a " + kindName(v.kind)
	}
	return syntax.Excerpt(v.text())
}

// String describes e for an error message.
func (e *Expr) String() string {
	t := nullable(e.Type)
	switch {
	case e.known && (!e.value.IsNull() || t.Kind == kindNull):
		return e.value.String()
	case e.name != "":
		return fmt.Sprintf("%s (%s)", syntax.Excerpt(row.QuoteName(e.name)), typeName(&t))
	}
	return "a value of type " + typeName(&t)
}
