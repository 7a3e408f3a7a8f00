package eval_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// FuzzConstant checks that any value of any type is stored, or else refused with
// an error that can be shown at a place.
func FuzzConstant(f *testing.F) {
	for _, c := range append(values, mistakes...) {
		f.Add(c.columnType, strings.Replace(c.expr, "^", "", 1))
	}
	f.Fuzz(func(t *testing.T, columnType, expr string) {
		_, err := insert(columnType, expr)
		_, placed := errors.AsType[*syntax.Error](err)
		_, unfit := errors.AsType[*row.ValueError](err)
		if err != nil && !placed && !unfit {
			t.Errorf("%s as %s: %v", expr, columnType, err)
		}
	})
}
