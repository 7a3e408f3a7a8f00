package row

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"unicode/utf8"
)

// Every source of values ends in the functions of this file. Each appends one
// whole value, null mark included. Those named put cannot fail; those named
// append return no bytes with an error.

// present appends the mark of a value that is not null, if n needs one.
func (n *node) present(dst []byte) []byte {
	if n.nullable {
		return append(dst, markPresent)
	}
	return dst
}

func (n *node) appendNull(dst []byte) ([]byte, error) {
	if !n.nullable {
		return nil, n.refuseDescribed("null", "it is NOT NULL and needs a value")
	}
	return append(dst, markNull), nil
}

func (n *node) putBool(dst []byte, b bool) []byte {
	if b {
		return append(n.present(dst), 1)
	}
	return append(n.present(dst), 0)
}

func (n *node) putLong(dst []byte, v int64) []byte { return binary.AppendVarint(n.present(dst), v) }

func (n *node) appendString(dst []byte, s string) ([]byte, error) {
	switch {
	case len(s) > SizeMax:
		return nil, n.refuse(s, errTooLarge.Error())
	case !utf8.ValidString(s):
		return nil, n.refuse(s, reasonUTF8)
	}
	return append(n.putLong(dst, int64(len(s))), s...), nil
}

func (n *node) appendBytes(dst, b []byte) ([]byte, error) {
	switch {
	case len(b) > SizeMax:
		return nil, n.refuseDescribed(fmt.Sprintf("a value of %d bytes", len(b)), errTooLarge.Error())
	case n.kind == KindString && !utf8.Valid(b):
		return nil, n.refuse(string(b), reasonUTF8)
	}
	return append(n.putLong(dst, int64(len(b))), b...), nil
}

// oversized reports whether what was appended since start cannot be in a row.
// Loops ask as they go, since a little input can stand for a great many nulls.
func oversized(dst []byte, start int) bool { return len(dst)-start > SizeMax }

// closeBlock makes an ARRAY or MAP of the count items that begin at dst[start].
func closeBlock(dst []byte, start, count int) []byte {
	if count > 0 {
		var header [binary.MaxVarintLen64]byte
		dst = slices.Insert(dst, start, binary.AppendVarint(header[:0], int64(count))...)
	}
	return append(dst, 0)
}

// span is where an encoded value lies in a buffer. No value is empty, so the
// zero span means that there is none.
type span struct{ start, end int }

// closeMap makes a MAP of the entries that begin at dst[start], and refuses a
// repeated key. With reorder, the entries are put in the order of their keys.
func (n *node) closeMap(dst []byte, start int, entries []span, reorder bool) ([]byte, error) {
	byKey := func(a, b span) int { return n.key.compare(dst[a.start:], dst[b.start:]) }
	slices.SortFunc(entries, byKey)
	for i := 1; i < len(entries); i++ {
		if byKey(entries[i-1], entries[i]) == 0 {
			key := shorten(n.key.text(dst[entries[i].start:]))
			return nil, n.refuseDescribed("the value", fmt.Sprintf("it has the duplicate key %q", key))
		}
	}
	if reorder {
		end := len(dst)
		for _, entry := range entries {
			dst = append(dst, dst[entry.start:entry.end]...)
		}
		dst = append(dst[:start], dst[end:]...)
	}
	return closeBlock(dst, start, len(entries)), nil
}

// compare orders the map keys at the start of a and b.
func (n *node) compare(a, b []byte) int {
	x, y := cursor{data: a}, cursor{data: b}
	switch n.kind {
	case KindBoolean:
		return cmp.Compare(a[0], b[0])
	case KindFloat, KindDouble:
		return cmp.Compare(x.float(n), y.float(n))
	case KindDecimal:
		return x.decimal(n).compare(y.decimal(n))
	case KindString, KindBinary:
		return bytes.Compare(x.bytes(), y.bytes())
	}
	return cmp.Compare(x.long(), y.long())
}

// narrowFieldsMax is how many fields' spans are kept on the stack.
const narrowFieldsMax = 32

// fieldSpans returns an empty span for each of n's fields, in room if it can.
func (n *node) fieldSpans(room *[narrowFieldsMax]span) []span {
	if len(n.fields) > len(room) {
		return make([]span, len(n.fields))
	}
	return room[:len(n.fields)]
}

// claimField finds the field of this name, which must not yet have a span.
// guess is where it would be if the fields came in order, as they mostly do.
func (n *node) claimField(name string, guess int, spans []span) (int, error) {
	i, found := guess, guess < len(n.fields) && n.fields[guess].name == name
	if !found {
		i, found = n.find(name)
	}
	switch {
	case !found:
		return 0, n.refuseFields(n.unknownField(name))
	case spans[i] != span{}:
		return 0, n.refuseFields(fmt.Sprintf("duplicate %s %q", n.part(), n.fields[i].name))
	}
	return i, nil
}

// closeStruct makes a STRUCT of fields that were appended from dst[start] in
// any order, with null for those that are missing.
func (n *node) closeStruct(dst []byte, start int, spans []span) (_ []byte, err error) {
	placed := 0
	for placed < len(spans) && spans[placed].start == start && spans[placed].end > start {
		start = spans[placed].end
		placed++
	}
	end := len(dst)
	for i := placed; i < len(spans); i++ {
		if spans[i] != (span{}) {
			dst = append(dst, dst[spans[i].start:spans[i].end]...)
		} else if dst, err = n.fields[i].appendNull(dst); err != nil {
			return nil, inField(err, n.fields[i])
		}
	}
	return append(dst[:start], dst[end:]...), nil
}
