package row

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// indirectionsMax stops at a pointer that leads back to itself.
const indirectionsMax = 16

var (
	textType    = reflect.TypeFor[Text]()
	numberType  = reflect.TypeFor[json.Number]()
	decimalType = reflect.TypeFor[Decimal]()
	timeType    = reflect.TypeFor[time.Time]()
	entriesType = reflect.TypeFor[[]MapEntry]()
	rowType     = reflect.TypeFor[Row]()
)

// Append encodes v as one row and appends it to dst. On an error it returns dst
// unchanged. A missing column is null, and an unknown one is an error. v can be:
//
//   - A struct, or a pointer to one, which avoids allocation. An exported field
//     fills the column that its `tarn:"name"` tag names, or else the one with
//     its own name, ignoring case and underscores. `tarn:"-"` leaves a field
//     out. The fields of an embedded struct count as the outer struct's.
//   - A map with string keys, such as map[string]any.
//   - A slice, such as []any, with a value for each column in order.
//   - A *Builder, Row or *Row. One of another schema is converted by name.
//
// A column takes the Go value that the package comment lists for its type, a
// named type based on it, a pointer to it or a [Text]. Also:
//
//   - Numeric columns take any integer, float, [Decimal] or [json.Number].
//   - DECIMAL, DATE and timestamps take a string in their text form.
//   - A [time.Time] is converted to UTC and truncated to the column's precision.
//     A DATE takes the day that it shows in its own location.
//   - STRING takes a []byte of UTF-8, and BINARY an array of bytes.
//   - ARRAY takes any slice or array. MAP takes any map, which is stored in the
//     order of its keys. STRUCT takes a struct, map or slice, as a row does.
//   - Null is nil, a nil pointer, or an sql.Null type that is not Valid. A nil
//     slice or map is null if the column allows it, and otherwise empty.
func (s *Schema) Append(dst []byte, v any) ([]byte, error) {
	out, err := s.appendRow(dst, v)
	return finishRow(dst, out, err)
}

// finishRow returns out, which is dst and one row, if that row is good.
func finishRow(dst, out []byte, err error) ([]byte, error) {
	switch {
	case err != nil:
		return dst, err
	case oversized(out, len(dst)):
		return dst, errTooLarge
	}
	return out, nil
}

func (s *Schema) appendRow(dst []byte, v any) ([]byte, error) {
	if b, ok := v.(*Builder); ok && b != nil {
		return b.appendAs(dst, s)
	} else if r, ok := v.(*Row); ok && r != nil {
		return s.appendCopy(dst, *r)
	}
	value := unwrap(reflect.ValueOf(v))
	switch {
	case !value.IsValid():
		return nil, fmt.Errorf("a row cannot be nil (%T)", v)
	case value.Type() == rowType:
		return s.appendCopy(dst, as[Row](value))
	}
	return s.root.appendStruct(dst, value)
}

func (s *Schema) appendCopy(dst []byte, r Row) ([]byte, error) {
	switch {
	case r.schema == nil:
		return nil, errZeroRow
	case s.sharesRows(r.schema):
		return append(dst, r.data...), nil
	}
	d := decoder{cursor: cursor{data: r.data}, timesAsText: true}
	return s.root.appendStruct(dst, reflect.ValueOf(d.value(r.schema.root)))
}

// as returns v, whose type is T, without allocating.
func as[T any](v reflect.Value) T {
	t, _ := reflect.TypeAssert[T](v)
	return t
}

// unwrap follows pointers, interfaces and sql.Null types to the value inside,
// and returns the zero Value for null.
func unwrap(v reflect.Value) reflect.Value {
	for range indirectionsMax {
		switch kind := v.Kind(); {
		case kind == reflect.Pointer || kind == reflect.Interface:
			v = v.Elem()
		case kind != reflect.Struct || !sqlNull(v.Type()):
			return v
		case v.Field(1).Bool():
			v = v.Field(0)
		default:
			return reflect.Value{}
		}
	}
	return v
}

// sqlNull reports whether t is one of database/sql's structs of a value and
// then Valid. Going by name covers every instance of the generic sql.Null.
func sqlNull(t reflect.Type) bool {
	return t != timeType && t.PkgPath() == "database/sql" && strings.HasPrefix(t.Name(), "Null")
}

func (n *node) appendValue(dst []byte, v reflect.Value) ([]byte, error) {
	v = unwrap(v)
	switch kind := v.Kind(); {
	case kind == reflect.String:
		return n.appendGoString(dst, v)
	case kind == reflect.Invalid, n.nullable && (kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
		return n.appendNull(dst)
	case n.kind.numeric():
		return n.appendGoNumber(dst, v)
	case n.kind == KindBoolean && kind == reflect.Bool:
		return n.putBool(dst, v.Bool()), nil
	case n.kind.temporal() && v.Type() == timeType:
		return n.appendTime(dst, as[time.Time](v))
	case n.kind.temporal() && v.CanConvert(timeType):
		return n.appendTime(dst, as[time.Time](v.Convert(timeType)))
	case n.kind == KindString && kind == reflect.Slice && holdsBytes(v), n.kind == KindBinary && holdsBytes(v):
		return n.appendBytes(dst, bytesOf(v))
	case n.kind == KindArray && sequence(v):
		return n.appendElements(n.present(dst), v)
	case n.kind == KindMap && (kind == reflect.Map || v.Type() == entriesType):
		return n.appendEntries(n.present(dst), v)
	case n.kind == KindStruct:
		return n.appendStruct(n.present(dst), v)
	}
	return nil, n.wrongType(v)
}

func (n *node) appendGoString(dst []byte, v reflect.Value) ([]byte, error) {
	s := v.String()
	switch t := v.Type(); {
	case t == numberType:
		if n.kind.numeric() {
			return n.appendNumeral(dst, s)
		}
	case t == textType, n.kind == KindString, n.kind == KindDecimal, n.kind.temporal():
		return n.appendText(dst, s)
	case n.kind.float():
		if f, ok := namedFloat(s); ok {
			return n.putFloat(dst, f), nil
		}
	}
	return nil, n.wrongType(v)
}

func (n *node) appendGoNumber(dst []byte, v reflect.Value) ([]byte, error) {
	switch {
	case v.CanInt():
		return n.appendInt(dst, v.Int())
	case v.CanUint():
		return n.appendUint(dst, v.Uint())
	case v.CanFloat():
		return n.appendFloat(dst, v.Float(), v.Type().Bits())
	case v.Type() == decimalType:
		return n.appendDecimal(dst, as[Decimal](v))
	}
	return nil, n.wrongType(v)
}

func sequence(v reflect.Value) bool { return v.Kind() == reflect.Slice || v.Kind() == reflect.Array }

func holdsBytes(v reflect.Value) bool { return sequence(v) && v.Type().Elem().Kind() == reflect.Uint8 }

func bytesOf(v reflect.Value) []byte {
	if v.Kind() == reflect.Array && !v.CanAddr() {
		addressable := reflect.New(v.Type()).Elem()
		addressable.Set(v)
		v = addressable
	}
	return v.Bytes()
}

// wrongType speaks of numbers and strings where it can, not of Go types, as
// the value may have come from a SQL statement.
func (n *node) wrongType(v reflect.Value) error {
	switch {
	case n.top:
		return fmt.Errorf("a row must be a struct, a map with string keys, a slice, a Row or a *Builder, not %s", v.Type())
	case v.Type() == numberType || v.Type() == decimalType || v.CanInt() || v.CanUint() || v.CanFloat():
		return n.refuseDescribed(fmt.Sprint(v), "it is a number")
	case v.Kind() == reflect.String:
		return n.refuse(v.String(), "it is a string")
	case v.Kind() == reflect.Bool:
		return n.refuseDescribed(fmt.Sprint(v), "it is a boolean")
	}
	return n.refuseDescribed("a value of type "+v.Type().String(), "")
}
