package eval

import (
	"bytes"
	"unicode/utf8"
)

// translate replaces each character of the second argument by the third's at that position, or
// by nothing if the third is too short.
func translate(args []Value) (Value, error) {
	if len(args[1].bytes) > patternBytesMax {
		return Value{}, errLongPattern
	}
	replacements, rest := map[rune]rune{}, args[2].bytes
	for _, from := range string(args[1].bytes) {
		to, size := utf8.DecodeRune(rest)
		if rest = rest[size:]; size == 0 {
			to = -1
		}
		if _, taken := replacements[from]; !taken {
			replacements[from] = to
		}
	}
	return stringValue(bytes.Map(func(r rune) rune {
		if to, ok := replacements[r]; ok {
			return to
		}
		return r
	}, args[0].bytes)), nil
}
