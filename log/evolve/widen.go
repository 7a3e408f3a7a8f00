package evolve

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// millisDigits is the highest precision of a timestamp that is stored in milliseconds.
const millisDigits = 3

// integerDigits is how many digits an integer type's values can have.
var integerDigits = map[row.Kind]int{row.KindTinyInt: 3, row.KindSmallInt: 5, row.KindInt: 10, row.KindBigInt: 19}

func nested(t *row.Type) bool { return t.Elem != nil || t.Kind == row.KindStruct }

// checkScalar refuses unless to holds every value of from, nulls aside. It reports whether
// those keep their bytes.
func checkScalar(from, to *row.Type) (same bool, err error) {
	digits, reason := integerDigits[from.Kind], "only a wider type of the same sort keeps every value as it is"
	switch {
	case from.Kind == row.KindDecimal && to.Kind == row.KindDecimal:
		if to.Scale >= from.Scale && to.Precision-to.Scale >= from.Precision-from.Scale {
			return to.Scale == from.Scale, nil
		}
		reason = fmt.Sprintf("it needs at least %d digits before the point and %d after", from.Precision-from.Scale, from.Scale)
	case from.Kind == to.Kind:
		if to.Precision >= from.Precision {
			return from.Precision > millisDigits || to.Precision <= millisDigits, nil
		}
		reason = "fractions of a second would be lost"
	case digits > 0 && integerDigits[to.Kind] > 0:
		if integerDigits[to.Kind] > digits {
			return true, nil
		}
		reason = "large values would not fit"
	case digits > 0 && to.Kind == row.KindDecimal:
		if to.Precision-to.Scale >= digits {
			return false, nil
		}
		reason = fmt.Sprintf("it needs at least %d digits before the point", digits)
	case to.Kind == row.KindDouble && (from.Kind == row.KindFloat || digits > 0 && from.Kind != row.KindBigInt):
		return false, nil
	case to.Kind == row.KindDouble && (digits > 0 || from.Kind == row.KindDecimal), to.Kind == row.KindFloat && from.Kind == row.KindDouble:
		reason = "values would be rounded"
	}
	return false, fmt.Errorf("%s cannot become %s: %s", spell(from), spell(to), reason)
}

func spell(t *row.Type) string {
	nullable := *t
	nullable.NotNull = false
	return nullable.String()
}

// appendScalar takes types that checkScalar accepts.
func appendScalar(dst []byte, from, to *row.Type, value []byte) []byte {
	switch {
	case to.Kind == row.KindDouble && from.Kind == row.KindFloat:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(cell.Float(value)))
	case to.Kind == row.KindDouble && from.Kind != row.KindDouble:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(float64(cell.Long(value))))
	case to.Kind == row.KindDecimal && from.Kind != row.KindDecimal:
		v := cell.Long(value)
		return appendDecimal(dst, uint64(v>>63), uint64(v), to.Scale)
	case to.Kind == row.KindDecimal && to.Scale > from.Scale:
		wide := cell.Unscaled(value)
		return appendDecimal(dst, binary.BigEndian.Uint64(wide[:]), binary.BigEndian.Uint64(wide[8:]), to.Scale-from.Scale)
	case to.Kind != row.KindDecimal && from.Precision <= millisDigits && to.Precision > millisDigits:
		return binary.AppendVarint(dst, cell.Long(value)*1000)
	}
	return append(dst, value...)
}

// appendDecimal appends a 128-bit two's complement number, followed by some zero digits.
func appendDecimal(dst []byte, high, low uint64, zeros int) []byte {
	for range zeros {
		var carry uint64
		carry, low = bits.Mul64(low, 10)
		high = high*10 + carry
	}
	var wide [16]byte
	binary.BigEndian.PutUint64(wide[:], high)
	binary.BigEndian.PutUint64(wide[8:], low)
	return cell.AppendBytes(dst, cell.Shortest(wide[:]))
}
