package guess

import (
	"math"
	"strconv"
	"strings"

	"github.com/tarnstore/tarn/log/row"
)

const (
	decimalDigits = 38
	// doubleDigits is how many a DOUBLE always keeps.
	doubleDigits = 15
)

// numbers sums up a column's values under one decimal mark.
type numbers struct {
	broken       bool // one is no number, or is a code such as 007
	pointed      bool
	floating     bool // one has an exponent, or is infinite
	wide         bool // one is past a BIGINT
	inexact      bool // one would change as a DOUBLE
	whole, scale int  // the most digits before and after the point
}

func (n *numbers) add(numeral string) {
	if n.broken {
		return
	}
	digits := strings.TrimPrefix(numeral, "-")
	if digits == "NaN" || digits == "Infinity" {
		n.floating, n.whole = true, decimalDigits+1
		return
	}
	exponent := 0
	if at := strings.IndexAny(digits, "eE"); at >= 0 {
		exponent, _ = strconv.Atoi(digits[at+1:])
		digits, exponent, n.floating = digits[:at], max(min(exponent, math.MaxInt32), math.MinInt32), true
	}
	whole, fraction, pointed := strings.Cut(digits, ".")
	n.broken = digits == "" || len(whole) > 1 && whole[0] == '0'
	n.pointed, n.whole, n.scale = n.pointed || pointed, max(n.whole, len(whole)+exponent), max(n.scale, len(fraction)-exponent)
	if len(whole)+len(fraction) <= doubleDigits && max(exponent, -exponent) < 290 {
		return
	}
	if _, err := strconv.ParseInt(numeral, 10, 64); err != nil {
		n.wide = true
	}
	f, _ := strconv.ParseFloat(numeral, 64)
	shortest, _, _ := strings.Cut(strconv.FormatFloat(math.Abs(f), 'e', -1, 64), "e")
	n.inexact = n.inexact || strings.Trim(strings.Replace(shortest, ".", "", 1), "0") != strings.Trim(whole+fraction, "0")
}

func (n *numbers) fittest() row.Type {
	switch integers := !n.pointed && !n.floating; {
	case integers && !n.wide:
		return row.Type{Kind: row.KindBigInt}
	case !integers && !n.inexact:
		return row.Type{Kind: row.KindDouble}
	case n.whole+n.scale <= decimalDigits:
		return row.Type{Kind: row.KindDecimal, Precision: decimalDigits, Scale: n.scale}
	}
	return stringType
}

// mayCount tells times since 1970 from durations, which are much smaller.
func (n *numbers) mayCount(unit string) bool {
	return n.whole >= map[string]int{"s": 9, "ms": 12, "us": 15, "ns": 18, "d": 4, "excel": 5}[unit]
}
