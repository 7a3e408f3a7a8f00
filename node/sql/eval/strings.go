package eval

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/row"
)

const opStartsWith = "startswith"

// Lengths and positions count characters, from 1, except in a BINARY.
var stringFunctions = map[string]function{
	"lower":        mapping(lower),
	"lcase":        mapping(lower),
	"upper":        mapping(upper),
	"ucase":        mapping(upper),
	"reverse":      mapping(reverse),
	"trim":         trimming(bytes.TrimFunc).reversed(),
	"btrim":        trimming(bytes.TrimFunc),
	"ltrim":        trimming(bytes.TrimLeftFunc).reversed(),
	"rtrim":        trimming(bytes.TrimRightFunc).reversed(),
	"length":       simple(intType, length, someData),
	"char_length":  simple(intType, length, someData),
	"octet_length": simple(intType, func(args []Value) (Value, error) { return intValue(len(args[0].bytes)), nil }, someData),
	"substring":    {2, 3, substring},
	"substr":       {2, 3, substring},
	"left":         simple(stringType, left, aString, aWhole),
	"right":        simple(stringType, right, aString, aWhole),
	"lpad":         padding(true),
	"rpad":         padding(false),
	"repeat":       simple(stringType, repeat, aString, aWhole),
	"replace":      simple(stringType, replace, aString, aString, aString).lastOptional(),
	"split_part":   simple(stringType, splitPart, aString, aString, aWhole),
	"initcap":      mapping(initcap),
	"translate":    simple(stringType, translate, aString, aString, aString),
	"concat":       {1, many, concat},
	"concat_ws":    {1, many, concatWithSeparator},
	"instr":        simple(intType, func(args []Value) (Value, error) { return locate([]Value{args[1], args[0]}) }, aString, aString),
	"locate":       simple(intType, locate, aString, aString, aWhole).lastOptional(),
	"position":     simple(intType, locate, aString, aString, aWhole).lastOptional(),
	opStartsWith:   searching(bytes.HasPrefix),
	"endswith":     searching(bytes.HasSuffix),
	"contains":     searching(bytes.Contains),

	"substring_index": simple(stringType, substringIndex, aString, aString, aWhole),
	"get_json_object": {2, 2, getJSONObject},
	"to_json":         {1, 1, toJSON},
}

func mapping(f func([]byte) []byte) function {
	return simple(stringType, func(args []Value) (Value, error) { return stringValue(f(args[0].bytes)), nil }, aString)
}

func searching(f func(text, part []byte) bool) function {
	return simple(booleanType, func(args []Value) (Value, error) {
		return booleanValue(f(args[0].bytes, args[1].bytes)), nil
	}, aString, aString)
}

// textOr returns an optional argument.
func textOr(args []Value, i int, absent string) []byte {
	if i < len(args) {
		return args[i].bytes
	}
	return []byte(absent)
}

// wholeOr returns an optional count or position, limited so that sums of them cannot overflow.
func wholeOr(args []Value, i, absent int) int {
	if i < len(args) {
		return int(min(max(args[i].n, -1<<30), 1<<30))
	}
	return absent
}

func reverse(text []byte) []byte {
	reversed := make([]byte, 0, len(text))
	for len(text) > 0 {
		_, size := utf8.DecodeLastRune(text)
		reversed, text = append(reversed, text[len(text)-size:]...), text[:len(text)-size]
	}
	return reversed
}

func (v Value) length() int {
	if v.kind == row.KindBinary {
		return len(v.bytes)
	}
	return utf8.RuneCount(v.bytes)
}

// cut splits v after count characters, or as near to that as it can.
func (v Value) cut(count int) (before, after Value) {
	at := min(max(count, 0), len(v.bytes))
	if v.kind == row.KindString {
		for at = 0; count > 0 && at < len(v.bytes); count-- {
			_, size := utf8.DecodeRune(v.bytes[at:])
			at += size
		}
	}
	return Value{kind: v.kind, bytes: v.bytes[:at]}, Value{kind: v.kind, bytes: v.bytes[at:]}
}

func length(args []Value) (Value, error) { return intValue(args[0].length()), nil }

func substring(c *Compiler, at site, args []*Expr) *Expr {
	c.pass(at, args, someData, aWhole, aWhole)
	return c.strict(at, args[0].Type, args, func(args []Value) (Value, error) {
		start := wholeOr(args, 1, 0)
		if start > 0 {
			start--
		} else if start < 0 {
			start += args[0].length()
		}
		_, rest := args[0].cut(start)
		if len(args) > 2 {
			rest, _ = rest.cut(wholeOr(args, 2, 0) + min(start, 0))
		}
		return rest, nil
	})
}

func left(args []Value) (Value, error) {
	start, _ := args[0].cut(wholeOr(args, 1, 0))
	return start, nil
}

func right(args []Value) (Value, error) {
	_, end := args[0].cut(args[0].length() - wholeOr(args, 1, 0))
	return end, nil
}

func padding(before bool) function {
	return simple(stringType, func(args []Value) (Value, error) {
		pad, missing := stringValue(textOr(args, 2, " ")), wholeOr(args, 1, 0)-args[0].length()
		if missing <= 0 || len(pad.bytes) == 0 {
			return left(args)
		}
		times := missing / pad.length()
		last, _ := pad.cut(missing % pad.length())
		if err := checkSize(times * len(pad.bytes)); err != nil {
			return Value{}, err
		} else if before {
			return stringValue(slices.Concat(bytes.Repeat(pad.bytes, times), last.bytes, args[0].bytes)), nil
		}
		return stringValue(slices.Concat(args[0].bytes, bytes.Repeat(pad.bytes, times), last.bytes)), nil
	}, aString, aWhole, aString).lastOptional()
}

func repeat(args []Value) (Value, error) {
	times := max(wholeOr(args, 1, 0), 0)
	if err := checkSize(times * len(args[0].bytes)); err != nil {
		return Value{}, err
	}
	return stringValue(bytes.Repeat(args[0].bytes, times)), nil
}

func replace(args []Value) (Value, error) {
	text, old, replacement := args[0].bytes, args[1].bytes, textOr(args, 2, "")
	if len(old) == 0 {
		return args[0], nil
	}
	if err := checkSize(len(text) + bytes.Count(text, old)*(len(replacement)-len(old))); err != nil {
		return Value{}, err
	}
	return stringValue(bytes.ReplaceAll(text, old, replacement)), nil
}

func splitPart(args []Value) (Value, error) {
	text, separator, wanted := args[0].bytes, args[1].bytes, wholeOr(args, 2, 0)
	if wanted == 0 {
		return Value{}, errors.New("split_part counts from 1, or from -1 at the end")
	}
	if len(separator) == 0 {
		separator = []byte{0xff} // in no text, so there is one part
	}
	if wanted < 0 {
		wanted += bytes.Count(text, separator) + 2
	}
	for part := range bytes.SplitSeq(text, separator) {
		if wanted--; wanted == 0 {
			return stringValue(part), nil
		}
	}
	return stringValue(nil), nil
}

func locate(args []Value) (Value, error) {
	start := wholeOr(args, 2, 1)
	_, rest := args[1].cut(start - 1)
	at := bytes.Index(rest.bytes, args[0].bytes)
	if start < 1 || at < 0 {
		return intValue(0), nil
	}
	return intValue(1 + utf8.RuneCount(args[1].bytes[:len(args[1].bytes)-len(rest.bytes)+at])), nil
}

// substringIndex gives what comes before the nth separator, or after the nth from the end. As
// in Spark, separators may overlap.
func substringIndex(args []Value) (Value, error) {
	text, separator, n := args[0].bytes, args[1].bytes, wholeOr(args, 2, 0)
	if n == 0 || len(separator) == 0 {
		return stringValue(nil), nil
	} else if err := checkWork(min(max(n, -n), len(text)), len(separator)); err != nil {
		return Value{}, err
	}
	start, end := 0, len(text)
	for ; n > 0; n-- {
		at := bytes.Index(text[start:], separator)
		if at < 0 {
			return args[0], nil
		} else if start += at + 1; n == 1 {
			return stringValue(text[:start-1]), nil
		}
	}
	for ; n < 0; n++ {
		at := bytes.LastIndex(text[:end], separator)
		if at < 0 {
			return args[0], nil
		}
		end = at + len(separator) - 1
	}
	return stringValue(text[end+1:]), nil
}
