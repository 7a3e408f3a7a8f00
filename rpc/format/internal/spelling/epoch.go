package spelling

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// EpochUnits are the units that Epoch takes. excel is the days that spreadsheets count.
var EpochUnits = []string{"s", "ms", "us", "ns", "d", "excel"}

const (
	secondsPerDay = 86400
	// excelDays is 1970-01-01 as a serial number, and excelFirst the day after the 29 February 1900 that never was.
	excelDays, excelFirst = 25569, 61
	// secondsMax is past the year 9999, and far from an overflow.
	secondsMax = 1 << 40
)

var nanosOf = map[string]int64{"s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1, "d": secondsPerDay * 1e9, "excel": secondsPerDay * 1e9}

// Epoch reads a plain number of units since 1970. It fails if that is no time in the years 1 to 9999.
func Epoch(numeral, unit string) (iso string, ok bool) {
	var t time.Time
	if n, err := strconv.ParseInt(numeral, 10, 64); err == nil && nanosOf[unit] <= 1e9 {
		perSecond := 1e9 / nanosOf[unit]
		t, ok = time.Unix(n/perSecond, n%perSecond*nanosOf[unit]), max(n/perSecond, -(n/perSecond)) < secondsMax && n != math.MinInt64
	} else if f, err := strconv.ParseFloat(numeral, 64); err != nil || math.IsNaN(f) || math.Abs(f) > 1e30 || len(numeral) > numberBytesMax {
		return "", false
	} else if unit == "excel" { // which keeps milliseconds, inexactly
		t, ok = time.UnixMilli(int64(math.Round((f-excelDays)*secondsPerDay*1e3))), f >= excelFirst && f < secondsMax/secondsPerDay
	} else if f != 0 || !strings.ContainsAny(numeral, "eE") {
		t, ok = exactEpoch(numeral, nanosOf[unit])
	}
	t = t.UTC()
	return t.Format(time.RFC3339Nano), ok && t.Year() >= 1 && t.Year() <= 9999
}

func exactEpoch(numeral string, unitNanos int64) (time.Time, bool) {
	count, ok := new(big.Rat).SetString(numeral)
	if !ok || !count.Mul(count, big.NewRat(unitNanos, 1)).IsInt() {
		return time.Time{}, false
	}
	seconds, nanos := new(big.Int).QuoRem(count.Num(), big.NewInt(1e9), new(big.Int))
	return time.Unix(seconds.Int64(), nanos.Int64()), seconds.CmpAbs(big.NewInt(secondsMax)) < 0
}
