package cell

import (
	"github.com/tarnstore/tarn/log/internal/hidden"
	"github.com/tarnstore/tarn/log/row"
)

// Column encodes the values of one column, with their null marks. Its errors name the column, and come with no bytes.
type Column = hidden.Column

// Columns returns a Column for each of a schema's.
func Columns(schema *row.Schema) []Column { return hidden.Columns(schema) }

// AppendObject is schema.AppendJSON, without a copy of the text.
func AppendObject(dst []byte, schema *row.Schema, object string) ([]byte, error) {
	return hidden.AppendObject(dst, schema, object)
}

var adopt = hidden.Adopt.(func(*row.Schema, []byte) (row.Row, error))

// Adopt makes a row of a valid value for each column, and checks only its size.
func Adopt(schema *row.Schema, data []byte) (row.Row, error) { return adopt(schema, data) }

// AppendJSON appends at most bytesMax of what r.AppendJSON would, and may end inside a character.
// Its cost goes by that limit, whereas a row's whole JSON can be hundreds of times the row's size.
func AppendJSON(dst []byte, r row.Row, bytesMax int) []byte {
	return hidden.AppendJSON(dst, r, bytesMax)
}
