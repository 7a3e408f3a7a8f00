package eval

import (
	"encoding/binary"
	"fmt"
	"math"
	"sort"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// A spread is a variance, or its root.
type spread struct{ ofSample, root bool }

func (p spread) build(c *Compiler, at site, args []*Expr) *Expr {
	c.pass(at, args, aNumber)
	return (&Aggregate{Input: args[0], add: addDeviation, result: p.result}).node(at, doubleType)
}

// addDeviation is Welford's method. It keeps the mean in value, and the squared deviations in sum.
func addDeviation(s *State, v Value) error {
	x, before := v.float(), s.value.float()
	mean := before + (x-before)/float64(s.count)
	s.value, s.sum = doubleValue(mean), s.sum+float64((x-before)*(x-mean))
	return nil
}

func (p spread) result(s *State) (Value, error) {
	freedom := s.count
	if p.ofSample {
		freedom--
	}
	if freedom <= 0 {
		return Value{}, nil
	} else if p.root {
		return doubleValue(math.Sqrt(s.sum / float64(freedom))), nil
	}
	return doubleValue(s.sum / float64(freedom)), nil
}

func median(c *Compiler, at site, args []*Expr) *Expr {
	return percentile(c, at, append(args, literalOf(at.pos, doubleValue(0.5))))
}

// percentile takes a fraction, or an ARRAY of them.
func percentile(c *Compiler, at site, args []*Expr) *Expr {
	c.pass(at, args, aNumber)
	t := doubleType
	if args[1].Type.Kind == row.KindArray {
		t = arrayOf(doubleType)
	}
	fractions := fractionsOf(at, c.coerce(args[1], t))
	call := (&Aggregate{
		Input: args[0], mayFail: true,
		add: func(s *State, v Value) error {
			s.value.bytes = binary.LittleEndian.AppendUint64(s.value.bytes, math.Float64bits(v.float()))
			return nil
		},
		result: func(s *State) (Value, error) {
			if s.count == 0 {
				return Value{}, nil
			}
			numbers, out := sample(s.value.bytes), collection{t: &t}
			if sort.Sort(numbers); t.Kind == row.KindDouble {
				return numbers.percentile(fractions[0]), nil
			}
			for _, fraction := range fractions {
				if err := out.add(numbers.percentile(fraction)); err != nil {
					return Value{}, err
				}
			}
			return out.value(), nil
		},
	}).node(at, t)
	call.op += fmt.Sprint(fractions) // to tell calls apart
	return call
}

func fractionsOf(at site, e *Expr) (fractions []float64) {
	add := func(v Value) {
		if f := v.float(); v.IsNull() || math.IsNaN(f) || f < 0 || f > 1 {
			fail(e.Pos, "%s takes a constant from 0 to 1 here, or an ARRAY of them", at.name)
		}
		fractions = append(fractions, v.float())
	}
	if e.value.kind != row.KindArray {
		add(e.value)
		return fractions
	}
	for _, element := range cell.Items(&e.Type, e.value.bytes) {
		add(decode(e.Type.Elem, element))
	}
	return fractions
}

// A sample is DOUBLEs in a State's bytes, where the budget counts them. It is sorted in place.
type sample []byte

const doubleBytes = 8

func (s sample) Len() int { return len(s) / doubleBytes }

func (s sample) at(i int) Value {
	return Value{kind: row.KindDouble, n: int64(binary.LittleEndian.Uint64(s[i*doubleBytes:]))}
}

func (s sample) Less(i, j int) bool { return compare(nil, s.at(i), s.at(j)) < 0 }

func (s sample) Swap(i, j int) {
	a, b := (*[doubleBytes]byte)(s[i*doubleBytes:]), (*[doubleBytes]byte)(s[j*doubleBytes:])
	*a, *b = *b, *a
}

// percentile interpolates between two neighbours. The conversions keep a processor from fusing
// the operations, which would round differently.
func (s sample) percentile(fraction float64) Value {
	whole, part := math.Modf(fraction * float64(s.Len()-1))
	low := s.at(int(whole))
	if part == 0 || low.n == s.at(int(whole)+1).n {
		return low
	}
	return doubleValue(float64((1-part)*low.float()) + float64(part*s.at(int(whole)+1).float()))
}
