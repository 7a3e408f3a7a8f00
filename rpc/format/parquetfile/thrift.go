package parquetfile

import (
	"errors"
	"fmt"
	"iter"
)

// The types of Thrift's compact protocol.
const (
	wireNone = iota
	wireTrue
	wireFalse
	wireByte
	wireI16
	wireI32
	wireI64
	wireDouble
	wireBinary
	wireList
	wireSet
	wireMap
	wireStruct
	wireUUID
)

const thriftDepthMax = 16

var errWire = errors.New("its metadata is malformed")

// compact reads metadata in that protocol, and passes over what the caller does not ask for.
// After an error every value is zero, and every struct and list is empty.
type compact struct {
	in    cursor
	next  byte // the type of the value that is due
	depth int
	err   error
}

func readThrift(in cursor) *compact { return &compact{in: in, next: wireStruct} }

func (t *compact) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// due reports whether the value that is due has a type from least to most, as it must.
func (t *compact) due(least, most byte) bool {
	if t.next < least || t.next > most {
		t.fail(errWire)
	}
	t.next = wireNone
	return t.err == nil
}

func (t *compact) byte() byte {
	v, err := t.in.take(1)
	if t.fail(err); t.err != nil {
		return 0
	}
	return v[0]
}

// size reads a count of things that take at least a byte each.
func (t *compact) size() int64 {
	n, err := t.in.uvarint()
	if t.fail(err); n > uint64(t.in.left()) {
		t.fail(fmt.Errorf("its metadata claims %d items or bytes, and has %d bytes left", n, t.in.left()))
	}
	if t.err != nil {
		return 0
	}
	return int64(n)
}

func (t *compact) bool() bool {
	v := t.next == wireTrue
	return t.due(wireTrue, wireFalse) && v
}

func (t *compact) long() int64 {
	if narrow := t.next == wireByte; !t.due(wireByte, wireI64) {
		return 0
	} else if narrow {
		return int64(int8(t.byte()))
	}
	v, err := t.in.varint()
	t.fail(err)
	return v
}

func (t *compact) int() int32 {
	v := t.long()
	if v != int64(int32(v)) {
		t.fail(errWire)
	}
	return int32(v)
}

// text returns up to bytesMax of a string.
func (t *compact) text(bytesMax int64) string {
	if !t.due(wireBinary, wireBinary) {
		return ""
	}
	size := t.size()
	v, err := t.in.take(min(size, bytesMax))
	t.fail(err)
	text := string(v)
	t.pass(size - int64(len(v)))
	return text
}

func (t *compact) pass(n int64) {
	_, err := t.in.cut(n)
	t.fail(err)
}

// fields yields the IDs of a struct's fields. The loop must not be left early.
func (t *compact) fields() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		t.due(wireStruct, wireStruct)
		for id := int64(0); t.err == nil; t.skip() {
			header := t.byte()
			if header == 0 {
				return
			} else if id += int64(header >> 4); header>>4 == 0 {
				t.next = wireI16
				id = t.long()
			}
			if t.next = header & 15; t.next == wireNone {
				t.fail(errWire)
			} else if !yield(id) {
				return
			}
		}
	}
}

// list reads up to the first item of a list, and returns their count and type.
func (t *compact) list() (count int64, wire byte) {
	if !t.due(wireList, wireSet) {
		return 0, wireNone
	}
	header := t.byte()
	if count = int64(header >> 4); count == 15 {
		count = t.size()
	}
	return count, header & 15
}

// items yields the indexes of a list's items. The loop must not be left early.
func (t *compact) items() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		count, wire := t.list()
		for i := int64(0); i < count && t.err == nil; i++ {
			if t.beginItem(wire); !yield(i) {
				return
			}
			t.skip()
		}
	}
}

func (t *compact) beginItem(wire byte) {
	if t.next = wire; wire == wireNone {
		t.fail(errWire)
	} else if wire <= wireFalse {
		t.next = wireByte // only a field has its truth in its type
	}
}

// skip passes the value that is due, if any.
func (t *compact) skip() {
	if t.depth++; t.depth > thriftDepthMax {
		t.fail(errWire)
	}
	switch t.next {
	case wireNone, wireTrue, wireFalse:
	case wireByte, wireI16, wireI32, wireI64:
		t.long()
	case wireDouble:
		t.pass(8)
	case wireUUID:
		t.pass(16)
	case wireBinary:
		t.pass(t.size())
	case wireList, wireSet:
		t.items()(ignore)
	case wireStruct:
		t.fields()(ignore)
	case wireMap:
		t.skipMap()
	default:
		t.fail(errWire)
	}
	t.next, t.depth = wireNone, t.depth-1
}

func ignore(int64) bool { return true }

func (t *compact) skipMap() {
	count := t.size()
	if count == 0 {
		return
	}
	for wires := t.byte(); count > 0 && t.err == nil; count-- {
		t.beginItem(wires >> 4)
		t.skip()
		t.beginItem(wires & 15)
		t.skip()
	}
}
