package paimon

import (
	"crypto/sha256"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

const (
	directoryBytesMax = 254
	// pathBytesMax leaves half of an S3 key for the table's location and the file's name.
	pathBytesMax = 512
	hintBytesMax = 48

	defaultPartition = "__DEFAULT_PARTITION__"
	escaped          = "\"#%'*/:=?\\{}[]^\x7f" // and all below a space
	// blank is what Java's Character.isWhitespace accepts.
	blank = "\t\n\v\f\r\x1c\x1d\x1e\x1f \u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2008\u2009\u200a\u2028\u2029\u205f\u3000"
)

// PartitionPath returns a partition's directories, such as "a=1/b=x/", as Paimon's Java reader
// spells them in UTC under partition.legacy-name=false. Partitions can share a path: null and
// blank values do.
//
// A path that is too long for a store, or is not UTF-8, becomes one directory that only Tarn
// can find: "hashed=", the path's start in plain letters, a dash and a hash of all of it.
func PartitionPath(fields []row.Field, values [][]byte) string {
	var path []byte
	fits := true
	for i := range fields {
		start := len(path)
		text := javaText(&fields[i].Type, values[i])
		if strings.Trim(text, blank) == "" {
			text = defaultPartition
		}
		path = appendEscaped(append(appendEscaped(path, fields[i].Name), '='), text)
		fits = fits && len(path)-start <= directoryBytesMax
		path = append(path, '/')
	}
	if fits && len(path) <= pathBytesMax && utf8.Valid(path) {
		return string(path)
	}
	hash := sha256.Sum256(path)
	hint := path[:min(len(path)-1, hintBytesMax)]
	for i, c := range hint {
		if c-'0' > 9 && (c|0x20)-'a' >= 26 {
			hint[i] = '_'
		}
	}
	return fmt.Sprintf("hashed=%s-%x/", hint, hash[:16])
}

func appendEscaped(dst []byte, text string) []byte {
	const hex = "0123456789ABCDEF"
	for _, c := range []byte(text) {
		if c < ' ' || strings.IndexByte(escaped, c) >= 0 {
			dst = append(dst, '%', hex[c>>4], hex[c&0xf])
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

// javaText is a scalar as Paimon casts it to a string, or "" for null.
func javaText(t *row.Type, value []byte) string {
	if value == nil {
		return ""
	}
	switch t.Kind {
	case row.KindBoolean:
		return strconv.FormatBool(value[0] == 1)
	case row.KindFloat, row.KindDouble:
		return javaFloat(cell.Float(value), 8*len(value))
	case row.KindDecimal:
		return plainDecimal(cell.Bytes(value), t.Scale)
	case row.KindString, row.KindBinary:
		return string(cell.Bytes(value))
	case row.KindDate:
		return time.Unix(cell.Long(value)*24*60*60, 0).UTC().Format(time.DateOnly)
	case row.KindTimestamp, row.KindTimestampLTZ:
		at, layout := time.UnixMilli(cell.Long(value)), time.DateTime
		if t.Precision > 3 {
			at = time.UnixMicro(cell.Long(value))
		}
		if t.Precision > 0 {
			layout += "." + strings.Repeat("0", t.Precision)
		}
		return at.UTC().Format(layout)
	}
	return strconv.FormatInt(cell.Long(value), 10)
}

func plainDecimal(twosComplement []byte, scale int) string {
	unscaled := new(big.Int).SetBytes(twosComplement)
	if int8(twosComplement[0]) < 0 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(twosComplement))))
	}
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return new(big.Rat).SetFrac(unscaled, unit).FloatString(scale)
}

// javaFloat follows Double.toString since Java 19: the fewest digits that read back, but at least two.
func javaFloat(f float64, bits int) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size == 0 || size >= 1e-3 && size < 1e7:
		text := strconv.FormatFloat(f, 'f', -1, bits)
		if !strings.Contains(text, ".") {
			text += ".0"
		}
		return text
	}
	text := strconv.FormatFloat(f, 'e', -1, bits)
	if !strings.Contains(text, ".") {
		text = strconv.FormatFloat(f, 'e', 1, bits)
	}
	digits, exponent, _ := strings.Cut(text, "e")
	power, _ := strconv.Atoi(exponent) // FormatFloat wrote it
	return digits + "E" + strconv.Itoa(power)
}
