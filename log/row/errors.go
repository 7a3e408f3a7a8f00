package row

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/suggest"
)

// shownBytesMax keeps a huge value from making a huge message.
const shownBytesMax = 80

var errTooLarge = fmt.Errorf("the row is over the limit of %d MiB", SizeMax>>20)

// ValueError reports a value that does not fit its column, or a column's value
// that does not fit the Go variable it is scanned into.
type ValueError struct {
	Column string // the path to the value, such as a.b[2]
	Value  string // the value as text, shortened if long
	Type   Type   // the type at Column
	Reason string // why it does not fit; may be empty

	described bool // Value describes the value, as "null" does, so needs no quotes
	scanning  bool
}

func (e *ValueError) Error() string {
	value := e.Value
	if !e.described {
		value = strconv.Quote(value)
	}
	problem := fmt.Sprintf("%s is not a valid %s", value, shorten(e.Type.spelling()))
	if e.scanning {
		problem = fmt.Sprintf("cannot scan %s of type %s", value, shorten(e.Type.spelling()))
	}
	if e.Reason != "" {
		problem += ": " + e.Reason
	}
	return fmt.Sprintf("column %q: %s", e.Column, problem)
}

// refuse reports a value, given as text, that does not fit n. The callers that
// know where it is fill in Column with inField, inElement and inEntry.
func (n *node) refuse(value, reason string) *ValueError {
	return &ValueError{Value: shorten(value), Type: n.typ.clone(), Reason: reason}
}

// refuseDescribed is refuse for a value named by a phrase, such as "an array".
func (n *node) refuseDescribed(phrase, reason string) *ValueError {
	err := n.refuse(phrase, reason)
	err.described = true
	return err
}

// refuseFields reports a fault in the set of fields given for a STRUCT or row.
func (n *node) refuseFields(reason string) error {
	if n.top {
		return errors.New(reason)
	}
	return n.refuseDescribed("the value", reason)
}

// part is the word for one of n's fields.
func (n *node) part() string {
	if n.top {
		return "column"
	}
	return "field"
}

func (n *node) unknownField(name string) string {
	names := make([]string, len(n.fields))
	for i, f := range n.fields {
		names[i] = f.name
	}
	return fmt.Sprintf("unknown %s %q%s", n.part(), shorten(name), suggest.Hint(name, names))
}

func inField(err error, field *node) error { return within(err, field.name) }

func inElement(err error, i int) error { return within(err, "["+strconv.Itoa(i)+"]") }

// inEntry places err at the map entry whose encoded key starts entry.
func (n *node) inEntry(err error, entry []byte) error {
	return within(err, "["+shorten(n.key.text(entry))+"]")
}

// within puts step at the front of a ValueError's path. Paths are built while
// an error returns, so that good rows do not pay for them.
func within(err error, step string) error {
	if e, ok := errors.AsType[*ValueError](err); ok {
		if e.Column != "" && e.Column[0] != '[' {
			step += "."
		}
		e.Column = step + e.Column
	}
	return err
}

// shorten returns a copy of at most the start of s, so that an error does not
// hold on to a large input.
func shorten(s string) string {
	if len(s) <= shownBytesMax {
		return strings.Clone(s)
	}
	end := shownBytesMax
	for end > shownBytesMax-utf8.UTFMax && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + "…"
}
