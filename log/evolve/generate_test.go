package evolve

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/tarnstore/tarn/log/row"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// author draws schemas, and changes to them. A field's name ends in its ID.
type author struct {
	*rapid.T
	highestID int
}

func (a *author) between(least, most int) int { return rapid.IntRange(least, most).Draw(a.T, "n") }
func (a *author) oneIn(n int) bool            { return a.between(1, n) == n }

func (a *author) field(depth int) row.Field {
	a.highestID++
	id := a.highestID
	return row.Field{ID: id, Name: fmt.Sprint("f", id), Type: a.typ(depth)}
}

func (a *author) fields(depth int) (fields []row.Field) {
	for range a.between(1, 4) {
		fields = append(fields, a.field(depth))
	}
	return fields
}

func (a *author) typ(depth int) row.Type {
	t := row.Type{Kind: row.Kind(a.between(int(row.KindBoolean), int(row.KindTimestampLTZ))), NotNull: a.oneIn(2)}
	if depth > 0 && a.oneIn(3) {
		t.Kind = row.Kind(a.between(int(row.KindArray), int(row.KindStruct)))
	}
	switch t.Kind {
	case row.KindDecimal:
		t.Precision = a.between(1, 38)
		t.Scale = a.between(0, t.Precision)
	case row.KindTimestamp, row.KindTimestampLTZ:
		t.Precision = a.between(0, 6)
	case row.KindArray:
		t.Elem = new(a.typ(depth - 1))
	case row.KindMap:
		t.Key, t.Elem = &row.Type{Kind: row.KindInt, NotNull: true}, new(a.typ(depth-1))
	case row.KindStruct:
		t.Fields = a.fields(depth - 1)
	}
	return t
}

func (a *author) first() *row.Schema {
	fields := a.fields(3)
	return must(row.NewSchemaWithIDs(fields, a.highestID))
}

func (a *author) next(s *row.Schema) *row.Schema {
	fields := a.change(s.Fields())
	return must(row.NewSchemaWithIDs(fields, a.highestID))
}

func (a *author) change(fields []row.Field) []row.Field {
	for i := range fields {
		if a.widen(&fields[i].Type); a.oneIn(5) {
			fields[i].Name = "r" + fields[i].Name
		}
	}
	if i := a.between(0, len(fields)-1); len(fields) > 1 && a.oneIn(3) {
		fields = slices.Delete(fields, i, i+1)
	}
	if a.oneIn(3) {
		added := a.field(1)
		added.Type.NotNull = false
		fields = slices.Insert(fields, a.between(0, len(fields)), added)
	}
	if a.oneIn(8) {
		slices.Reverse(fields)
	}
	return fields
}

func (a *author) widen(t *row.Type) {
	t.NotNull = t.NotNull && !a.oneIn(4)
	switch digits := integerDigits[t.Kind]; {
	case t.Elem != nil:
		a.widen(t.Elem)
	case t.Kind == row.KindStruct:
		t.Fields = a.change(t.Fields)
	case a.oneIn(2):
	case t.Kind == row.KindDecimal:
		whole := a.between(t.Precision-t.Scale, 38-t.Scale)
		t.Scale = a.between(t.Scale, 38-whole)
		t.Precision = whole + t.Scale
	case t.Kind == row.KindTimestamp || t.Kind == row.KindTimestampLTZ:
		t.Precision = a.between(t.Precision, 6)
	case digits > 0 && a.oneIn(3):
		t.Kind, t.Scale = row.KindDecimal, a.between(0, 38-digits)
		t.Precision = digits + t.Scale
	case t.Kind == row.KindFloat, digits > 0 && t.Kind != row.KindBigInt && a.oneIn(2):
		t.Kind = row.KindDouble
	case digits > 0:
		t.Kind = row.Kind(a.between(int(t.Kind), int(row.KindBigInt)))
	}
}

func recordOf(s *row.Schema) *row.Type {
	return &row.Type{Kind: row.KindStruct, NotNull: true, Fields: s.Fields()}
}

func (a *author) row(s *row.Schema) []byte { return must(s.Append(nil, a.value(recordOf(s)))) }

func (a *author) value(t *row.Type) any {
	if !t.NotNull && a.oneIn(5) {
		return nil
	}
	switch t.Kind {
	case row.KindStruct:
		values := map[string]any{}
		for _, f := range t.Fields {
			values[f.Name] = a.value(&f.Type)
		}
		return values
	case row.KindArray:
		elements := []any{}
		for range a.between(0, 3) {
			elements = append(elements, a.value(t.Elem))
		}
		return elements
	case row.KindMap:
		entries := []row.MapEntry{}
		for key := range a.between(0, 3) {
			entries = append(entries, row.MapEntry{Key: key, Value: a.value(t.Elem)})
		}
		return entries
	case row.KindDecimal:
		return row.Text(fmt.Sprintf("%se-%d", rapid.StringMatching(fmt.Sprintf(`-?[1-9][0-9]{0,%d}`, t.Precision-1)).Draw(a.T, "digits"), t.Scale))
	case row.KindDate, row.KindTimestamp, row.KindTimestampLTZ:
		return time.UnixMicro(rapid.Int64Range(-62135596800e6, 253402300799e6).Draw(a.T, "micros")).UTC()
	}
	return scalars[t.Kind].Draw(a.T, "value")
}

var scalars = map[row.Kind]*rapid.Generator[any]{
	row.KindBoolean: rapid.Bool().AsAny(), row.KindString: rapid.String().AsAny(), row.KindBinary: rapid.SliceOf(rapid.Byte()).AsAny(),
	row.KindTinyInt: rapid.Int8().AsAny(), row.KindSmallInt: rapid.Int16().AsAny(), row.KindInt: rapid.Int32().AsAny(), row.KindBigInt: rapid.Int64().AsAny(),
	row.KindFloat:  rapid.OneOf(rapid.Float32(), rapid.Just(float32(math.Inf(-1))), rapid.Just(float32(math.NaN()))).AsAny(),
	row.KindDouble: rapid.Float64().AsAny(),
}

// meaning spells a decoded value exactly, whatever its type's width, with fields in the order of
// their IDs. It leaves out null fields, and those that are not in shared.
func meaning(t *row.Type, v any, shared map[int]bool) string {
	var parts []string
	switch v := v.(type) {
	case map[string]any:
		for _, f := range t.Fields {
			if v[f.Name] != nil && shared[f.ID] {
				parts = append(parts, fmt.Sprintf("%d=%s", f.ID, meaning(&f.Type, v[f.Name], shared)))
			}
		}
		slices.Sort(parts)
	case []any:
		for _, element := range v {
			parts = append(parts, meaning(t.Elem, element, shared))
		}
	case []row.MapEntry:
		for _, e := range v {
			parts = append(parts, fmt.Sprint(e.Key, ":", meaning(t.Elem, e.Value, shared)))
		}
	case row.Decimal:
		return v.Rat().RatString()
	case float32:
		return meaning(t, float64(v), shared)
	case float64:
		if exact := new(big.Rat).SetFloat64(v); exact != nil {
			return exact.RatString()
		}
		return fmt.Sprint(v)
	default:
		return fmt.Sprint(v)
	}
	return fmt.Sprint(parts)
}

func meaningOf(s *row.Schema, data []byte, shared map[int]bool) string {
	if err := s.Check(data, 1); err != nil {
		return err.Error()
	}
	r, _, _ := s.Next(data)
	var values map[string]any
	if err := r.Scan(&values); err != nil {
		return err.Error()
	}
	return meaning(recordOf(s), values, shared)
}

func idsOf(s *row.Schema) map[int]bool { return History{}.Used(s) }
