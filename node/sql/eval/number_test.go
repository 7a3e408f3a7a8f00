package eval_test

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestDecimalsAgreeWithBigRat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		precision := rapid.IntRange(1, 38).Draw(t, "precision")
		scale := rapid.IntRange(0, precision).Draw(t, "scale")
		numeral := rapid.StringMatching(`-?[0459]{1,40}(\.[0459]{1,40})?(e-?[0-9])?`).Draw(t, "numeral")
		decimal := fmt.Sprintf("DECIMAL(%d, %d)", precision, scale)

		written, _ := new(big.Rat).SetString(numeral)
		text := written.FloatString(scale) // halves round away from zero, as in CAST
		rounded, _ := new(big.Rat).SetString(text)
		inRange := len(strings.TrimLeft(strings.Replace(text, ".", "", 1), "-0")) <= precision

		for expr, fits := range map[string]bool{
			numeral: inRange && rounded.Cmp(written) == 0,
			"CAST(" + numeral + " AS " + decimal + ")": inRange,
		} {
			got, err := insert(decimal, expr)
			if (err == nil) != fits || fits && got != `"`+rounded.FloatString(scale)+`"` {
				t.Fatalf("%s as %s: got %s, %v; rounded it is %s", expr, decimal, got, err, text)
			}
		}
	})
}
