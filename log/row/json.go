package row

import (
	"errors"
	"fmt"
)

// AppendJSON encodes one row from a JSON object and appends it to dst. On an
// error it returns dst unchanged.
//
// Names are matched ignoring case. A missing column is null, and an unknown or
// repeated one is an error. Numbers are read exactly, however long. A JSON
// string is read as [Text], so a number may be quoted; a nested value may not.
func (s *Schema) AppendJSON(dst, object []byte) ([]byte, error) {
	return s.appendJSON(dst, string(object))
}

func (s *Schema) appendJSON(dst []byte, object string) ([]byte, error) {
	in := jsonScanner{text: object}
	if in.peek() != '{' {
		return dst, fmt.Errorf("a row must be a JSON object, not %q", shorten(in.text))
	}
	out, err := s.root.appendJSONDocument(dst, &in)
	return finishRow(dst, out, err)
}

// appendJSONText encodes the Text of a nested value.
func (n *node) appendJSONText(dst []byte, text string) ([]byte, error) {
	dst, err := n.appendJSONDocument(dst, &jsonScanner{text: text})
	if syntax, ok := errors.AsType[*jsonSyntaxError](err); ok {
		return nil, n.refuse(text, syntax.Error())
	}
	return dst, err
}

func (n *node) appendJSONDocument(dst []byte, in *jsonScanner) ([]byte, error) {
	dst, err := n.appendJSON(dst, in)
	if err == nil && !in.done() {
		return nil, in.expected("nothing more")
	}
	return dst, err
}

// appendJSON encodes the next JSON value. It descends only where n does, so
// the schema bounds the recursion, whatever the input's depth.
func (n *node) appendJSON(dst []byte, in *jsonScanner) ([]byte, error) {
	switch c := in.peek(); {
	case c == '"':
		s, err := in.string()
		if err != nil {
			return nil, err
		}
		if n.kind.nested() {
			return nil, n.refuse(s, "it is a JSON string")
		}
		return n.appendText(dst, s)
	case c == '{' && n.kind == KindStruct:
		return n.appendJSONFields(n.present(dst), in)
	case c == '{' && n.kind == KindMap:
		return n.appendJSONEntries(n.present(dst), in)
	case c == '[' && n.kind == KindArray:
		return n.appendJSONElements(n.present(dst), in)
	case c == '{':
		return nil, n.refuse(in.nestedPreview(), "it is a JSON object")
	case c == '[':
		return nil, n.refuse(in.nestedPreview(), "it is a JSON array")
	}
	return n.appendJSONWord(dst, in)
}

func (n *node) appendJSONWord(dst []byte, in *jsonScanner) ([]byte, error) {
	word, err := in.word()
	isBool := word == "true" || word == "false"
	switch {
	case err != nil:
		return nil, err
	case word == "null":
		return n.appendNull(dst)
	case isBool && n.kind == KindBoolean:
		return n.putBool(dst, word == "true"), nil
	case isBool:
		return nil, n.refuseDescribed(word, "it is a JSON boolean")
	case n.kind.numeric():
		return n.appendNumeral(dst, word)
	}
	return nil, n.refuseDescribed(word, "it is a JSON number")
}

func (n *node) appendJSONFields(dst []byte, in *jsonScanner) ([]byte, error) {
	var room [narrowFieldsMax]span
	start, spans := len(dst), n.fieldSpans(&room)
	for i := -1; in.more('}', i < 0); {
		name, err := in.key()
		if err != nil {
			return nil, err
		}
		if i, err = n.claimField(name, i+1, spans); err != nil {
			return nil, err
		}
		spans[i].start = len(dst)
		if dst, err = n.fields[i].appendJSON(dst, in); err != nil {
			return nil, inField(err, n.fields[i])
		}
		if spans[i].end = len(dst); oversized(dst, start) {
			return nil, errTooLarge
		}
	}
	if err := in.close('}'); err != nil {
		return nil, err
	}
	return n.closeStruct(dst, start, spans)
}

func (n *node) appendJSONElements(dst []byte, in *jsonScanner) (_ []byte, err error) {
	start, count := len(dst), 0
	for ; in.more(']', count == 0); count++ {
		if dst, err = n.elem.appendJSON(dst, in); err != nil {
			return nil, inElement(err, count)
		}
		if oversized(dst, start) {
			return nil, errTooLarge
		}
	}
	return closeBlock(dst, start, count), in.close(']')
}

func (n *node) appendJSONEntries(dst []byte, in *jsonScanner) ([]byte, error) {
	start, entries := len(dst), make([]span, 0, narrowFieldsMax)
	for in.more('}', len(entries) == 0) {
		key, err := in.key()
		if err != nil {
			return nil, err
		}
		keyed, err := n.key.appendText(dst, key)
		if err != nil {
			return nil, err
		}
		at := len(dst)
		if dst, err = n.elem.appendJSON(keyed, in); err != nil {
			return nil, n.inEntry(err, keyed[at:])
		}
		if entries = append(entries, span{at, len(dst)}); oversized(dst, start) {
			return nil, errTooLarge
		}
	}
	if err := in.close('}'); err != nil {
		return nil, err
	}
	return n.closeMap(dst, start, entries, false)
}
