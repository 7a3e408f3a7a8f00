package row

import (
	"fmt"
	"slices"
	"strings"
)

// Limits on rows and schemas.
const (
	SizeMax    = 8 << 20 // bytes in one encoded row
	ColumnsMax = 2000    // columns in a schema, and fields in one STRUCT
	DepthMax   = 32      // ARRAY, MAP and STRUCT types inside one another
)

// Kind is a type without its parameters.
type Kind uint8

// The kinds of type that a column can have.
const (
	KindBoolean Kind = iota + 1
	KindTinyInt
	KindSmallInt
	KindInt
	KindBigInt
	KindFloat
	KindDouble
	KindDecimal
	KindString
	KindBinary
	KindDate
	KindTimestamp
	KindTimestampLTZ
	KindArray
	KindMap
	KindStruct
)

// kindNames are part of the stored form of a schema.
var kindNames = [...]string{
	KindBoolean:      "BOOLEAN",
	KindTinyInt:      "TINYINT",
	KindSmallInt:     "SMALLINT",
	KindInt:          "INT",
	KindBigInt:       "BIGINT",
	KindFloat:        "FLOAT",
	KindDouble:       "DOUBLE",
	KindDecimal:      "DECIMAL",
	KindString:       "STRING",
	KindBinary:       "BINARY",
	KindDate:         "DATE",
	KindTimestamp:    "TIMESTAMP",
	KindTimestampLTZ: "TIMESTAMP_LTZ",
	KindArray:        "ARRAY",
	KindMap:          "MAP",
	KindStruct:       "STRUCT",
}

// String returns the kind's name in SQL.
func (k Kind) String() string {
	if !k.valid() {
		return fmt.Sprintf("Kind(%d)", uint8(k))
	}
	return kindNames[k]
}

func (k Kind) valid() bool     { return k >= KindBoolean && k <= KindStruct }
func (k Kind) integer() bool   { return k >= KindTinyInt && k <= KindBigInt }
func (k Kind) float() bool     { return k == KindFloat || k == KindDouble }
func (k Kind) numeric() bool   { return k >= KindTinyInt && k <= KindDecimal }
func (k Kind) timestamp() bool { return k == KindTimestamp || k == KindTimestampLTZ }
func (k Kind) temporal() bool  { return k == KindDate || k.timestamp() }
func (k Kind) nested() bool    { return k >= KindArray }

// Type is the type of a column, or of a part of one.
type Type struct {
	Kind    Kind
	NotNull bool

	// Precision is the number of digits of a DECIMAL (1 to 38), or of a
	// timestamp's fraction of a second (0 to 6). It has no default: zero on a
	// timestamp means whole seconds.
	Precision int
	// Scale is how many of a DECIMAL's digits follow the point.
	Scale int

	Key    *Type   // of a MAP; keys are never null
	Elem   *Type   // the element of an ARRAY, or the value of a MAP
	Fields []Field // of a STRUCT
}

// Field is a column, or a field of a STRUCT.
type Field struct {
	// ID identifies the field for good, whatever its name or position becomes.
	// NewSchema assigns it.
	ID   int
	Name string
	Type Type
}

// String returns the type as SQL spells it, such as ARRAY<INT NOT NULL>.
func (t Type) String() string {
	if t.NotNull {
		return t.spelling() + " NOT NULL"
	}
	return t.spelling()
}

// spelling is String without the outermost NOT NULL.
func (t *Type) spelling() string {
	switch {
	case t == nil:
		return "?"
	case t.Kind == KindDecimal:
		return fmt.Sprintf("DECIMAL(%d, %d)", t.Precision, t.Scale)
	case t.Kind.timestamp():
		return fmt.Sprintf("%s(%d)", t.Kind, t.Precision)
	case t.Kind == KindArray:
		return fmt.Sprintf("ARRAY<%v>", t.Elem)
	case t.Kind == KindMap:
		return fmt.Sprintf("MAP<%s, %v>", t.Key.spelling(), t.Elem)
	case t.Kind == KindStruct:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = QuoteName(f.Name) + ": " + f.Type.String()
		}
		return "STRUCT<" + strings.Join(fields, ", ") + ">"
	}
	return t.Kind.String()
}

// clone returns a copy of t that shares no memory with it.
func (t Type) clone() Type {
	if t.Key != nil {
		t.Key = new(t.Key.clone())
	}
	if t.Elem != nil {
		t.Elem = new(t.Elem.clone())
	}
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = t.Fields[i].Type.clone()
	}
	return t
}

// QuoteName returns name as SQL spells it: unchanged if it is a plain
// identifier, and otherwise in backticks, with its own backticks doubled.
func QuoteName(name string) string {
	if plainName(name) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

// plainName reports whether name matches [A-Za-z_][A-Za-z0-9_]*.
func plainName(name string) bool {
	for i := range len(name) {
		if !wordByte(name[i]) {
			return false
		}
	}
	return name != "" && !digit(name[0])
}

func digit(c byte) bool { return c-'0' <= 9 }

func wordByte(c byte) bool { return c == '_' || digit(c) || (c|0x20)-'a' < 26 }
