package merge

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// operator is one of + - * and /.
type operator byte

// calculator appends a op b to dst, whose memory a may share. For a null a, op is - and negates b.
type calculator func(dst, a []byte, op operator, b []byte) ([]byte, error)

// arithmetic is sum, product and count.
type arithmetic struct {
	forward, inverse operator
	counts           bool
	calculate        calculator
	current, scratch []byte
}

var encodedOne = binary.AppendVarint(nil, 1)

func newArithmetic(function Function, t *row.Type) *arithmetic {
	a := &arithmetic{forward: '+', inverse: '-', counts: function == Count}
	if function == Product {
		a.forward, a.inverse = '*', '/'
	}
	switch t.Kind {
	case row.KindFloat:
		a.calculate = calculateFloat
	case row.KindDouble:
		a.calculate = calculateDouble
	case row.KindDecimal:
		a.calculate = newDecimals(t).calculate
	default:
		a.calculate = integers(t.Kind).calculate
	}
	return a
}

func (a *arithmetic) reset(value []byte) { a.current = value }
func (a *arithmetic) value() []byte      { return a.current }

func (a *arithmetic) add(input []byte, _ bool) error {
	if a.current == nil {
		a.current = a.operand(input)
		return nil
	}
	return a.apply(a.forward, input)
}

func (a *arithmetic) retract(input []byte) error {
	if a.current == nil && a.inverse == '/' {
		return nil
	}
	return a.apply(a.inverse, input)
}

func (a *arithmetic) operand(input []byte) []byte {
	if a.counts {
		return encodedOne
	}
	return input
}

func (a *arithmetic) apply(op operator, input []byte) (err error) {
	a.scratch, err = a.calculate(a.scratch[:0], a.current, op, a.operand(input))
	a.current = a.scratch
	return err
}

// integers calculates at the width of one kind of integer.
type integers row.Kind

var integerBits = [...]int{row.KindTinyInt: 8, row.KindSmallInt: 16, row.KindInt: 32, row.KindBigInt: 64}

func (kind integers) calculate(dst, a []byte, op operator, b []byte) ([]byte, error) {
	x, y := cell.Long(a), cell.Long(b)
	var result int64
	var wrapped bool
	switch op {
	case '+':
		result = x + y
		wrapped = result < x != (y < 0)
	case '-':
		result = x - y
		wrapped = result > x != (y < 0)
	case '*':
		result = x * y
		wrapped = x != 0 && result/x != y || x == -1 && y == math.MinInt64
	case '/':
		if y == 0 {
			return nil, fmt.Errorf("retracting 0 from the product %d would divide by zero", x)
		}
		result = x / y
		wrapped = x == math.MinInt64 && y == -1
	}
	if spare := 64 - integerBits[kind]; wrapped || result<<spare>>spare != result {
		return nil, fmt.Errorf("%d %c %d overflows %s", x, op, y, row.Kind(kind))
	}
	return binary.AppendVarint(dst, result), nil
}

func calculateFloat(dst, a []byte, op operator, b []byte) ([]byte, error) {
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(floating[float32](a, op, b))), nil
}

func calculateDouble(dst, a []byte, op operator, b []byte) ([]byte, error) {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(floating[float64](a, op, b))), nil
}

func floating[F float32 | float64](a []byte, op operator, b []byte) F {
	y := F(cell.Float(b))
	if a == nil {
		return -y
	}
	switch x := F(cell.Float(a)); op {
	case '+':
		return x + y
	case '-':
		return x - y
	case '*':
		return x * y
	default:
		return x / y
	}
}

// extreme is max and min, and so also bool_or and bool_and.
type extreme struct {
	typ     *row.Type
	sign    int // 1 to keep the greatest, -1 the least
	current []byte
}

func (e *extreme) reset(value []byte) { e.current = value }
func (e *extreme) value() []byte      { return e.current }

func (e *extreme) add(input []byte, _ bool) error {
	if e.current == nil || cell.Compare(e.typ, input, e.current)*e.sign > 0 {
		e.current = input
	}
	return nil
}
