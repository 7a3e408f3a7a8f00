package fit

import (
	"fmt"
	"strings"

	"github.com/tarnstore/tarn/log/row"
)

// Limits on a whole schema, at every depth together.
const (
	TypesMax     = 20_000
	NameBytesMax = 4 << 20
)

// Errors for schemas past a limit.
var (
	ErrTypes = fmt.Errorf("the schema is over the limit of %d types, at most %d of them columns", TypesMax, row.ColumnsMax)
	ErrNames = fmt.Errorf("the schema is over the limit of %d MiB of names", NameBytesMax>>20)
	ErrDepth = fmt.Errorf("types are nested deeper than the limit of %d", row.DepthMax)
)

// Columns checks a file's columns, and returns a copy with IDs.
func Columns(fields []row.Field) ([]row.Field, error) {
	own := 0
	for _, f := range fields {
		if !strings.HasPrefix(f.Name, "_") { // an export may add _offset and the like to a full row
			own++
		}
	}
	if own > row.ColumnsMax {
		return nil, fmt.Errorf("%d columns are over the limit of %d", len(fields), row.ColumnsMax)
	}
	schema, err := row.NewResultSchema(fields)
	if err != nil {
		return nil, err
	}
	return schema.Fields(), nil
}

// CanBeKey reports whether a MAP can have keys of type t.
func CanBeKey(t row.Type) bool { return t.Elem == nil && t.Kind != row.KindStruct }

// Array returns the type of an ARRAY.
func Array(elem row.Type) row.Type { return row.Type{Kind: row.KindArray, Elem: &elem} }

// Map returns the type of a MAP.
func Map(key, value row.Type) row.Type {
	key.NotNull = true
	return row.Type{Kind: row.KindMap, Key: &key, Elem: &value}
}
