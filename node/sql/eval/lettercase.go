package eval

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// Unicode's full mappings can change a text's length: ß becomes SS.

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
}

func upper(text []byte) []byte {
	if isASCII(text) {
		return bytes.ToUpper(text)
	}
	return cases.Upper(language.Und).Bytes(text)
}

func lower(text []byte) []byte {
	if isASCII(text) {
		return bytes.ToLower(text)
	}
	return cases.Lower(language.Und).Bytes(text)
}

// caseless is lower with one sigma: a piece of a pattern cannot tell if its word ends there.
func caseless(text []byte) []byte {
	if text = lower(text); bytes.ContainsRune(text, 'ς') {
		return bytes.ReplaceAll(text, []byte("ς"), []byte("σ"))
	}
	return text
}

// initcap starts a word only after a space.
func initcap(text []byte) []byte {
	previous := ' '
	return bytes.Map(func(r rune) rune {
		if previous == ' ' {
			r = unicode.ToTitle(r)
		}
		previous = r
		return r
	}, lower(text))
}
