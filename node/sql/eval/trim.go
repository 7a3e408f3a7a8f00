package eval

import (
	"bytes"
	"fmt"
	"slices"
)

// trimmedBytesMax bounds a set that is sorted for each row.
const trimmedBytesMax = 1024

// trimming makes a function of a text, and perhaps the characters to take off it.
func trimming(trim func(text []byte, unwanted func(rune) bool) []byte) function {
	return simple(stringType, func(args []Value) (Value, error) {
		if len(args) == 1 {
			return stringValue(trim(args[0].bytes, func(r rune) bool { return r == ' ' })), nil
		} else if len(args[1].bytes) > trimmedBytesMax {
			return Value{}, fmt.Errorf("the characters to trim take more than the limit of %d bytes", trimmedBytesMax)
		}
		unwanted := bytes.Runes(args[1].bytes)
		slices.Sort(unwanted)
		return stringValue(trim(args[0].bytes, func(r rune) bool {
			_, found := slices.BinarySearch(unwanted, r)
			return found
		})), nil
	}, aString, aString).lastOptional()
}

// reversed makes f take its arguments in the opposite order.
func (f function) reversed() function {
	build := f.build
	f.build = func(c *Compiler, at site, args []*Expr) *Expr {
		slices.Reverse(args)
		return build(c, at, args)
	}
	return f
}
