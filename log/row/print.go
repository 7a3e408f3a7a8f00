package row

import (
	"encoding/base64"
	"iter"
	"math"
	"strconv"
	"unicode/utf8"
)

// whole is the limit that cuts nothing off. Under any other, printing stops soon after dst has that
// length; what is past it is of no use, and nor is the cursor.
const whole = math.MaxInt

// AppendJSON appends the row to dst as a JSON object with its columns in
// order, in the forms that the package comment lists. Control characters are
// always escaped. [Schema.AppendJSON] reads it back to the same values.
func (r Row) AppendJSON(dst []byte) []byte { return r.appendJSON(dst, whole) }

func (r Row) appendJSON(dst []byte, limit int) []byte {
	if r.schema == nil {
		return append(dst, "null"...)
	}
	return r.schema.root.printJSON(dst, &cursor{data: r.data}, limit)
}

// MarshalJSON returns what AppendJSON appends.
func (r Row) MarshalJSON() ([]byte, error) { return r.AppendJSON(nil), nil }

// String returns the row as JSON.
func (r Row) String() string { return string(r.AppendJSON(nil)) }

// Texts yields each column's position and its value in the form that [Text]
// reads back. The text is nil for null, and only valid until the next one.
func (r Row) Texts() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		if r.schema == nil {
			return
		}
		c, buffer := cursor{data: r.data}, make([]byte, 0, 64)
		for i, field := range r.schema.root.fields {
			var text []byte
			if !c.null(field) {
				buffer = field.printText(buffer[:0], &c, whole)
				text = buffer
			}
			if !yield(i, text) {
				return
			}
		}
	}
}

// text returns the text form of the value at the start of encoded.
func (n *node) text(encoded []byte) string {
	c := cursor{data: encoded}
	if c.null(n) {
		return "null"
	}
	return string(n.printText(nil, &c, whole))
}

// printText prints a value whose null mark has been read.
func (n *node) printText(dst []byte, c *cursor, limit int) []byte {
	switch n.kind {
	case KindBoolean:
		return strconv.AppendBool(dst, c.bool())
	case KindFloat, KindDouble:
		return printFloat(dst, c.float(n), n.floatBits())
	case KindDecimal:
		return c.decimal(n).print(dst)
	case KindString:
		return append(dst, c.bytes()...)
	case KindBinary:
		return base64.StdEncoding.AppendEncode(dst, clip(c.bytes(), limit-len(dst)))
	case KindDate, KindTimestamp, KindTimestampLTZ:
		return n.printTime(dst, c.long())
	case KindArray:
		return n.printItems(dst, c, limit, '[', ']')
	case KindMap:
		return n.printItems(dst, c, limit, '{', '}')
	case KindStruct:
		return n.printFields(dst, c, limit)
	}
	return strconv.AppendInt(dst, c.long(), 10)
}

func (n *node) printJSON(dst []byte, c *cursor, limit int) []byte {
	switch {
	case c.null(n):
		return append(dst, "null"...)
	case n.kind.float():
		if ahead := *c; !finite(ahead.float(n)) {
			return n.printQuoted(dst, c, limit)
		}
	case n.kind >= KindDecimal && !n.kind.nested():
		return n.printQuoted(dst, c, limit)
	}
	return n.printText(dst, c, limit)
}

func (n *node) printQuoted(dst []byte, c *cursor, limit int) []byte {
	if n.kind == KindString {
		return appendJSONString(dst, clip(c.bytes(), limit-len(dst)))
	}
	return append(n.printText(append(dst, '"'), c, limit), '"')
}

func (n *node) printItems(dst []byte, c *cursor, limit int, opening, closing byte) []byte {
	dst = append(dst, opening)
	for i := range c.items {
		if len(dst) >= limit {
			break
		} else if i > 0 {
			dst = append(dst, ',')
		}
		if n.key != nil {
			dst = append(n.key.printQuoted(dst, c, limit), ':')
		}
		dst = n.elem.printJSON(dst, c, limit)
	}
	return append(dst, closing)
}

func (n *node) printFields(dst []byte, c *cursor, limit int) []byte {
	separator := byte('{')
	for _, field := range n.fields {
		if len(dst) >= limit {
			break
		}
		dst = field.printJSON(append(append(dst, separator), field.jsonKey...), c, limit)
		separator = ','
	}
	return append(dst, '}')
}

// clip keeps enough of a STRING or BINARY to fill some room with its text. It splits no character.
func clip(s []byte, room int) []byte {
	if room = max(room, 0); len(s)-utf8.UTFMax <= room {
		return s
	}
	end := room + utf8.UTFMax
	for least := end - (utf8.UTFMax - 1); end > least && !utf8.RuneStart(s[end]); {
		end--
	}
	return s[:end]
}

func finite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

// printFloat prints the fewest digits that read back as f, and uses an exponent
// where JavaScript would.
func printFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && size < 1e-6 || size >= 1e21:
		dst = strconv.AppendFloat(dst, f, 'e', -1, bits)
		if end := len(dst); string(dst[end-3:end-1]) == "-0" { // 1e-07 → 1e-7
			dst = append(dst[:end-2], dst[end-1])
		}
		return dst
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

// leadC1 is the first byte of U+0080 to U+00BF. The first half of those are
// control characters, which JSON allows raw but terminals obey.
const leadC1 = 0xc2

var mayNeedEscape = func() (table [256]bool) {
	for c := range table {
		table[c] = c < ' ' || c == '"' || c == '\\' || c == 0x7f || c == leadC1
	}
	return table
}()

// appendJSONString quotes s, which must be valid UTF-8.
func appendJSONString(dst, s []byte) []byte {
	dst = append(dst, '"')
	copied := 0
	for i, c := range s {
		if !mayNeedEscape[c] || c == leadC1 && s[i+1] >= 0xa0 {
			continue
		}
		dst, copied = append(dst, s[copied:i]...), i+1
		if c == leadC1 {
			c, copied = s[i+1], i+2
		}
		dst = appendEscape(dst, c)
	}
	return append(append(dst, s[copied:]...), '"')
}

func appendEscape(dst []byte, c byte) []byte {
	const hex = "0123456789abcdef"
	switch c {
	case '"', '\\':
		return append(dst, '\\', c)
	case '\n':
		return append(dst, `\n`...)
	case '\r':
		return append(dst, `\r`...)
	case '\t':
		return append(dst, `\t`...)
	}
	return append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
}
