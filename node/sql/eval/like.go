package eval

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tarnstore/tarn/node/sql/syntax"
)

// A likePattern is a pattern of LIKE, taken apart.
type likePattern struct {
	prefix []byte // with which every match starts
	exact  bool   // nothing else matches
	match  func(text []byte) bool
}

func (c *Compiler) like(e *syntax.Like) *Expr {
	at, args := site{e.Pos, string(e.Op)}, []*Expr{c.compile(e.Value), c.compile(e.Pattern)}
	if e.Op == syntax.OpRlike {
		return regexpLike(c, at, args)
	}
	c.pass(at, args, aString, aString)
	escape, _ := utf8.DecodeRuneInString(cmp.Or(e.Escape, `\`))
	fold := func(text []byte) []byte { return text }
	if e.Op == syntax.OpIlike {
		fold = bytes.ToLower
	}
	pattern := prepared(args[1], func(text string) (likePattern, error) { return parseLike(text, escape, fold) })
	at.name += string(escape)
	return c.strict(at, booleanType, args, func(args []Value) (Value, error) {
		p, err := pattern(args[1])
		return booleanValue(err == nil && p.match(fold(args[0].bytes))), err
	})
}

// likeOf returns the pattern of e, if e is a LIKE with a constant one.
func likeOf(e *Expr) (likePattern, bool) {
	escape, isLike := strings.CutPrefix(e.op, string(syntax.OpLike))
	if !isLike || !e.args[1].known {
		return likePattern{}, false
	}
	p, err := parseLike(string(e.args[1].value.bytes), []rune(escape)[0], bytes.Clone)
	return p, err == nil
}

func parseLike(pattern string, escape rune, fold func([]byte) []byte) (likePattern, error) {
	if len(pattern) > patternBytesMax {
		return likePattern{}, errLongPattern
	}
	texts, wildcards, escaped := [][]byte{nil}, []byte{}, false // a text before and after each wildcard
	for _, r := range pattern {
		switch {
		case escaped && r != escape && r != '%' && r != '_':
			return likePattern{}, fmt.Errorf("in a pattern of LIKE, %c can only come before %%, _ or itself", escape)
		case !escaped && r == escape:
			escaped = true
		case !escaped && (r == '%' || r == '_'):
			texts, wildcards = append(texts, nil), append(wildcards, byte(r))
		default:
			texts[len(texts)-1], escaped = utf8.AppendRune(texts[len(texts)-1], r), false
		}
	}
	if escaped {
		return likePattern{}, fmt.Errorf("a pattern of LIKE cannot end with its escape character %c", escape)
	}
	for i, text := range texts {
		texts[i] = fold(text)
	}
	p := likePattern{prefix: texts[0], exact: len(wildcards) == 0}
	if !bytes.ContainsRune(wildcards, '_') {
		p.match = func(text []byte) bool { return hasInOrder(text, texts) }
		return p, nil
	}
	expression := []byte("(?s)^" + regexp.QuoteMeta(string(texts[0])))
	for i, wildcard := range wildcards {
		if expression = append(expression, '.'); wildcard == '%' {
			expression = append(expression, '*')
		}
		expression = append(expression, regexp.QuoteMeta(string(texts[i+1]))...)
	}
	compiled, err := regexp.Compile(string(expression) + "$")
	p.match = compiled.Match
	return p, err
}

// hasInOrder reports whether text is the parts, with anything between them.
func hasInOrder(text []byte, parts [][]byte) bool {
	text, found := bytes.CutPrefix(text, parts[0])
	if len(parts) == 1 {
		return found && len(text) == 0
	}
	for i := 1; found && i < len(parts)-1; i++ {
		_, text, found = bytes.Cut(text, parts[i])
	}
	return found && bytes.HasSuffix(text, parts[len(parts)-1])
}
