package row

import (
	"fmt"
	"iter"
	"reflect"
)

// The functions here encode Go's collections. Their caller has appended the
// null mark.

func (n *node) appendElements(dst []byte, v reflect.Value) (_ []byte, err error) {
	start := len(dst)
	for i := range v.Len() {
		if dst, err = n.elem.appendValue(dst, v.Index(i)); err != nil {
			return nil, inElement(err, i)
		}
		if oversized(dst, start) {
			return nil, errTooLarge
		}
	}
	return closeBlock(dst, start, v.Len()), nil
}

func (n *node) appendEntries(dst []byte, v reflect.Value) ([]byte, error) {
	start, entries := len(dst), make([]span, 0, min(v.Len(), SizeMax))
	for key, value := range entriesOf(v) {
		keyed, err := n.key.appendValue(dst, key)
		if err != nil {
			return nil, err
		}
		at := len(dst)
		if dst, err = n.elem.appendValue(keyed, value); err != nil {
			return nil, n.inEntry(err, keyed[at:])
		}
		if entries = append(entries, span{at, len(dst)}); oversized(dst, start) {
			return nil, errTooLarge
		}
	}
	return n.closeMap(dst, start, entries, v.Kind() == reflect.Map)
}

// entriesOf yields the keys and values of a map or a []MapEntry.
func entriesOf(v reflect.Value) iter.Seq2[reflect.Value, reflect.Value] {
	if v.Kind() == reflect.Map {
		return v.Seq2()
	}
	return func(yield func(key, value reflect.Value) bool) {
		for i := range v.Len() {
			if entry := v.Index(i); !yield(entry.Field(0), entry.Field(1)) {
				return
			}
		}
	}
}

func (n *node) appendStruct(dst []byte, v reflect.Value) ([]byte, error) {
	switch t := v.Type(); {
	case t.Kind() == reflect.Struct && !opaque(t):
		return n.appendGoStruct(dst, v)
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		return n.appendNamed(dst, v)
	case sequence(v) && !holdsBytes(v):
		return n.appendPositional(dst, v)
	}
	return nil, n.wrongType(v)
}

func (n *node) appendGoStruct(dst []byte, v reflect.Value) (_ []byte, err error) {
	plan, start := n.plan(v.Type()), len(dst)
	if fault := plan.encodeFault(); fault != "" {
		return nil, n.refuseFields(fault)
	}
	for i := range n.fields {
		if dst, err = n.appendField(dst, start, i, plan.source(v, i)); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func (n *node) appendPositional(dst []byte, v reflect.Value) (_ []byte, err error) {
	if v.Len() != len(n.fields) {
		return nil, n.refuseFields(fmt.Sprintf("a slice gives a value for each %s; it has %d, and there are %d", n.part(), v.Len(), len(n.fields)))
	}
	start := len(dst)
	for i := range n.fields {
		if dst, err = n.appendField(dst, start, i, v.Index(i)); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func (n *node) appendNamed(dst []byte, v reflect.Value) ([]byte, error) {
	var room [narrowFieldsMax]span
	start, spans := len(dst), n.fieldSpans(&room)
	name, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	for entry := v.MapRange(); entry.Next(); {
		name.SetIterKey(entry)
		value.SetIterValue(entry)
		i, err := n.claimField(name.String(), 0, spans)
		if err != nil {
			return nil, err
		}
		spans[i].start = len(dst)
		if dst, err = n.appendField(dst, start, i, value); err != nil {
			return nil, err
		}
		spans[i].end = len(dst)
	}
	return n.closeStruct(dst, start, spans)
}

// appendField encodes field i of the STRUCT that begins at dst[start].
func (n *node) appendField(dst []byte, start, i int, v reflect.Value) ([]byte, error) {
	dst, err := n.fields[i].appendValue(dst, v)
	switch {
	case err != nil:
		return nil, inField(err, n.fields[i])
	case oversized(dst, start):
		return nil, errTooLarge
	}
	return dst, nil
}
