// Package guess infers columns from their values. A type is chosen only if it holds every value
// without loss, so where there is doubt it is STRING. It is not public API.
package guess

import (
	"fmt"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/convert"
	"github.com/tarnstore/tarn/rpc/format/internal/jsontext"
)

const (
	// An object inside a row that has more names than this is a MAP.
	structFieldsMax = 200
	// partsMax bounds the memory for objects inside each other.
	partsMax = 20_000
)

// Row is the guesses for one input.
type Row struct {
	Value
	Line int // of the values that are being given

	habits *convert.Habits
	parts  int
}

// New starts with no columns.
func New(habits *convert.Habits) *Row {
	r := &Row{habits: habits}
	r.row = r
	return r
}

// Notify tells the user.
func (r *Row) Notify(notice string) { r.habits.Notify(notice) }

type family uint8

const (
	unseen family = iota
	boolean
	number
	moment
	list
	object
	declared
	text
)

// Value is the guess for one column, or a part of one.
type Value struct {
	Name   string
	Fields []*Value

	row    *Row
	family family
	count  int    // of values that fitted the family
	misfit string // what turned it to text
	rest   *Value // the cells after an early misfit, such as a row of units
	scalars
	declared row.Type
	byName   map[string]*Value
	elem     *Value // of a list, or of the members for which there was no room
}

// Seen reports whether there was more than null.
func (v *Value) Seen() bool { return v.family != unseen }

// Parts returns the fields of what would be a STRUCT.
func (v *Value) Parts() (parts []*Value) {
	if v.family != declared {
		return v.Fields
	}
	for _, f := range v.declared.Fields {
		parts = append(parts, &Value{Name: f.Name, row: v.row, family: declared, declared: f.Type})
	}
	return parts
}

// Column finds or adds one.
func (r *Row) Column(name string) (*Value, error) {
	if found := r.find(name); found != nil {
		return found, nil
	} else if len(r.Fields) == row.ColumnsMax {
		return nil, fmt.Errorf("there are more columns than the limit of %d", row.ColumnsMax)
	}
	return r.add(name), nil
}

func (v *Value) find(name string) *Value {
	if found := v.byName[name]; found != nil {
		return found
	}
	return v.byName[strings.ToLower(name)]
}

func (v *Value) add(name string) *Value {
	field := &Value{Name: strings.Clone(name), row: v.row}
	if v.row.parts++; v.byName == nil {
		v.byName = map[string]*Value{}
	}
	v.Fields, v.byName[field.Name], v.byName[strings.ToLower(field.Name)] = append(v.Fields, field), field, field
	return field
}

// join reports whether the guess is still of that family.
func (v *Value) join(f family, value string) bool {
	switch {
	case v.family == text || v.family == declared:
	case f != text && (v.family == unseen || v.family == f):
		v.family, v.count = f, v.count+1
	default:
		v.misfit = fmt.Sprintf("%.80q on line %d", value, v.row.Line)
		if v.count < nearMissMin && v.Name != "" {
			v.rest = &Value{row: v.row}
		}
		v.family, v.Fields, v.byName, v.elem = text, nil, nil, nil
	}
	return v.family == f
}

// nearMissMin is how many values must have fitted for one that does not to be worth a notice.
const nearMissMin = 3

// Declare gives the type that a schema states. The last counts.
func (v *Value) Declare(t row.Type) { v.family, v.declared = declared, t }

// JSON takes a value as jsontext.Each gives it.
func (v *Value) JSON(value string) error { return v.json(value, 1) }

func (v *Value) json(value string, depth int) error {
	if value[0] != '{' && value[0] != '[' {
		v.jsonScalar(value)
		return nil
	} else if depth > row.DepthMax {
		return fmt.Errorf("values are nested deeper than the limit of %d", row.DepthMax)
	}
	f := list
	if value[0] == '{' {
		f = object
	}
	if !v.join(f, value) {
		return nil
	}
	var failure error
	_ = jsontext.Each(value, func(name, member string) error { // broken JSON is found when the row is read
		failure = v.part(name).json(member, depth+1)
		return failure
	})
	return failure
}

func (v *Value) part(name string) *Value {
	if v.family == object && v.elem == nil {
		found := v.find(name)
		if found != nil && found.Name == name {
			return found
		} else if found == nil && name != "" && (name[0] < '0' || name[0] > '9') && len(v.Fields) < structFieldsMax && v.row.parts < partsMax {
			return v.add(name)
		}
	}
	if v.elem == nil {
		v.elem = &Value{row: v.row}
	}
	return v.elem
}

var stringType = row.Type{Kind: row.KindString}

// Type reports a column that is nearly of another.
func (v *Value) Type() row.Type {
	switch v.family {
	case declared:
		return v.declared
	case list:
		return row.Type{Kind: row.KindArray, Elem: commonType([]*Value{v.elem})}
	case object:
		if v.elem != nil || len(v.Fields) == 0 {
			return row.Type{Kind: row.KindMap, Key: new(stringType), Elem: commonType(append([]*Value{v.elem}, v.Fields...))}
		}
		t := row.Type{Kind: row.KindStruct}
		for _, field := range v.Fields {
			t.Fields = append(t.Fields, row.Field{Name: field.Name, Type: field.Type()})
		}
		return t
	case text:
		if v.Name != "" && (v.count >= nearMissMin || v.rest != nil && v.rest.family != text && v.rest.count >= nearMissMin) {
			v.row.habits.Notify(fmt.Sprintf("column %.80q is STRING because of %s", v.Name, v.misfit))
		}
		return stringType
	default:
		return v.scalarType()
	}
}

func commonType(values []*Value) *row.Type {
	var common *row.Type
	for _, v := range values {
		if v == nil || !v.Seen() {
			continue
		} else if t := v.Type(); common == nil {
			common = &t
		} else if t.String() != common.String() {
			return new(stringType)
		}
	}
	if common == nil {
		return new(stringType)
	}
	return common
}
