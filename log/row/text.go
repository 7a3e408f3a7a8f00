package row

import (
	"encoding/base64"
	"strings"
)

// Text is a value in its text form, as in a CSV cell, to be parsed by the type
// of the column, element or field that it is given for. The form is the JSON
// one without quotes: base64 for BINARY, and JSON for nested types.
//
// Numbers may have an exponent. A timestamp may have a space for the T, leave
// out its seconds or its whole time, and end in Z or an offset, which is
// converted to UTC.
type Text string

func (n *node) appendText(dst []byte, s string) ([]byte, error) {
	switch {
	case n.kind == KindString:
		return n.appendString(dst, s)
	case n.kind.numeric():
		return n.appendNumeral(dst, s)
	case n.kind.temporal():
		return n.appendTimeText(dst, s)
	case n.kind == KindBinary:
		return n.appendBase64(dst, s)
	case n.kind.nested():
		return n.appendJSONText(dst, s)
	case strings.EqualFold(s, "true"):
		return n.putBool(dst, true), nil
	case strings.EqualFold(s, "false"):
		return n.putBool(dst, false), nil
	}
	return nil, n.refuse(s, "write true or false")
}

func (n *node) appendBase64(dst []byte, s string) ([]byte, error) {
	encoding := base64.StdEncoding
	if !strings.Contains(s, "=") {
		encoding = base64.RawStdEncoding
	}
	b, err := encoding.DecodeString(s)
	if err != nil {
		return nil, n.refuse(s, "write it in base64")
	}
	return n.appendBytes(dst, b)
}
