package row

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// jsonScanner splits JSON into tokens. encoding/json would allocate for each
// one, and replace bad UTF-8 and lone surrogates where we must refuse them.
type jsonScanner struct {
	text string
	at   int
}

type jsonSyntaxError struct{ message string }

func (e *jsonSyntaxError) Error() string { return e.message }

func (in *jsonScanner) expected(what string) error {
	found := "the end"
	if in.at < len(in.text) {
		found = strconv.Quote(shorten(in.text[in.at:]))
	}
	return &jsonSyntaxError{fmt.Sprintf("invalid JSON at byte %d: expected %s, found %s", in.at+1, what, found)}
}

// peek skips white space and returns the next byte, or 0 at the end.
func (in *jsonScanner) peek() byte {
	for ; in.at < len(in.text); in.at++ {
		if c := in.text[in.at]; c > ' ' || c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return c
		}
	}
	return 0
}

func (in *jsonScanner) done() bool { return in.peek() == 0 && in.at == len(in.text) }

func (in *jsonScanner) skip(c byte) bool {
	if in.peek() != c {
		return false
	}
	in.at++
	return true
}

// more moves to the next item of an object or array, if there is one: past the
// opening bracket for the first, and past a comma for the others.
func (in *jsonScanner) more(closing byte, first bool) bool {
	if first {
		in.at++
		return in.peek() != closing
	}
	return in.skip(',')
}

func (in *jsonScanner) close(closing byte) error {
	if !in.skip(closing) {
		return in.expected(fmt.Sprintf("a comma or %c", closing))
	}
	return nil
}

// key reads a name and its colon.
func (in *jsonScanner) key() (string, error) {
	if in.peek() != '"' {
		return "", in.expected("a name in double quotes")
	}
	name, err := in.string()
	if err == nil && !in.skip(':') {
		return "", in.expected("a colon")
	}
	return name, err
}

// word reads a number, true, false or null. It also takes NaN and Infinity,
// which are not JSON but which Python writes.
func (in *jsonScanner) word() (string, error) {
	end := in.at
	for end < len(in.text) && numberOrWordByte(in.text[end]) {
		end++
	}
	word := in.text[in.at:end]
	switch word {
	case "null", "true", "false", "NaN", "Infinity", "-Infinity":
	default:
		if !jsonNumber(word) {
			return "", in.expected("a value")
		}
	}
	in.at = end
	return word, nil
}

func numberOrWordByte(c byte) bool { return wordByte(c) || c == '.' || c == '-' || c == '+' }

func jsonNumber(s string) bool {
	whole, s := cutDigits(strings.TrimPrefix(s, "-"))
	if whole == "" || whole[0] == '0' && len(whole) > 1 {
		return false
	}
	if s != "" && s[0] == '.' {
		var fraction string
		if fraction, s = cutDigits(s[1:]); fraction == "" {
			return false
		}
	}
	_, ok := parseExponent(s)
	return ok
}

// string reads the string that starts at the next byte. The result may be bad
// UTF-8, which is refused later, by code that knows the column.
func (in *jsonScanner) string() (string, error) {
	in.at++
	var unescaped []byte
	for {
		plain := in.plainRun()
		switch {
		case in.at == len(in.text) || in.text[in.at] < ' ':
			return "", in.expected("a closing quote")
		case in.text[in.at] == '"':
			if in.at++; unescaped == nil {
				return plain, nil
			}
			return string(append(unescaped, plain...)), nil
		}
		var ok bool
		if unescaped, ok = in.unescape(append(unescaped, plain...)); !ok {
			return "", in.expected(`an escape such as \n or \u00e9`)
		}
	}
}

// plainRun reads up to a quote, a backslash or a control character.
func (in *jsonScanner) plainRun() string {
	rest := in.text[in.at:]
	size := 0
	for size < len(rest) && rest[size] >= ' ' && rest[size] != '"' && rest[size] != '\\' {
		size++
	}
	in.at += size
	return rest[:size]
}

// unescape appends what the escape at the next byte stands for.
func (in *jsonScanner) unescape(dst []byte) ([]byte, bool) {
	if in.at+1 < len(in.text) {
		if i := strings.IndexByte(`"\/bfnrt`, in.text[in.at+1]); i >= 0 {
			in.at += 2
			return append(dst, "\"\\/\b\f\n\r\t"[i]), true
		}
	}
	r, ok := in.codeUnit()
	if !ok || !utf16.IsSurrogate(r) {
		return utf8.AppendRune(dst, r), ok
	}
	low, _ := in.codeUnit()
	if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
		return utf8.AppendRune(dst, pair), true
	}
	// Spelled as if it were a character, a lone surrogate is bad UTF-8.
	return append(dst, 0xe0|byte(r>>12), 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f), true
}

// codeUnit reads \uXXXX.
func (in *jsonScanner) codeUnit() (rune, bool) {
	const size = len(`\u0000`)
	rest := in.text[in.at:]
	if len(rest) < size || !strings.HasPrefix(rest, `\u`) {
		return 0, false
	}
	unit, err := strconv.ParseUint(rest[2:size], 16, 16)
	if err != nil {
		return 0, false
	}
	in.at += size
	return rune(unit), true
}

// nestedPreview returns about the object or array at the next byte, to be shown
// in a message. Brackets inside strings may mislead it.
func (in *jsonScanner) nestedPreview() string {
	rest, depth := in.text[in.at:], 0
	for i := range min(len(rest), shownBytesMax) {
		switch rest[i] {
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return rest[:i+1]
			}
		}
	}
	return rest
}
