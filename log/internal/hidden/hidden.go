// Package hidden carries to package cell what package row can do but does not export.
package hidden

// AppendJSON is cell.AppendJSON, for an r that is a row.Row. Package row sets it.
var AppendJSON func(dst []byte, r any, bytesMax int) []byte
