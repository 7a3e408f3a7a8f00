package row

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	nameBytesMax      = 1024
	decimalDigitsMax  = 38
	fractionDigitsMax = 6
)

// metaColumns are added to rows as they are read.
var metaColumns = []string{"_partition", "_offset", "_timestamp", "_op"}

// Paimon refuses a table with these columns, so it could never be archived.
var (
	paimonColumns  = []string{"_sequence_number", "_value_kind", "_level", "_row_id", "rowkind"}
	paimonPrefixes = []string{"_key_", "__paimon_"}
)

// Schema is the columns of a row. It is immutable and safe for concurrent use.
type Schema struct {
	root      *node  // a NOT NULL STRUCT of the columns
	layout    string // names and types; schemas with the same layout share rows
	highestID int    // of any field ever, dropped ones included
	result    bool   // made by NewResultSchema
}

// NewSchema returns the schema of a dataset with these columns. It copies
// them, and numbers all fields from zero in the order they are written, nested
// ones included; any IDs given are ignored.
//
// Names must differ by more than case. _partition, _offset, _timestamp, _op and
// the names of Apache Paimon's system columns are reserved. A map's key can be
// of any type but ARRAY, MAP and STRUCT, and is made NOT NULL.
func NewSchema(fields []Field) (*Schema, error) { return numberedSchema(fields, false) }

// NewResultSchema is NewSchema for rows that are shown and not stored, such as
// a query's result. It allows the reserved names.
func NewResultSchema(fields []Field) (*Schema, error) { return numberedSchema(fields, true) }

func numberedSchema(fields []Field, result bool) (*Schema, error) {
	fields, err := validColumns(fields, result)
	if err != nil {
		return nil, err
	}
	highestID := -1
	eachField(&Type{Fields: fields}, func(f *Field) {
		highestID++
		f.ID = highestID
	})
	return assemble(fields, highestID, result), nil
}

// NewSchemaWithIDs is NewSchema for fields that have their IDs already, as after
// a change of schema. The IDs must differ, and lie from 0 to highestID.
func NewSchemaWithIDs(fields []Field, highestID int) (*Schema, error) {
	return identifiedSchema(fields, highestID, false)
}

func identifiedSchema(fields []Field, highestID int, result bool) (*Schema, error) {
	fields, err := validColumns(fields, result)
	if err != nil {
		return nil, err
	}
	used := map[int]bool{}
	eachField(&Type{Fields: fields}, func(f *Field) {
		if f.ID < 0 || f.ID > highestID || used[f.ID] {
			err = columnError(f.Name, "field ID %d is used twice or is not from 0 to %d", f.ID, highestID)
		}
		used[f.ID] = true
	})
	if err != nil {
		return nil, err
	}
	return assemble(fields, highestID, result), nil
}

func assemble(fields []Field, highestID int, result bool) *Schema {
	record := &Type{Kind: KindStruct, NotNull: true, Fields: fields}
	root := compile(record)
	root.top = true
	return &Schema{root: root, layout: record.String(), highestID: highestID, result: result}
}

// Fields returns a copy of the columns, in order.
func (s *Schema) Fields() []Field { return s.root.typ.clone().Fields }

// HighestID returns the highest ID that any field has had, dropped ones included.
func (s *Schema) HighestID() int { return s.highestID }

// Index returns the position of the named column, ignoring case.
func (s *Schema) Index(name string) (int, bool) { return s.root.find(name) }

func (s *Schema) sharesRows(other *Schema) bool { return s == other || s.layout == other.layout }

// eachField visits the fields inside t, each before those inside it.
func eachField(t *Type, visit func(*Field)) {
	if t.Elem != nil {
		eachField(t.Elem, visit)
	}
	for i := range t.Fields {
		visit(&t.Fields[i])
		eachField(&t.Fields[i].Type, visit)
	}
}

// validColumns returns a checked deep copy of a schema's columns.
func validColumns(fields []Field, result bool) ([]Field, error) {
	countMax := ColumnsMax
	if result {
		countMax += len(metaColumns)
	}
	switch {
	case len(fields) == 0:
		return nil, errors.New("a schema needs at least one column")
	case len(fields) > countMax:
		return nil, fmt.Errorf("%d columns are over the limit of %d", len(fields), ColumnsMax)
	}
	for _, f := range fields {
		if !result && reserved(f.Name) {
			return nil, fmt.Errorf("the column name %q is reserved; choose another", shorten(f.Name))
		}
	}
	return validFields(fields, "", 0)
}

func reserved(name string) bool {
	name = strings.ToLower(name)
	return slices.Contains(metaColumns, name) || slices.Contains(paimonColumns, name) ||
		slices.ContainsFunc(paimonPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func validFields(fields []Field, prefix string, depth int) ([]Field, error) {
	copies := make([]Field, len(fields))
	seen := make(map[string]bool, len(fields))
	for i, f := range fields {
		path, folded := prefix+f.Name, strings.ToLower(f.Name)
		if err := checkName(f.Name); err != nil {
			return nil, columnError(path, "%v", err)
		}
		if seen[folded] {
			return nil, columnError(path, "duplicate name; names must differ by more than case")
		}
		seen[folded] = true
		t, err := validType(&f.Type, path, depth)
		if err != nil {
			return nil, err
		}
		copies[i] = Field{ID: f.ID, Name: f.Name, Type: *t}
	}
	return copies, nil
}

func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("a name cannot be empty")
	case len(name) > nameBytesMax:
		return fmt.Errorf("the name is over the limit of %d bytes", nameBytesMax)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("a name must be UTF-8 without control characters")
	}
	return nil
}

// validType returns a copy of t with only the parameters that its kind has.
// depth counts the nested types around it.
func validType(t *Type, path string, depth int) (*Type, error) {
	if t == nil || !t.Kind.valid() {
		return nil, columnError(path, "a type is missing")
	}
	valid := &Type{Kind: t.Kind, NotNull: t.NotNull}
	switch {
	case t.Kind == KindDecimal:
		if t.Precision < 1 || t.Precision > decimalDigitsMax {
			return nil, columnError(path, "the precision of %s must be from 1 to %d", t.spelling(), decimalDigitsMax)
		}
		if t.Scale < 0 || t.Scale > t.Precision {
			return nil, columnError(path, "the scale of %s must be from 0 to its precision", t.spelling())
		}
		valid.Precision, valid.Scale = t.Precision, t.Scale
	case t.Kind.timestamp():
		if t.Precision < 0 || t.Precision > fractionDigitsMax {
			return nil, columnError(path, "the precision of %s must be from 0 to %d", t.spelling(), fractionDigitsMax)
		}
		valid.Precision = t.Precision
	case t.Kind.nested():
		return valid, copyParts(valid, t, path, depth+1)
	}
	return valid, nil
}

// copyParts checks the types inside the nested type t and copies them to valid.
func copyParts(valid, t *Type, path string, depth int) (err error) {
	if depth > DepthMax {
		return columnError(path, "types are nested deeper than the limit of %d", DepthMax)
	}
	if t.Kind == KindStruct {
		if len(t.Fields) == 0 || len(t.Fields) > ColumnsMax {
			return columnError(path, "a STRUCT must have from 1 to %d fields", ColumnsMax)
		}
		valid.Fields, err = validFields(t.Fields, path+".", depth)
		return err
	}
	if t.Kind == KindMap {
		if t.Key != nil && t.Key.Kind.nested() {
			return columnError(path, "the key of a MAP cannot be an ARRAY, MAP or STRUCT")
		}
		if valid.Key, err = validType(t.Key, path, depth); err != nil {
			return err
		}
		valid.Key.NotNull = true
	}
	valid.Elem, err = validType(t.Elem, path, depth)
	return err
}

func columnError(path, format string, args ...any) error {
	return fmt.Errorf("column %q: %s", shorten(path), fmt.Sprintf(format, args...))
}
