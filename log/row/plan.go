package row

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// structPlan says which field of a Go struct goes with each field of a STRUCT.
type structPlan struct {
	of        reflect.Type
	paths     [][]int // for each of the STRUCT's fields, the Go field's index, or nil
	ambiguous string  // why the two cannot be matched at all, if so
	unknown   string  // names a Go field with no column, which only Scan allows
}

func (p *structPlan) encodeFault() string { return cmp.Or(p.ambiguous, p.unknown) }

// goField is a field of a Go struct, or of one embedded in it.
type goField struct {
	reflect.StructField // with the Index from the outermost struct
	tag                 string
}

func (n *node) plan(t reflect.Type) *structPlan {
	if first := n.firstPlan.Load(); first != nil && first.of == t {
		return first
	} else if cached, ok := n.plans.Load(t); ok {
		return cached.(*structPlan)
	}
	plan := &structPlan{of: t, paths: make([][]int, len(n.fields))}
	fields := goFields([]reflect.Type{t}, nil)
	// As in Go itself, an outer field hides an embedded one.
	slices.SortStableFunc(fields, func(a, b goField) int { return len(a.Index) - len(b.Index) })
	for _, f := range fields {
		n.match(plan, t, f)
	}
	n.plans.Store(t, plan)
	n.firstPlan.CompareAndSwap(nil, plan)
	return plan
}

// planned is a quick way to tell that t is a struct of fields. It knows only one.
func (n *node) planned(t reflect.Type) bool {
	first := n.firstPlan.Load()
	return first != nil && first.of == t
}

func (n *node) match(plan *structPlan, t reflect.Type, f goField) {
	switch found := n.candidates(f); {
	case len(found) == 0:
		plan.unknown = cmp.Or(plan.unknown,
			fmt.Sprintf("%s.%s: %s", t, f.Name, n.unknownField(cmp.Or(f.tag, f.Name))))
	case len(found) > 1:
		plan.ambiguous = fmt.Sprintf("%s.%s matches both %q and %q; give it a tarn tag",
			t, f.Name, n.fields[found[0]].name, n.fields[found[1]].name)
	case plan.paths[found[0]] == nil:
		plan.paths[found[0]] = f.Index
	case len(plan.paths[found[0]]) == len(f.Index):
		plan.ambiguous = fmt.Sprintf("%s.%s and %s both match %s %q",
			t, t.FieldByIndex(plan.paths[found[0]]).Name, f.Name, n.part(), n.fields[found[0]].name)
	}
}

// candidates returns the positions of the fields of n that f could stand for.
func (n *node) candidates(f goField) (found []int) {
	if i, ok := n.find(cmp.Or(f.tag, f.Name)); ok {
		return []int{i}
	}
	if f.tag != "" {
		return nil
	}
	name := strings.ReplaceAll(f.Name, "_", "")
	for i, field := range n.fields {
		if strings.EqualFold(name, strings.ReplaceAll(field.name, "_", "")) {
			found = append(found, i)
		}
	}
	return found
}

// goFields lists the fields of the last struct in chain, each of which embeds
// the next, and those of the structs that it embeds in turn.
func goFields(chain []reflect.Type, prefix []int) (fields []goField) {
	for f := range chain[len(chain)-1].Fields() {
		f.Index = slices.Concat(prefix, f.Index)
		tag, inner := f.Tag.Get("tarn"), f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case tag == "-":
		case f.Anonymous && tag == "" && inner.Kind() == reflect.Struct && !opaque(inner):
			if !slices.Contains(chain, inner) {
				fields = append(fields, goFields(append(chain, inner), f.Index)...)
			}
		case f.IsExported():
			fields = append(fields, goField{StructField: f, tag: tag})
		}
	}
	return fields
}

// opaque reports whether the struct type t is one value, not a set of fields.
func opaque(t reflect.Type) bool {
	return t == timeType || t == decimalType || t == rowType || t == builderType || sqlNull(t)
}

// source returns the Go field that fills field i, or the zero Value for null.
func (p *structPlan) source(v reflect.Value, i int) reflect.Value {
	if p.paths[i] == nil {
		return reflect.Value{}
	}
	for _, index := range p.paths[i] {
		if v = reflect.Indirect(v); !v.IsValid() {
			break
		}
		v = v.Field(index)
	}
	return v
}

// target returns the Go field that field i is scanned into, and makes any
// embedded structs on the way to it.
func (p *structPlan) target(v reflect.Value, i int) (reflect.Value, error) {
	for _, index := range p.paths[i] {
		if v.Kind() == reflect.Pointer && v.IsNil() {
			if !v.CanSet() {
				return v, fmt.Errorf("cannot scan into the embedded %s, which is nil and not exported", v.Type())
			}
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = reflect.Indirect(v).Field(index)
	}
	return v, nil
}
