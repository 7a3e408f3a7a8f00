package eval

import (
	"fmt"
	"strconv"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// A value remembers where it was written, so that an error about one element of
// a large ARRAY can point at that element.
type value struct {
	pos syntax.Pos

	// data is nil, a bool, exact, float, string, []byte, moment, time.Duration,
	// array, mapping or record.
	data any
}

type (
	array   []value
	mapping []value // each key, then its value
	record  struct {
		names  []value // strings; nil if the fields go by position
		fields []value
	}
)

// text returns what CAST(v AS STRING) gives, if v is a scalar other than BINARY.
func (v value) text() (string, bool) {
	switch data := v.data.(type) {
	case string:
		return data, true
	case bool:
		return strconv.FormatBool(data), true
	case exact:
		return data.String(), true
	case float:
		return data.String(), true
	case moment:
		return data.String(), true
	}
	return "", false
}

// String describes v for an error message.
func (v value) String() string {
	switch data := v.data.(type) {
	case nil:
		return "NULL"
	case string:
		return syntax.QuoteString(syntax.Excerpt(data))
	case moment:
		return fmt.Sprintf("%s '%s'", data.kind, data)
	case []byte:
		return "a BINARY value"
	case time.Duration:
		return "an INTERVAL"
	case array:
		return "an ARRAY"
	case mapping:
		return "a MAP"
	case record:
		return "a STRUCT"
	}
	text, _ := v.text()
	return syntax.Excerpt(text)
}

// misfit reports that v is no value of type t. A reason, if any, starts with its
// own punctuation.
func (v value) misfit(t row.Type, reason string) error {
	return syntax.Errorf(v.pos, "%s does not fit %s%s", v, syntax.Excerpt(t.String()), reason)
}

const (
	outOfRange = ": it is out of range"
	tooPrecise = " without losing digits; use CAST if you mean to lose them"
)

func isInteger(k row.Kind) bool { return integerMax[k] != 0 }
func isFloat(k row.Kind) bool   { return k == row.KindFloat || k == row.KindDouble }
func isNumeric(k row.Kind) bool { return isInteger(k) || isFloat(k) || k == row.KindDecimal }

func isTemporal(k row.Kind) bool {
	return k == row.KindDate || k == row.KindTimestamp || k == row.KindTimestampLTZ
}
