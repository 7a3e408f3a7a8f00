package fit

import (
	"encoding/binary"
	"math"
	"strings"
	"time"

	"github.com/tarnstore/tarn/log/row"
)

// NamesLegacyCalendar reports whether an entry of a file's metadata calls for Gregorian.
func NamesLegacyCalendar(key, value string) bool {
	return key == "org.apache.spark.legacyDateTime" || key == "org.apache.spark.legacyINT96" ||
		key == "org.apache.spark.version" && strings.HasPrefix(value, "2.")
}

// Gregorian is s for a file that counts days before 1582-10-15 in the Julian calendar, as Spark 2
// did. Those are unfit: which day was meant depends on a time zone that the file may not name.
func Gregorian(s *Scalar) *Scalar {
	const reformDay = -141427
	perDay := int64(1)
	switch s.Type.Kind {
	case row.KindDate:
	case row.KindTimestamp, row.KindTimestampLTZ:
		perDay = secondsPerDay * int64(math.Pow10(s.Type.Precision))
	default:
		return s
	}
	return &Scalar{Type: s.Type, FromLong: since(s.FromLong, s.Type, reformDay, perDay), FromBytes: since(s.FromBytes, s.Type, reformDay, perDay)}
}

func since[V any](from func([]byte, V) ([]byte, error), t row.Type, day, perDay int64) func([]byte, V) ([]byte, error) {
	return func(dst []byte, v V) ([]byte, error) {
		out, err := from(dst, v)
		if err != nil {
			return nil, err
		} else if ticks, _ := binary.Varint(out[len(dst):]); ticks < day*perDay {
			return nil, refuse(t, time.Unix(ticks/perDay*secondsPerDay, 0).UTC().Format(time.DateOnly),
				"it is before 1582-10-15 in Spark's legacy calendar; write the file again with the rebase mode CORRECTED")
		}
		return out, nil
	}
}
