package eval

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// summing makes sum or avg. An exact sum has room to spare until the end, so that whether it
// overflows does not depend on the order of the rows.
func summing(average bool) builder {
	return func(c *Compiler, at site, args []*Expr) *Expr {
		if !isInterval(args[0].Type.Kind) {
			c.pass(at, args, aNumber)
		}
		t, a := sumType(args[0].Type, average), &Aggregate{Input: args[0], add: addExact, retract: retractExact}
		if isFloat(args[0].Type.Kind) {
			a.add, a.retract, a.mayFail = addFloat, retractFloat, true
		}
		a.result = func(s *State) (Value, error) { return s.total(&t, average) }
		return a.node(at, t)
	}
}

func sumType(t row.Type, average bool) row.Type {
	bounded := func(precision, scale int) row.Type {
		return row.Type{Kind: t.Kind, Precision: min(precision, decimalDigitsMax), Scale: min(scale, decimalDigitsMax)}
	}
	switch {
	case isInterval(t.Kind):
		return t
	case t.Kind == row.KindDecimal && average:
		return bounded(t.Precision+4, t.Scale+4)
	case t.Kind == row.KindDecimal:
		return bounded(t.Precision+10, t.Scale)
	case isInteger(t.Kind) && !average:
		return bigintType
	}
	return doubleType
}

func addExact(s *State, v Value) (err error) {
	s.value, err = addition.exact(s.value, v)
	return err
}

func retractExact(s *State, v Value) (err error) {
	s.value, err = operators[syntax.OpMinus].exact(s.value, v)
	return err
}

// unbounded are the values that a sum of floats only counts, since no subtraction undoes them.
// The counts are in the state's bytes.
var unbounded = [...]float64{math.Inf(1), math.Inf(-1), math.NaN()}

func addFloat(s *State, v Value) error     { return s.sumFloat(v.float(), 1) }
func retractFloat(s *State, v Value) error { return s.sumFloat(v.float(), -1) }

// sumFloat is Neumaier's compensated summation.
func (s *State) sumFloat(x float64, sign int64) error {
	if !isFinite(x) {
		counts := make([]byte, 8*len(unbounded))
		copy(counts, s.value.bytes)
		count := counts[8*slices.IndexFunc(unbounded[:], func(u float64) bool { return cmp.Compare(u, x) == 0 }):]
		binary.LittleEndian.PutUint64(count, binary.LittleEndian.Uint64(count)+uint64(sign))
		s.value.bytes = counts
		return nil
	}
	x *= float64(sign)
	sum := s.sum + x
	switch {
	case !isFinite(sum):
		return overflow(row.KindDouble)
	case math.Abs(s.sum) >= math.Abs(x):
		s.lost += s.sum - sum + x
	default:
		s.lost += x - sum + s.sum
	}
	s.sum = sum
	return nil
}

func (s *State) total(t *row.Type, average bool) (sum Value, err error) {
	if s.count == 0 {
		return Value{}, nil
	}
	divisor := bigintValue(1)
	if average {
		divisor.n = s.count
	}
	if t.Kind == row.KindDouble { // one of the two sums is zero
		total := s.sum + s.lost + s.value.float()
		for i := range len(s.value.bytes) / 8 {
			if binary.LittleEndian.Uint64(s.value.bytes[8*i:]) != 0 {
				total += unbounded[i]
			}
		}
		return doubleValue(total / divisor.float()), nil
	}
	if sum = s.value; average {
		if sum, err = division.exact(sum, divisor); err != nil {
			return Value{}, err
		}
	}
	if !isInterval(t.Kind) {
		return roundedTo(sum, t)
	}
	sum, err = roundedTo(sum, &bigintType)
	return Value{kind: t.Kind, n: sum.n}, err
}
