package eval

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tarnstore/tarn/node/sql/syntax"
)

// A likePattern is a pattern of LIKE, taken apart.
type likePattern struct {
	prefix []byte // with which every match starts
	exact  bool   // nothing else matches

	stretches    []stretch // before and after each %
	stepsPerByte int
}

// A stretch is a part of a pattern without %: the texts before and after each _.
type stretch [][]byte

func (c *Compiler) like(e *syntax.Like) *Expr {
	value := c.compile(e.Value)
	if e.Pattern != nil {
		return c.negatedIf(e.Not, c.likeOne(e, value, c.compile(e.Pattern)))
	}
	tests := c.compileAll(e.Patterns)
	for i, pattern := range tests {
		tests[i] = c.negatedIf(e.Not, c.likeOne(e, value, pattern))
	}
	if e.All {
		return c.logical(e.Pos, syntax.OpAnd, tests)
	}
	return c.logical(e.Pos, syntax.OpOr, tests)
}

func (c *Compiler) likeOne(e *syntax.Like, args ...*Expr) *Expr {
	at := site{e.Pos, string(e.Op)}
	if e.Op == syntax.OpRlike {
		return regexpLike(c, at, args)
	}
	c.pass(at, args, aString, aString)
	escape, _ := utf8.DecodeRuneInString(cmp.Or(e.Escape, `\`))
	fold := func(text []byte) []byte { return text }
	if e.Op == syntax.OpIlike {
		fold = caseless
	}
	pattern := prepared(args[1], func(text string) (likePattern, error) { return parseLike(text, escape, fold) })
	at.name += string(escape)
	return c.strict(at, booleanType, args, func(args []Value) (Value, error) {
		p, err := pattern(args[1])
		if err == nil {
			err = checkWork(len(args[0].bytes), p.stepsPerByte)
		}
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
	p, start := likePattern{prefix: texts[0], exact: len(wildcards) == 0}, 0
	for i, wildcard := range wildcards {
		if wildcard != '%' {
			continue
		}
		s := stretch(texts[start : i+1])
		if start > 0 && len(s) > 1 { // it may be tried at every character
			p.stepsPerByte = max(p.stepsPerByte, s.length())
		}
		p.stretches, start = append(p.stretches, s), i+1
	}
	p.stretches = append(p.stretches, texts[start:])
	return p, nil
}

// match need not backtrack: the first place for a stretch leaves the most for the others.
func (p likePattern) match(text []byte) bool {
	text, found := p.stretches[0].cutPrefix(text)
	last := len(p.stretches) - 1
	if last == 0 {
		return found && len(text) == 0
	}
	for i := 1; found && i < last; i++ {
		text, found = p.stretches[i].cutThrough(text)
	}
	return found && p.stretches[last].ends(text)
}

// length counts the characters that s matches.
func (s stretch) length() int {
	count := len(s) - 1
	for _, text := range s {
		count += utf8.RuneCount(text)
	}
	return count
}

func (s stretch) cutPrefix(text []byte) (rest []byte, found bool) {
	text, found = bytes.CutPrefix(text, s[0])
	for i := 1; found && i < len(s); i++ {
		_, size := utf8.DecodeRune(text)
		text, found = bytes.CutPrefix(text[size:], s[i])
		found = found && size > 0
	}
	return text, found
}

// cutThrough returns what follows the first match of s.
func (s stretch) cutThrough(text []byte) (rest []byte, found bool) {
	for {
		at := bytes.Index(text, s[0])
		if at < 0 {
			return nil, false
		} else if rest, found = s.cutPrefix(text[at:]); found || at == len(text) {
			return rest, found
		}
		_, size := utf8.DecodeRune(text[at:])
		text = text[at+size:]
	}
}

func (s stretch) ends(text []byte) bool {
	start := len(text)
	for range s.length() {
		_, size := utf8.DecodeLastRune(text[:start])
		start -= size
	}
	_, found := s.cutPrefix(text[start:])
	return found
}
