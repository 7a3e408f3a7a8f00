package cell

import (
	"github.com/tarnstore/tarn/log/internal/hidden"
	"github.com/tarnstore/tarn/log/row"
)

// AppendJSON appends at most bytesMax of what r.AppendJSON would, and may end inside a character.
// Its cost goes by that limit, whereas a row's whole JSON can be hundreds of times the row's size.
func AppendJSON(dst []byte, r row.Row, bytesMax int) []byte {
	return hidden.AppendJSON(dst, r, bytesMax)
}
