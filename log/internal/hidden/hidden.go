// Package hidden carries to package cell what package row can do but does not export, since
// its exports are promised for good. It is not public API.
package hidden

// AppendJSON is cell.AppendJSON, for an r that is a row.Row. Package row sets it.
var AppendJSON func(dst []byte, r any, bytesMax int) []byte

// Column is cell.Column.
type Column interface {
	// AppendText takes the form of a row.Text.
	AppendText(dst []byte, text string) ([]byte, error)
	AppendJSON(dst []byte, value string) ([]byte, error)
	AppendNull(dst []byte) ([]byte, error)
}

// Columns is cell.Columns, for a *row.Schema. Package row sets it.
var Columns func(schema any) []Column

// Adopt is a func(*row.Schema, []byte) (row.Row, error), for cell.Adopt. Package row sets it.
var Adopt any

// AppendObject is cell.AppendObject, for a *row.Schema. Package row sets it.
var AppendObject func(dst []byte, schema any, object string) ([]byte, error)
