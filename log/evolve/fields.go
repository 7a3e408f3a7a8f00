package evolve

import (
	"slices"

	"github.com/tarnstore/tarn/log/row"
)

// Position finds a field by its ID, or returns -1.
func Position(fields []row.Field, id int) int {
	return slices.IndexFunc(fields, func(f row.Field) bool { return f.ID == id })
}

// Positions finds some of the fields of from in to. One that is not there gets -1.
func Positions(from, to []row.Field, columns []int) (positions []int) {
	for _, column := range columns {
		positions = append(positions, Position(to, from[column].ID))
	}
	return positions
}

// Inner returns the type that t's ARRAYs and MAPs hold at last, or t. Only it can have fields.
func Inner(t *row.Type) *row.Type {
	for t.Elem != nil {
		t = t.Elem
	}
	return t
}

// Each visits fields at every depth, each before those inside it.
func Each(fields []row.Field, visit func(*row.Field)) {
	for i := range fields {
		visit(&fields[i])
		Each(Inner(&fields[i].Type).Fields, visit)
	}
}

// SameOrder reports whether the values of a type keep their cell.AppendOrdered form, less the
// null mark, when it widens to another.
func SameOrder(from, to row.Type) bool {
	from.NotNull, to.NotNull = true, true
	p, err := newPlan(&from, &to, "")
	return err == nil && (p.same || from.Kind == row.KindFloat)
}

// SameKey reports whether the values of a type keep their row.Schema.AppendKey form, and so
// their partition, when it widens to another.
func SameKey(from, to *row.Type) bool {
	switch {
	case from.Kind != to.Kind:
		return from.Kind == row.KindFloat || integerDigits[to.Kind] > 0
	case from.Elem != nil:
		return SameKey(from.Elem, to.Elem)
	}
	return from.Scale == to.Scale && slices.EqualFunc(from.Fields, to.Fields, func(a, b row.Field) bool {
		return a.ID == b.ID && SameKey(&a.Type, &b.Type)
	})
}
