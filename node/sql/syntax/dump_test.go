package syntax_test

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/node/sql/syntax"
)

// dump prints a tree on one line, without positions and zero fields.
func dump(v reflect.Value) string {
	if stringer, ok := v.Interface().(fmt.Stringer); ok {
		return stringer.String()
	}
	var parts []string
	switch v.Kind() {
	case reflect.Interface:
		return v.Elem().Elem().Type().Name() + dump(v.Elem())
	case reflect.Pointer:
		return dump(v.Elem())
	case reflect.Func:
		return dump(reflect.ValueOf(slices.Collect(v.Interface().(iter.Seq[syntax.Tuple]))))
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, dump(v.Index(i)))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name != "Pos" && !value.IsZero() {
				parts = append(parts, field.Name+":"+dump(value))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	case reflect.String:
		return fmt.Sprintf("%q", v)
	}
	return fmt.Sprint(v)
}
