package syntax

import (
	"strconv"
	"strings"

	"github.com/tarnstore/tarn/log/suggest"
)

// Limits on statements. Those on types and columns come from package row.
const (
	StatementBytesMax = 16 << 20 // for each statement, with the comments before it
	ExprDepthMax      = 200      // operators, calls and parentheses above a value

	// ExprOperandsMax bounds the memory to compute one statement's expressions, or one
	// value of VALUES, which if it is all ARRAY(1,1,1,...) would run to gigabytes.
	ExprOperandsMax = 1_000_000
)

// Parse returns the statements in text, which ";" separates. Any error is an
// [*Error]. The statements share memory with text.
func Parse(text string) (statements []Statement, err error) {
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case failure:
			statements, err = nil, caught.err
		default:
			panic(caught)
		}
	}()
	checkSizes(text)
	p := &parser{text: text}
	p.advance()
	for p.token.kind != tokenEnd {
		if p.token.is(";") {
			p.advance()
			continue
		}
		p.operands = 0
		statements = append(statements, p.statement())
		if p.token.kind != tokenEnd {
			p.expect(";")
		}
	}
	return statements, nil
}

// checkSizes refuses an oversized statement before any tree is built.
func checkSizes(text string) {
	for start := 0; len(text)-start > StatementBytesMax; {
		window := text[:start+StatementBytesMax+len(";")]
		first := scan(window, start)
		t := first
		for !t.is(";") {
			if t.kind == tokenEnd {
				fail(first.pos, "the statement is larger than the limit of %d MiB; split it, or load rows with tarn write",
					StatementBytesMax>>20)
			}
			t = scan(window, t.end())
		}
		start = t.end()
	}
}

// failure unwinds the parser to Parse, so that grammar rules need not pass
// errors along.
type failure struct{ err *Error }

func fail(pos Pos, format string, args ...any) {
	panic(failure{Errorf(pos, format, args...)})
}

type parser struct {
	text  string
	token token // the first token not yet consumed
	end   int   // of the last token consumed

	// tried lists the keywords and symbols that token failed to be, which are
	// just the ones to offer if it turns out to be a mistake.
	tried []string

	inJob      bool
	queries    int // of the job
	typeDepth  int
	exprDepth  int // expressions begun and not yet finished
	exprHeight int // of the tallest finished operand of the current expression
	operands   int // toward ExprOperandsMax
}

// advance consumes the current token and returns it.
func (p *parser) advance() token {
	consumed := p.token
	p.token, p.end, p.tried = p.peek(), consumed.end(), p.tried[:0]
	if p.token.kind == tokenUnclosed {
		failUnclosed(p.token)
	}
	return consumed
}

func failUnclosed(t token) {
	switch t.text[0] {
	case '/':
		fail(t.pos, "this comment is never closed with */")
	case '`':
		fail(t.pos, "this name is never closed with a backtick")
	}
	fail(t.pos, `this string is never closed; inside one, write a quote as \' and a backslash as \\`)
}

func (p *parser) peek() token { return scan(p.text, p.token.end()) }

// accept consumes the current token if it is one of the spellings. Only the
// first is offered in errors; the others are its synonyms.
func (p *parser) accept(spellings ...string) bool {
	for _, spelling := range spellings {
		if p.token.is(spelling) {
			p.advance()
			return true
		}
	}
	p.tried = append(p.tried, spellings[0])
	return false
}

// acceptPair consumes two keywords or nothing, for when the first could also be
// a name.
func (p *parser) acceptPair(first, second string) bool {
	return p.token.is(first) && p.peek().is(second) && p.accept(first) && p.accept(second)
}

// acceptBeforeName consumes an optional keyword, unless it is itself the name.
func (p *parser) acceptBeforeName(keyword string) bool {
	return p.token.is(keyword) && p.peek().isName() && p.accept(keyword)
}

// expect consumes the spellings in order.
func (p *parser) expect(spellings ...string) {
	for _, spelling := range spellings {
		if !p.accept(spelling) {
			p.failUntried()
		}
	}
}

// failUntried reports that the current token is none of those tried.
func (p *parser) failUntried() {
	choices := make([]string, len(p.tried))
	for i, spelling := range p.tried {
		choices[i] = spelling
		if wordSize(spelling) == 0 {
			choices[i] = strconv.Quote(spelling)
		}
	}
	wanted := choices[len(choices)-1]
	if len(choices) > 1 {
		wanted = strings.Join(choices[:len(choices)-1], ", ") + " or " + wanted
	}
	p.failExpected(wanted)
}

// failExpected reports that the current token is not what the grammar needs.
func (p *parser) failExpected(wanted string) {
	found, hint := `"`+Excerpt(p.token.text)+`"`, ""
	switch p.token.kind {
	case tokenEnd:
		found = "the end of the text"
	case tokenString:
		found = "the string " + Excerpt(p.token.text)
	case tokenWord:
		hint = suggest.Hint(p.token.text, p.tried)
	case tokenSymbol:
		requireUTF8(p.token)
		found = strconv.Quote(p.token.text)
	}
	fail(p.token.pos, "expected %s, found %s%s", wanted, found, hint)
}

// list parses one or more items, separated by commas, between two symbols.
func (p *parser) list(opening, closing string, item func()) {
	p.expect(opening)
	p.separated(item)
	p.expect(closing)
}

func (p *parser) separated(item func()) {
	for item(); p.accept(","); {
		item()
	}
}

// textFrom returns the source from pos through the last token consumed.
func (p *parser) textFrom(pos Pos) string { return p.text[pos:p.end] }

// stringLiteral consumes a string, which an error calls what.
func (p *parser) stringLiteral(what string) string {
	if p.token.kind != tokenString {
		p.failExpected(what + " in quotes")
	}
	return unquote(p.advance())
}
