package convert

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/jsontext"
	"github.com/tarnstore/tarn/rpc/format/internal/spelling"
)

// Meaning is what a JSON value stands for, where a schema says so.
type Meaning uint8

// The meanings.
const (
	Itself Meaning = iota
	Characters
	Bytes
	PackedDecimal
	Epoch
	Clock
)

// Source describes a value as its writer does. It may be nil.
type Source struct {
	Meaning Meaning
	Unit    string // of an Epoch or Clock
	Scale   int
	Fields  map[string]*Source
	Elem    *Source
}

// Part returns the Source of a field, an element or a map's value.
func (s *Source) Part(name string) *Source {
	if s == nil {
		return nil
	} else if s.Elem != nil {
		return s.Elem
	}
	return s.Fields[name]
}

// AppendJSON encodes a value as jsontext.Each gives it.
func (c *Column) AppendJSON(dst []byte, value string, from *Source) (_ []byte, err error) {
	if from == nil && c.habits.Literal() {
		if encoded, err := c.encoder.AppendJSON(dst, value); err == nil {
			return encoded, nil
		}
	}
	if c.scratch, err = c.rewrite(c.scratch[:0], value, from); err != nil {
		return nil, err
	}
	return c.encoder.AppendJSON(dst, string(c.scratch))
}

// Literal reports whether JSON that package row takes as it is means just that.
func (h *Habits) Literal() bool { return h.Origin != Events && h.DecimalMark != Comma && h.Null == nil }

// rewrite appends the form that package row takes. It leaves a value that it cannot read as it is.
func (c *Column) rewrite(dst []byte, value string, from *Source) ([]byte, error) {
	text, isString := jsontext.Unquote(value)
	switch {
	case value == jsontext.Null, isString && c.habits.Null != nil && text == *c.habits.Null:
		return append(dst, jsontext.Null...), nil
	case value[0] == '"' && !isString:
		return append(dst, value...), nil
	case c.nested() && isString && strings.IndexAny(text, "[{") == 0:
		return c.rewriteParts(dst, text, nil)
	case c.nested() && !isString:
		return c.rewriteParts(dst, value, from)
	case !isString:
		text = value
	}
	canonical, ok, err := c.scalar(text, isString, from)
	switch {
	case err == errLooking:
		return append(dst, jsontext.Null...), nil
	case !ok || err != nil:
		return append(dst, value...), err
	case canonical == "" && !c.Textual():
		return append(dst, jsontext.Null...), nil
	}
	return jsontext.AppendString(dst, canonical), nil
}

func (c *Column) rewriteParts(dst []byte, value string, from *Source) ([]byte, error) {
	opening := byte('{')
	if c.Type.Kind == row.KindArray {
		opening = '['
	}
	if value[0] != opening {
		return append(dst, value...), nil
	}
	start := len(dst)
	dst = append(dst, opening)
	var failure error
	broken := jsontext.Each(value, func(name, member string) error {
		part, written := c.elem, name
		if part == nil {
			if i := c.Member(name, c.room); i >= 0 {
				part, written = c.Columns[i], c.Columns[i].Name
			} else if c.room.Growing && member == jsontext.Null {
				return nil
			} else if c.room.Growing {
				failure = ErrNewColumn
				return failure
			}
		}
		if len(dst) > start+1 {
			dst = append(dst, ',')
		}
		if opening == '{' {
			dst = append(jsontext.AppendString(dst, written), ':')
		}
		if part == nil {
			dst = append(dst, member...)
		} else {
			dst, failure = part.rewrite(dst, member, from.Part(name))
		}
		return failure
	})
	if broken != nil {
		return append(dst[:start], value...), failure
	}
	return append(dst, opening+'}'-'{'), nil
}

// scalar returns a value's text form, if it is not to stay as it is.
func (c *Column) scalar(text string, isString bool, from *Source) (canonical string, ok bool, err error) {
	if canonical, ok, err = c.asDeclared(text, isString, from); ok || err != nil {
		return canonical, ok, err
	}
	switch {
	case c.Type.Kind == row.KindString && !isString:
		return text, c.room.AnyAsText && jsontext.Valid(text), nil
	case c.Textual(), !isString && (c.Numeric() || !spelling.Numeral(text)):
		return "", false, nil
	case c.habits.Origin == Events && from == nil && c.Type.Kind == row.KindDecimal:
		canonical, err = c.bareDecimal(text)
	default:
		canonical, err = c.respell(text)
	}
	return canonical, true, err
}

func (c *Column) asDeclared(text string, isString bool, from *Source) (canonical string, ok bool, _ error) {
	kind := c.Type.Kind
	if from == nil {
		from = &Source{}
	}
	switch {
	case c.habits.Origin == Events && !isString && text[0] == '{' && (c.Numeric() || from.Meaning == PackedDecimal):
		canonical, ok = variableDecimal(text)
	case from.Meaning == Characters && kind == row.KindBinary && isString:
		return base64.StdEncoding.EncodeToString([]byte(text)), true, nil
	case from.Meaning == Bytes && kind != row.KindBinary && isString:
		bytes, err := base64.StdEncoding.DecodeString(text)
		if canonical, ok = string(bytes), err == nil; ok && kind != row.KindString {
			canonical, err = c.respell(canonical)
			return canonical, true, err
		}
	case from.Meaning == PackedDecimal && kind != row.KindBinary:
		if canonical, ok = text, true; isString {
			canonical, ok = unpackDecimal(text, from.Scale)
		}
	case from.Meaning == Epoch && !isString && (c.temporal() || kind == row.KindString):
		if canonical, ok = spelling.Epoch(text, from.Unit); from.Unit == "d" && ok {
			canonical = canonical[:len("2006-01-02")]
		}
		canonical = strings.TrimSuffix(c.fitted(canonical), "Z")
	case from.Meaning == Clock && !isString && kind == row.KindString:
		canonical, ok = clock(text, from.Unit)
	default:
		return "", false, nil
	}
	if !ok {
		return "", false, c.errorf(text, "is not a valid %s", describe(c.Type, from))
	}
	return canonical, true, nil
}

func describe(t row.Type, from *Source) string {
	if from.Unit != "" {
		return fmt.Sprintf("%s, counted in %s", t, from.Unit)
	}
	return t.String()
}

// variableDecimal reads Debezium's form for a number of no fixed scale.
func variableDecimal(object string) (string, bool) {
	scale, err := strconv.Atoi(jsontext.Member(object, "scale"))
	value := jsontext.Member(object, "value")
	if err != nil || value == "" {
		return "", false
	}
	packed, _ := jsontext.Unquote(value)
	return unpackDecimal(packed, scale)
}
