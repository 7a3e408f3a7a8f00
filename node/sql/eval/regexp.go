package eval

import (
	"fmt"

	"github.com/tarnstore/tarn/log/row"
)

const patternBytesMax = 16 << 10

var errLongPattern = fmt.Errorf("the pattern is longer than the limit of %d KiB", patternBytesMax>>10)

var patternFunctions = map[string]function{
	"regexp_like":    {2, 2, regexpLike},
	"regexp_extract": {2, 3, matching(stringType, regexpExtract, aWhole)},
	"regexp_replace": {3, 3, matching(stringType, regexpReplace, aString)},
	"split":          {2, 3, matching(textsType, split, aWhole)},
}

var textsType = arrayOf(stringType)

var regexpLike = matching(booleanType, func(pattern *matcher, args []Value) (Value, error) {
	return booleanValue(pattern.Match(args[0].bytes)), nil
})

// matching builds a function of a text, a regular expression, and perhaps more.
func matching(result row.Type, f func(*matcher, []Value) (Value, error), more ...parameter) builder {
	return func(c *Compiler, at site, args []*Expr) *Expr {
		c.pass(at, args, append([]parameter{aString, aString}, more...)...)
		pattern := prepared(args[1], compileRegexp)
		return c.strict(at, result, args, func(args []Value) (Value, error) {
			compiled, err := pattern(args[1])
			if err == nil {
				err = checkWork(len(args[0].bytes), compiled.stepsPerByte)
			}
			if err != nil {
				return Value{}, err
			}
			return f(compiled, args)
		})
	}
}

// group returns what a group matched, which is nothing if it took no part.
func group(pattern *matcher, text []byte, match []int, number int) ([]byte, error) {
	if number < 0 || number > pattern.NumSubexp() {
		return nil, fmt.Errorf("the pattern has no group %d; 0 is the whole match", number)
	} else if match == nil || match[2*number] < 0 {
		return nil, nil
	}
	return text[match[2*number]:match[2*number+1]], nil
}

func regexpExtract(pattern *matcher, args []Value) (Value, error) {
	text, err := group(pattern, args[0].bytes, pattern.FindSubmatchIndex(args[0].bytes), wholeOr(args, 2, 1))
	return stringValue(text), err
}

// regexpReplace reads the replacement as Java does: $1 is a group, and a backslash quotes.
func regexpReplace(pattern *matcher, args []Value) (Value, error) {
	text, replacement := args[0].bytes, args[2].bytes
	matches, err := pattern.allMatches(text)
	if err == nil {
		err = checkWork(len(matches), len(replacement))
	}
	if err != nil {
		return Value{}, err
	}
	var out []byte
	copied := 0
	for _, match := range matches {
		out, copied = append(out, text[copied:match[0]]...), match[1]
		for i := 0; i < len(replacement); i++ {
			part := replacement[i : i+1]
			if next := i + 1; next < len(replacement) && part[0] == '\\' {
				part, i = replacement[next:next+1], next
			} else if next < len(replacement) && part[0] == '$' && replacement[next]-'0' <= 9 {
				number, digits := groupNumber(replacement[next:], pattern.NumSubexp())
				if part, err = group(pattern, text, match, number); err != nil {
					return Value{}, err
				}
				i += digits
			}
			if out = append(out, part...); len(out) > row.SizeMax {
				return Value{}, errOversized
			}
		}
	}
	return stringValue(append(out, text[copied:]...)), nil
}

// groupNumber reads the digits that start text: the first, and then as many as still name a group.
func groupNumber(text []byte, groups int) (number, digits int) {
	for ; digits < len(text) && text[digits]-'0' <= 9; digits++ {
		longer := 10*number + int(text[digits]-'0')
		if digits > 0 && longer > groups {
			break
		}
		number = longer
	}
	return number, digits
}

func split(pattern *matcher, args []Value) (Value, error) {
	text, partsMax := args[0].bytes, wholeOr(args, 2, 0)
	matches, err := pattern.allMatches(text)
	if err != nil {
		return Value{}, err
	}
	out, start := collection{t: &textsType}, 0
	for _, match := range matches {
		if out.count == partsMax-1 {
			break
		} else if match[1] == 0 || match[0] == len(text) {
			continue // an empty match at either end splits nothing off
		}
		if err := out.add(stringValue(text[start:match[0]])); err != nil {
			return Value{}, err
		}
		start = match[1]
	}
	err = out.add(stringValue(text[start:]))
	return out.value(), err
}
