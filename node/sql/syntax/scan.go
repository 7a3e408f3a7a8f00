package syntax

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const byteOrderMark = "\uFEFF"

type tokenKind uint8

const (
	tokenEnd        tokenKind = iota
	tokenWord                 // a keyword or an unquoted name
	tokenQuotedName           // `name`
	tokenNumber               // with any letters that follow it
	tokenString               // 'text', "text" or r'text'
	tokenBytes                // X'c0ffee'
	tokenSymbol               // an operator such as "<=", or any other single character
	tokenUnclosed             // a quote or comment that runs to the end of the text
)

// A token is a span of the source, quotes included. Scanning never fails or
// allocates; the parser decodes and judges the tokens that it reaches.
type token struct {
	kind tokenKind
	pos  Pos
	text string
}

func (t token) end() int { return int(t.pos) + len(t.text) }

// is reports whether t is the given keyword, in any case, or symbol. A quoted
// token never is, because its text includes the quotes.
func (t token) is(spelling string) bool {
	return len(t.text) == len(spelling) && strings.EqualFold(t.text, spelling)
}

func (t token) isName() bool { return t.kind == tokenWord || t.kind == tokenQuotedName }

// scan returns the first token at or after offset. The end token sits at offset
// itself, so that "expected more" points just past the last thing written.
func scan(text string, offset int) token {
	rest := skipBlank(text[offset:])
	if rest == "" {
		return token{kind: tokenEnd, pos: Pos(offset)}
	}
	kind, size := measure(rest)
	if size < 0 {
		kind, size = tokenUnclosed, len(rest)
	}
	return token{kind: kind, pos: Pos(len(text) - len(rest)), text: rest[:size]}
}

// skipBlank drops leading space and comments, but not an unclosed comment.
func skipBlank(s string) string {
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case unicode.IsSpace(r) || r == '\uFEFF':
		case strings.HasPrefix(s, "--"):
			if size = strings.IndexAny(s, "\r\n"); size < 0 {
				return ""
			}
		case strings.HasPrefix(s, "/*"):
			if size = commentSize(s); size < 0 {
				return s
			}
		default:
			return s
		}
		s = s[size:]
	}
	return s
}

// measure returns the kind and size of the token that starts s. Here and below,
// a negative size means that the token is never closed.
func measure(s string) (tokenKind, int) {
	first, size := utf8.DecodeRuneInString(s)
	second := byteAt(s, 1)
	switch {
	case isDigit(s[0]) || first == '.' && isDigit(second):
		return tokenNumber, numberSize(s)
	case isQuote(s[0]):
		return tokenString, quotedSize(s, true)
	case first == '`':
		return tokenQuotedName, quotedSize(s, false)
	case (first == 'r' || first == 'R') && isQuote(second):
		return tokenString, prefixedSize(s)
	case (first == 'x' || first == 'X') && isQuote(second):
		return tokenBytes, prefixedSize(s)
	case first == '_' || unicode.IsLetter(first):
		return tokenWord, wordSize(s)
	case first == '/' && second == '*':
		return tokenUnclosed, len(s)
	case strings.HasPrefix(s, "<=>"):
		return tokenSymbol, 3
	case first == '|' && second == '|', first == '<' && second == '>', second == '=' && strings.ContainsRune("<>=!", first):
		return tokenSymbol, 2
	}
	return tokenSymbol, size
}

// commentSize measures a /* */ comment. They nest, as in Spark.
func commentSize(s string) int {
	open := 0
	for i := 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			open++
			i++
		case "*/":
			open--
			i++
			if open == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// quotedSize measures text between quotes, in which a doubled quote is one.
func quotedSize(s string, backslashEscapes bool) int {
	quote := s[0]
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == '\\' && backslashEscapes, s[i] == quote && byteAt(s, i+1) == quote:
			i++
		case s[i] == quote:
			return i + 1
		}
	}
	return -1
}

// prefixedSize measures r'...' and X'...', which have no escapes at all.
func prefixedSize(s string) int {
	inside := strings.IndexByte(s[2:], s[1])
	if inside < 0 {
		return -1
	}
	return len("r''") + inside
}

func wordSize(s string) int {
	for i, r := range s {
		if r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) {
			return i
		}
	}
	return len(s)
}

func numberSize(s string) int {
	size := numeralSize(s)
	return size + wordSize(s[size:])
}

// numeralSize measures digits, a fraction and an exponent, without a suffix.
func numeralSize(s string) int {
	end := skipDigits(s, 0)
	if byteAt(s, end) == '.' {
		end = skipDigits(s, end+1)
	}
	if e := byteAt(s, end); e != 'e' && e != 'E' {
		return end
	}
	exponent := end + 1
	if sign := byteAt(s, exponent); sign == '+' || sign == '-' {
		exponent++
	}
	if !isDigit(byteAt(s, exponent)) {
		return end
	}
	return skipDigits(s, exponent)
}

func skipDigits(s string, i int) int {
	for isDigit(byteAt(s, i)) {
		i++
	}
	return i
}

func byteAt(s string, i int) byte {
	if i >= len(s) {
		return 0
	}
	return s[i]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isQuote(c byte) bool { return c == '\'' || c == '"' }
