package syntax

import (
	"encoding/hex"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
)

// Split returns the number without its suffix, and the type that Spark's suffix
// gives it: Y, S, L, F, D or BD. The kind is zero if there is none.
func (n *Number) Split() (numeral string, kind row.Kind) {
	unsigned := strings.TrimPrefix(n.Text, "-")
	suffix := unsigned[numeralSize(unsigned):]
	return n.Text[:len(n.Text)-len(suffix)], kindsBySuffix[strings.ToUpper(suffix)]
}

var kindsBySuffix = map[string]row.Kind{
	"Y": row.KindTinyInt, "S": row.KindSmallInt, "L": row.KindBigInt,
	"F": row.KindFloat, "D": row.KindDouble, "BD": row.KindDecimal,
}

func (p *parser) number() string {
	t := p.advance()
	if isNumeral(t) {
		return t.text
	}
	numeral, kind := (&Number{Text: t.text}).Split()
	if kind == 0 || kind <= row.KindBigInt && strings.ContainsAny(numeral, ".eE") {
		fail(t.pos, "%s is not a number; if it is text, put it in quotes", Excerpt(t.text))
	}
	return t.text
}

// adjacentStrings joins strings that follow one another, as Spark does.
func (p *parser) adjacentStrings() string {
	first := unquote(p.advance())
	if p.token.kind != tokenString {
		return first
	}
	joined := []byte(first)
	for p.token.kind == tokenString {
		joined = append(joined, unquote(p.advance())...)
	}
	return string(joined)
}

// decodeHex reads X'...'. As in Spark, an odd digit count implies a leading zero.
func decodeHex(t token) []byte {
	digits := t.text[len("X'") : len(t.text)-1]
	if rest := strings.TrimLeft(digits, "0123456789abcdefABCDEF"); rest != "" {
		fail(Pos(t.end()-1-len(rest)), "X'...' takes only the hexadecimal digits 0-9 and A-F")
	}
	if len(digits)%2 == 1 {
		digits = "0" + digits
	}
	decoded, _ := hex.DecodeString(digits) // both of its errors were ruled out above
	return decoded
}

var timeLiteralNames = []string{"DATE", "TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ"}

func timeLiteralKind(word token) row.Kind {
	for _, name := range timeLiteralNames {
		if word.is(name) {
			return kindsByName[name]
		}
	}
	hint := suggest.Hint(word.text, append([]string{"INTERVAL"}, timeLiteralNames...))
	if hint == "" {
		hint = "; use CAST('...' AS type), or add a missing comma"
	}
	fail(word.pos, "%q cannot come before a string%s", Excerpt(word.text), hint)
	return 0
}
