package eval

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"

	"github.com/tarnstore/tarn/log/row"
)

var encodingFunctions = map[string]function{
	"md5":      simple(stringType, func(args []Value) (Value, error) { return digest(md5.New(), args[0]), nil }, someData),
	"sha2":     simple(stringType, sha2, someData, aWhole),
	"hex":      simple(stringType, toHex, wholeOrData),
	"unhex":    simple(binaryType, fromHex, aString),
	"base64":   simple(stringType, toBase64, someData),
	"unbase64": simple(binaryType, fromBase64, aString),
}

var wholeOrData = parameter{
	"a whole number, STRING or BINARY", func(k row.Kind) bool { return isInteger(k) || someData.takes(k) }, is(kindNull), stringType,
}

var sha2ByBits = map[int64]func() hash.Hash{0: sha256.New, 224: sha256.New224, 256: sha256.New, 384: sha512.New384, 512: sha512.New}

func digest(h hash.Hash, v Value) Value {
	h.Write(v.bytes)
	return stringValue(hex.AppendEncode(nil, h.Sum(nil)))
}

func sha2(args []Value) (Value, error) {
	if start, ok := sha2ByBits[args[1].n]; ok {
		return digest(start(), args[0]), nil
	}
	return Value{}, nil
}

func toHex(args []Value) (Value, error) {
	if isInteger(args[0].kind) {
		return stringValue(fmt.Appendf(nil, "%X", uint64(args[0].n))), nil
	}
	return stringValue(fmt.Appendf(nil, "%X", args[0].bytes)), nil
}

func fromHex(args []Value) (v Value, _ error) {
	digits := args[0].bytes
	if len(digits)%2 == 1 {
		digits = append([]byte("0"), digits...)
	}
	if data, err := hex.AppendDecode(nil, digits); err == nil {
		v = Value{kind: row.KindBinary, bytes: data}
	}
	return v, nil
}

func toBase64(args []Value) (Value, error) {
	return stringValue(base64.StdEncoding.AppendEncode(nil, args[0].bytes)), nil
}

func fromBase64(args []Value) (Value, error) {
	data, err := base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(args[0].bytes, "=\r\n"))
	if err != nil {
		return Value{}, fmt.Errorf("%s is not valid Base64", args[0])
	}
	return Value{kind: row.KindBinary, bytes: data}, nil
}
