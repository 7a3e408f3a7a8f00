package syntax

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// QuoteIdent always adds backticks, so unlike row.QuoteName it suits a name that is a keyword.
func QuoteIdent(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// QuoteString returns a literal, on one line, that parses back as s. Bytes that
// are not UTF-8 become U+FFFD, since no SQL string can hold them.
func QuoteString(s string) string {
	var out strings.Builder
	out.WriteByte('\'')
	for _, r := range s {
		switch {
		case r == '\'' || r == '\\':
			out.WriteByte('\\')
			out.WriteRune(r)
		case r == '\n':
			out.WriteString(`\n`)
		case r == '\t':
			out.WriteString(`\t`)
		case unicode.IsControl(r):
			fmt.Fprintf(&out, `\u%04X`, r)
		default:
			out.WriteRune(r)
		}
	}
	out.WriteByte('\'')
	return out.String()
}

// simpleEscapes are Spark's. The backslash stays before % and _ for LIKE's sake,
// and is dropped before any character that is not listed.
var simpleEscapes = map[byte]string{
	'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`,
}

// unquote returns the value of a string token.
func unquote(t token) string {
	requireUTF8(t)
	quote := t.text[0]
	if !isQuote(quote) {
		return t.text[len("r'") : len(t.text)-1]
	}
	body := t.text[1 : len(t.text)-1]
	if strings.IndexByte(body, '\\') < 0 && strings.IndexByte(body, quote) < 0 {
		return body
	}
	var out strings.Builder
	out.Grow(len(body))
	for i := 0; i < len(body); {
		switch body[i] {
		case '\\':
			i += unescape(&out, body[i:], t.pos+Pos(1+i))
		case quote:
			out.WriteByte(quote)
			i += 2
		default:
			out.WriteByte(body[i])
			i++
		}
	}
	return out.String()
}

// unescape writes the meaning of the escape that starts s, and returns its size.
func unescape(out *strings.Builder, s string, pos Pos) int {
	r, size := numericEscape(s)
	if size == 0 {
		if meaning, ok := simpleEscapes[s[1]]; ok {
			out.WriteString(meaning)
		} else {
			out.WriteByte(s[1])
		}
		return 2
	}
	if utf16.IsSurrogate(r) {
		low, lowSize := numericEscape(s[size:])
		if pair := utf16.DecodeRune(r, low); pair != unicode.ReplacementChar {
			r, size = pair, size+lowSize
		}
	}
	if !utf8.ValidRune(r) {
		fail(pos, "%s is not a Unicode character", s[:size])
	}
	out.WriteRune(r)
	return size
}

// numericEscape reads \uXXXX, \UXXXXXXXX or the octal \000 to \177. The size is
// zero if s starts with none of them.
func numericEscape(s string) (r rune, size int) {
	var start, base int
	switch s[:min(len(s), 2)] {
	case `\u`:
		start, size, base = 2, 6, 16
	case `\U`:
		start, size, base = 2, 10, 16
	case `\0`, `\1`:
		start, size, base = 1, 4, 8
	default:
		return 0, 0
	}
	if len(s) < size {
		return 0, 0
	}
	code, err := strconv.ParseUint(s[start:size], base, 32)
	if err != nil {
		return 0, 0
	}
	return rune(min(code, unicode.MaxRune+1)), size
}

// unquoteName returns the name in a token between backticks.
func unquoteName(t token) string {
	requireUTF8(t)
	return strings.ReplaceAll(t.text[1:len(t.text)-1], "``", "`")
}

func requireUTF8(t token) {
	if utf8.ValidString(t.text) {
		return
	}
	for i, r := range t.text {
		if r == utf8.RuneError && !strings.HasPrefix(t.text[i:], string(utf8.RuneError)) {
			fail(t.pos+Pos(i), "byte 0x%02X is not UTF-8; save the text as UTF-8, or write bytes as X'...'", t.text[i])
		}
	}
}
