package row

import (
	"bytes"
	"database/sql"
	"fmt"
	"reflect"
	"strconv"
	"time"
)

var rawBytesType = reflect.TypeFor[sql.RawBytes]()

// Scan copies the row into dst, a pointer to a struct or to a map[string]any.
// The result shares no memory with the row, or with an earlier result, except
// that a sql.RawBytes is given the row's own bytes, which must not be changed.
//
// Struct fields are matched as in [Schema.Append]. Columns that the struct
// lacks are skipped, and fields that the row lacks are left as they are. Null
// needs a pointer, interface, slice, map or sql.Null type. A number goes into
// any numeric type that holds it, and a DECIMAL, DATE or timestamp also into a
// string. What does not fit is a [ValueError], and leaves dst partly filled.
func (r Row) Scan(dst any) error {
	if r.schema == nil {
		return errZeroRow
	}
	pointer := reflect.ValueOf(dst)
	if pointer.Kind() == reflect.Pointer && !pointer.IsNil() {
		if v, root := pointer.Elem(), r.schema.root; root.planned(v.Type()) || holdsFields(v.Type()) {
			return root.scanFields(&cursor{data: r.data}, v)
		}
	}
	return fmt.Errorf("cannot scan a row into %T; pass a pointer to a struct or to a map[string]any", dst)
}

func holdsFields(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !opaque(t) || t.Kind() == reflect.Map && t.Key().Kind() == reflect.String
}

// scan reads the next value into v.
func (n *node) scan(c *cursor, v reflect.Value) error {
	start := c.at
	if c.null(n) {
		if !holdsNull(v) {
			return n.cannotScan(c.data[start:], fmt.Sprintf("%s cannot be null; use a pointer", v.Type()))
		}
		v.SetZero()
		return nil
	}
	v = allocate(v)
	switch {
	case v.Kind() == reflect.Interface && v.NumMethod() == 0:
		d := decoder{cursor: cursor{data: c.data, at: start}}
		v.Set(reflect.ValueOf(d.value(n)))
		c.at = d.at
		return nil
	case n.kind == KindArray && v.Kind() == reflect.Slice:
		return n.scanElements(c, v)
	case n.kind == KindArray && v.Kind() == reflect.Array && n.length(*c) == v.Len():
		return n.scanElements(c, v)
	case n.kind == KindMap && (v.Kind() == reflect.Map || v.Type() == entriesType):
		return n.scanEntries(c, v)
	case n.kind == KindStruct && holdsFields(v.Type()):
		return n.scanFields(c, v)
	case n.scanScalar(c, v):
		return nil
	}
	return n.cannotScan(c.data[start:], fmt.Sprintf("it does not fit in a Go %s", v.Type()))
}

func (n *node) cannotScan(encoded []byte, reason string) error {
	err := n.refuse(n.text(encoded), reason)
	err.scanning, err.described = true, n.nullable && encoded[0] == markNull
	return err
}

func holdsNull(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map:
		return true
	}
	return sqlNull(v.Type())
}

// allocate makes v not null, and returns the place for its value.
func allocate(v reflect.Value) reflect.Value {
	for range indirectionsMax {
		switch {
		case v.Kind() == reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			v = v.Elem()
		case v.Kind() == reflect.Struct && sqlNull(v.Type()):
			v.Field(1).SetBool(true)
			v = v.Field(0)
		default:
			return v
		}
	}
	return v
}

func (n *node) scanFields(c *cursor, v reflect.Value) error {
	if v.Kind() == reflect.Map {
		return n.scanNamed(c, v)
	}
	plan := n.plan(v.Type())
	if plan.ambiguous != "" {
		return fmt.Errorf("cannot scan: %s", plan.ambiguous)
	}
	for i, field := range n.fields {
		if plan.paths[i] == nil {
			c.skip(field)
			continue
		}
		target, err := plan.target(v, i)
		if err == nil {
			err = field.scan(c, target)
		}
		if err != nil {
			return inField(err, field)
		}
	}
	return nil
}

func (n *node) scanNamed(c *cursor, v reflect.Value) error {
	v.Set(reflect.MakeMapWithSize(v.Type(), len(n.fields)))
	name, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	for _, field := range n.fields {
		name.SetString(field.name)
		value.SetZero()
		if err := field.scan(c, value); err != nil {
			return inField(err, field)
		}
		v.SetMapIndex(name, value)
	}
	return nil
}

// length counts the elements of the ARRAY ahead of c.
func (n *node) length(c cursor) (count int) {
	for range c.items {
		c.skip(n.elem)
		count++
	}
	return count
}

func (n *node) scanElements(c *cursor, v reflect.Value) error {
	if v.Kind() == reflect.Slice {
		length := n.length(*c)
		v.Set(reflect.MakeSlice(v.Type(), length, length))
	}
	for i := range c.items {
		if err := n.elem.scan(c, v.Index(i)); err != nil {
			return inElement(err, i)
		}
	}
	return nil
}

func (n *node) scanEntries(c *cursor, v reflect.Value) error {
	if v.Type() == entriesType {
		d := decoder{cursor: *c}
		v.Set(reflect.ValueOf(d.entries(n)))
		c.at = d.at
		return nil
	}
	v.Set(reflect.MakeMap(v.Type()))
	for range c.items {
		entry := c.data[c.at:]
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if err := n.key.scan(c, key); err != nil {
			return err
		}
		if !key.Comparable() {
			return n.key.cannotScan(entry, "it cannot be the key of a Go map; use []row.MapEntry")
		}
		if err := n.elem.scan(c, value); err != nil {
			return n.inEntry(err, entry)
		}
		v.SetMapIndex(key, value)
	}
	return nil
}

// scanScalar and the set functions report whether the value fitted.
func (n *node) scanScalar(c *cursor, v reflect.Value) bool {
	switch {
	case n.kind.integer():
		return setInt(v, c.long())
	case n.kind.float():
		return setFloat(v, c.float(n))
	case n.kind == KindString || n.kind == KindBinary:
		return setBytes(v, c.bytes())
	case n.kind == KindBoolean && v.Kind() == reflect.Bool:
		v.SetBool(c.bool())
		return true
	case (n.kind == KindDecimal || n.kind.temporal()) && v.Kind() == reflect.String:
		v.SetString(string(n.printText(nil, c, whole)))
		return true
	case n.kind == KindDecimal:
		return setDecimal(v, c.decimal(n))
	case n.kind.temporal():
		return setTime(v, n.time(c.long()))
	}
	return false
}

func setInt(v reflect.Value, i int64) bool {
	switch {
	case v.CanInt() && !v.OverflowInt(i):
		v.SetInt(i)
	case v.CanUint() && i >= 0 && !v.OverflowUint(uint64(i)):
		v.SetUint(uint64(i))
	case v.CanFloat() && exactFloat(absolute(i), v.Type().Bits()):
		v.SetFloat(float64(i))
	case v.Type() == decimalType:
		*as[*Decimal](v.Addr()) = Decimal{digits: uint128{low: absolute(i)}, negative: i < 0}
	default:
		return false
	}
	return true
}

func setFloat(v reflect.Value, f float64) bool {
	switch {
	case v.Kind() == reflect.Float32 && narrowingFault(f) != "":
		return false
	case v.CanFloat():
		v.SetFloat(f)
		return true
	case v.Type() == decimalType:
		return false
	}
	return f >= -1<<63 && f < 1<<63 && float64(int64(f)) == f && setInt(v, int64(f))
}

func setDecimal(v reflect.Value, d Decimal) bool {
	switch {
	case v.Type() == decimalType:
		*as[*Decimal](v.Addr()) = d
		return true
	case v.CanFloat():
		return setFloat(v, d.Float64())
	}
	exact := d.Rat()
	if v.CanUint() {
		u, err := strconv.ParseUint(exact.RatString(), 10, v.Type().Bits())
		v.SetUint(u)
		return err == nil
	}
	return exact.IsInt() && exact.Num().IsInt64() && setInt(v, exact.Num().Int64())
}

func setBytes(v reflect.Value, b []byte) bool {
	switch {
	case v.Kind() == reflect.String:
		v.SetString(string(b))
	case v.Type() == rawBytesType:
		*as[*sql.RawBytes](v.Addr()) = b[:len(b):len(b)]
	case holdsBytes(v) && v.Kind() == reflect.Slice:
		v.SetBytes(bytes.Clone(b))
	case holdsBytes(v) && v.Len() == len(b):
		copy(v.Bytes(), b)
	default:
		return false
	}
	return true
}

func setTime(v reflect.Value, t time.Time) bool {
	switch {
	case v.Type() == timeType:
		*as[*time.Time](v.Addr()) = t
	case timeType.ConvertibleTo(v.Type()):
		v.Set(reflect.ValueOf(t).Convert(v.Type()))
	default:
		return false
	}
	return true
}
