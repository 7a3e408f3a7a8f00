package eval

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

var timeTextFunctions = map[string]function{
	"date_format":      {2, 2, dateFormat},
	"date":             {1, 1, readingTime(dateType)},
	"to_date":          {1, 2, readingTime(dateType)},
	"timestamp":        {1, 1, readingTime(timestampType)},
	"to_timestamp":     {1, 2, readingTime(timestampType)},
	"try_to_timestamp": {1, 2, timeReading{timestampType, byTryCast}.build},
	"unix_timestamp": {0, 2, func(c *Compiler, at site, args []*Expr) *Expr {
		moment := clock(instantType).build(c, at, nil)
		if len(args) > 0 {
			moment = readingTime(timestampType)(c, at, args)
		}
		return sinceEpoch(microsPerSecond).build(c, at, []*Expr{moment})
	}},
	"from_unixtime": {1, 2, func(c *Compiler, at site, args []*Expr) *Expr {
		c.pass(at, args, aNumber)
		args[0] = fromEpoch(microsPerSecond).build(c, at, []*Expr{c.coerce(args[0], bigintType)})
		if len(args) == 1 {
			return c.coerce(args[0], stringType)
		}
		return dateFormat(c, at, args)
	}},
}

// goLayouts translates the letters of Spark's datetime patterns.
var goLayouts = map[string]string{
	"yyyy": "2006", "y": "2006", "yy": "06", "M": "1", "MM": "01", "MMM": "Jan", "MMMM": "January",
	"d": "2", "dd": "02", "DDD": "002", "E": "Mon", "EE": "Mon", "EEE": "Mon", "EEEE": "Monday",
	"H": "15", "HH": "15", "h": "3", "hh": "03", "a": "PM", "m": "4", "mm": "04", "s": "5", "ss": "05",
	"X": "Z07", "XX": "Z0700", "XXX": "Z07:00", "Z": "-0700",
}

// A layout is a datetime pattern, taken apart.
type layout []layoutPart

// A layoutPart is a run of one letter, or else plain text.
type layoutPart struct{ letters, text string }

// quotedText is plain text in a pattern. Two quotes stand for one, both inside it and by themselves.
var quotedText = regexp.MustCompile(`^'(?:[^']|'')*'`)

func parseLayout(pattern string) (parts layout, _ error) {
	if len(pattern) > patternBytesMax {
		return nil, errLongPattern
	}
	for pattern != "" {
		switch first := pattern[:1]; {
		case first == "'":
			quoted := quotedText.FindString(pattern)
			if quoted == "" {
				return nil, errors.New("a quote in the datetime pattern is never closed")
			}
			text := cmp.Or(strings.ReplaceAll(quoted[1:len(quoted)-1], "''", "'"), "'")
			parts, pattern = append(parts, layoutPart{text: text}), pattern[len(quoted):]
		case (first[0]|0x20)-'a' < 26:
			rest := strings.TrimLeft(pattern, first)
			letters := pattern[:len(pattern)-len(rest)]
			if goLayouts[letters] == "" && (first != "S" || len(letters) > 9) {
				return nil, fmt.Errorf("a datetime pattern cannot have %q; write one like 'yyyy-MM-dd HH:mm:ss.SSS'", syntax.Excerpt(letters))
			}
			parts, pattern = append(parts, layoutPart{letters: letters}), rest
		default:
			parts, pattern = append(parts, layoutPart{text: first}), pattern[1:]
		}
	}
	return parts, nil
}

func (l layout) format(t time.Time) (out []byte) {
	for _, part := range l {
		switch {
		case part.letters == "":
			out = append(out, part.text...)
		case part.letters == "H":
			out = fmt.Append(out, t.Hour())
		case part.letters[0] == 'S':
			out = append(out, fmt.Sprintf("%09d", t.Nanosecond())[:len(part.letters)]...)
		default:
			out = t.AppendFormat(out, goLayouts[part.letters])
		}
	}
	return out
}

// parse cuts text into its fields, and has package time read those with a separator of its
// own between them, so that no plain text can be mistaken for a part of Go's layouts.
func (l layout) parse(text string) (_ time.Time, ok bool) {
	var layouts, fields []string
	var nanos int
	for _, part := range l {
		if part.letters == "" {
			if text, ok = strings.CutPrefix(text, part.text); !ok {
				return time.Time{}, false
			}
			continue
		}
		field := part.leadingField(text)
		if text = text[len(field):]; part.letters[0] == 'S' {
			nanos = digitsValue((field + "000000000")[:9])
		} else if part.letters == "yy" { // Go would put 69 to 99 in the 1900s
			layouts, fields = append(layouts, "2006"), append(fields, "20"+field)
		} else {
			layouts, fields = append(layouts, goLayouts[part.letters]), append(fields, field)
		}
	}
	if !strings.Contains(strings.Join(layouts, "|"), "06") {
		layouts, fields = append(layouts, "2006"), append(fields, "1970")
	}
	t, err := time.Parse(strings.Join(layouts, "|"), strings.Join(fields, "|"))
	t = t.UTC().Add(time.Duration(nanos))
	return t, err == nil && text == "" && inCalendar(t)
}

// leadingField returns the start of text that the part could stand for.
func (p layoutPart) leadingField(text string) string {
	const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	goLayout := goLayouts[p.letters]
	characters, size := digits, max(len(goLayout), 2)
	switch {
	case p.letters[0] == 'S':
		size = len(p.letters)
	case p.letters[0] == 'X' || p.letters[0] == 'Z':
		characters = digits + "Z+-:"
	case p.letters == "MMMM" || p.letters == "EEEE":
		characters, size = letters, len("September")
	case goLayout[0] > '9':
		characters = letters
	}
	text = text[:min(size, len(text))]
	return text[:len(text)-len(strings.TrimLeft(text, characters))]
}

func dateFormat(c *Compiler, at site, args []*Expr) *Expr {
	c.pass(at, args, aMoment, aString)
	layoutOf := prepared(args[1], parseLayout)
	return c.strict(at, stringType, args, func(args []Value) (Value, error) {
		l, err := layoutOf(args[1])
		return stringValue(l.format(args[0].time())), err
	})
}

// A timeReading is a CAST to t, or with a second argument a reading by that pattern.
type timeReading struct {
	t   row.Type
	how manner
}

func readingTime(t row.Type) builder { return timeReading{t, byCast}.build }

func (r timeReading) build(c *Compiler, at site, args []*Expr) *Expr {
	if len(args) == 1 || isTemporal(args[0].Type.Kind) {
		return c.convert(args[0], &r.t, r.how).placed(at.pos)
	}
	c.pass(at, args, aString, aString)
	layoutOf := prepared(args[1], parseLayout)
	return c.strict(at, r.t, args, func(args []Value) (Value, error) {
		l, err := layoutOf(args[1])
		if err != nil {
			return Value{}, err
		}
		if parsed, ok := l.parse(string(args[0].bytes)); ok {
			return truncated(parsed.UnixMicro(), &r.t), nil
		} else if r.how == byTryCast {
			return Value{}, nil
		}
		return Value{}, fmt.Errorf("%s is not a valid %s in the pattern %s", args[0], r.t.Kind, args[1])
	})
}
