package merge

import (
	"fmt"
	"math/big"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

var (
	bigOne     = big.NewInt(1)
	twoTo128th = new(big.Int).Lsh(bigOne, 128)
	// A divisor is below 2^127, so it has fewer than 127 twos or fives as factors.
	tenTo127th = powerOfTen(127)
)

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// decimals calculates on the unscaled values of one DECIMAL type.
type decimals struct {
	typ   *row.Type
	unit  *big.Int // 1, unscaled
	limit *big.Int // the least magnitude that does not fit

	x, y, wide, remainder, result big.Int
}

func newDecimals(t *row.Type) *decimals {
	return &decimals{typ: t, unit: powerOfTen(t.Scale), limit: powerOfTen(t.Precision)}
}

func (d *decimals) calculate(dst, a []byte, op operator, b []byte) ([]byte, error) {
	x, y := readDecimal(&d.x, a), readDecimal(&d.y, b)
	switch op {
	case '+':
		d.result.Add(x, y)
	case '-':
		d.result.Sub(x, y)
	case '*':
		d.divideHalfUp(d.wide.Mul(x, y), d.unit)
	case '/':
		if y.Sign() == 0 {
			return nil, fmt.Errorf("retracting 0 from the product %s would divide by zero", d.text(x))
		}
		if d.remainder.Rem(d.wide.Mul(x, tenTo127th), y).Sign() != 0 {
			return nil, fmt.Errorf("the retraction %s / %s has no exact decimal result", d.text(x), d.text(y))
		}
		d.divideHalfUp(d.wide.Mul(x, d.unit), y)
	}
	if d.result.CmpAbs(d.limit) >= 0 {
		return nil, fmt.Errorf("%s %c %s overflows DECIMAL(%d, %d)", d.text(x), op, d.text(y), d.typ.Precision, d.typ.Scale)
	}
	return appendDecimal(dst, &d.result), nil
}

// divideHalfUp sets the result to the quotient, with a half rounded away from zero.
func (d *decimals) divideHalfUp(dividend, divisor *big.Int) {
	d.result.QuoRem(dividend, divisor, &d.remainder)
	switch {
	case d.remainder.Lsh(&d.remainder, 1).CmpAbs(divisor) < 0:
	case dividend.Sign() == divisor.Sign():
		d.result.Add(&d.result, bigOne)
	default:
		d.result.Sub(&d.result, bigOne)
	}
}

func (d *decimals) text(unscaled *big.Int) string {
	return new(big.Rat).SetFrac(unscaled, d.unit).FloatString(d.typ.Scale)
}

// readDecimal sets n to a value, with null as 0.
func readDecimal(n *big.Int, value []byte) *big.Int {
	if value == nil {
		return n.SetInt64(0)
	}
	unscaled := cell.Unscaled(value)
	if n.SetBytes(unscaled[:]); unscaled[0] >= 0x80 {
		n.Sub(n, twoTo128th)
	}
	return n
}

// appendDecimal overwrites n.
func appendDecimal(dst []byte, n *big.Int) []byte {
	if n.Sign() < 0 {
		n.Add(n, twoTo128th)
	}
	var wide [16]byte
	return cell.AppendBytes(dst, cell.Shortest(n.FillBytes(wide[:])))
}
