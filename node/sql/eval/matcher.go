package eval

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	regexpsyntax "regexp/syntax"
	"sync"
	"unicode/utf8"

	"github.com/tarnstore/tarn/node/sql/syntax"
)

// matchesMax bounds the list of the matches in one text, each group counting as one.
const matchesMax = 1 << 20

// A matcher is a regular expression that knows its cost.
type matcher struct {
	*regexp.Regexp
	stepsPerByte int

	// resumed is any character and then the expression, as group 1. Package regexp cannot start
	// inside a text, and ^ and \b must see what comes before.
	resumed func() (*regexp.Regexp, error)
}

func compileRegexp(pattern string) (*matcher, error) {
	if len(pattern) > patternBytesMax {
		return nil, errLongPattern
	}
	parsed, err := regexpsyntax.Parse(pattern, regexpsyntax.Perl)
	if mistake, ok := errors.AsType[*regexpsyntax.Error](err); ok {
		return nil, fmt.Errorf("the regular expression is not valid RE2: %s: %s", mistake.Code, syntax.Excerpt(mistake.Expr))
	} else if err != nil {
		return nil, err
	}
	program, err := regexpsyntax.Compile(parsed.Simplify())
	if err != nil {
		return nil, err
	}
	const boundsCopiedPerStep = 32
	m := &matcher{stepsPerByte: len(program.Inst) * (1 + program.NumCap/boundsCopiedPerStep)}
	m.resumed = sync.OnceValues(func() (*regexp.Regexp, error) {
		if resumed, err := regexp.Compile(`(?s:.)(` + pattern + `)`); err == nil {
			return resumed, nil
		}
		return regexp.Compile(`(?s:.)(` + pattern + `\E)`) // it ends inside \Q
	})
	m.Regexp, err = regexp.Compile(pattern)
	return m, err
}

// allMatches finds what Java does, which includes an empty match right after another match.
func (m *matcher) allMatches(text []byte) (matches [][]int, err error) {
	most, meter := matchesMax/(1+m.NumSubexp()), &meteredText{readsLeft: stepsMax / m.stepsPerByte}
	for match := m.FindSubmatchIndex(text); match != nil; {
		if matches = append(matches, match); len(matches) > most {
			return nil, fmt.Errorf("the pattern matches more often than the limit of %d in one text", most)
		}
		previous := match[1]
		if match[0] < match[1] {
			_, size := utf8.DecodeLastRune(text[:previous])
			previous -= size
		}
		if match, err = m.matchAfter(text, previous, meter); err != nil {
			return nil, err
		}
	}
	return matches, nil
}

// matchAfter returns the first match that starts after the character at previous. Each search
// may read to the end, so those of a long text are metered.
func (m *matcher) matchAfter(text []byte, previous int, meter *meteredText) (match []int, _ error) {
	resumed, err := m.resumed()
	if err != nil {
		return nil, errors.New("the regular expression is too complex")
	}
	if checkWork(len(text), len(text)*m.stepsPerByte) == nil {
		match = resumed.FindSubmatchIndex(text[previous:])
	} else {
		meter.text.Reset(text[previous:])
		match = resumed.FindReaderSubmatchIndex(meter)
	}
	if meter.readsLeft < 0 {
		return nil, errWork
	} else if match == nil {
		return nil, nil
	}
	for i, bound := range match {
		if bound >= 0 {
			match[i] += previous
		}
	}
	return match[2:], nil
}

// A meteredText ends early once it has been read too often.
type meteredText struct {
	text      bytes.Reader
	readsLeft int
}

func (m *meteredText) ReadRune() (rune, int, error) {
	if m.readsLeft--; m.readsLeft < 0 {
		return 0, 0, io.EOF
	}
	return m.text.ReadRune()
}
