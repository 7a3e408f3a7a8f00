package eval

import (
	"slices"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// tupleSetSizeMin is the number of choices from which a search beats trying each.
const tupleSetSizeMin = 8

// A tupleSet computes an OR of choices like a = 1 AND b = 2 by searching their constants. The
// choices stay the operands of the OR, so that Ranges and Rewrite need not know of it.
type tupleSet struct {
	model  int // the choice whose probes, a and b, all those in sorted share
	types  []*row.Type
	sorted [][]Value
	others []int // the choices of any other form
	inTurn runner
}

// searchingTuples returns a faster way than inTurn to compute an OR, if there is one.
func searchingTuples(choices []*Expr, inTurn runner) runner {
	if len(choices) < tupleSetSizeMin {
		return inTurn
	}
	s := &tupleSet{inTurn: inTurn}
	var model []*Expr
	for i, choice := range choices {
		probes, constants := equalities(choice)
		if model == nil {
			model, s.model = probes, i
		}
		// Exact numbers and floats have no one order, so a position holds only one of the two.
		if probes != nil && slices.EqualFunc(probes, model, (*Expr).Same) && (s.sorted == nil ||
			slices.EqualFunc(constants, s.sorted[0], func(a, b Value) bool { return isFloat(a.kind) == isFloat(b.kind) })) {
			s.sorted = append(s.sorted, constants)
		} else {
			s.others = append(s.others, i)
		}
	}
	if len(s.sorted) < tupleSetSizeMin {
		return inTurn
	}
	for _, probe := range model {
		s.types = append(s.types, &probe.Type)
	}
	slices.SortFunc(s.sorted, s.order)
	return s.run
}

// equalities takes a = 1 AND b = 2 apart. It returns nil for any other form.
func equalities(choice *Expr) (probes []*Expr, constants []Value) {
	for _, part := range choice.Conjuncts() {
		if part.op != string(syntax.OpEqual) {
			return nil, nil
		}
		probe, constant := part.args[0], part.args[1]
		if probe.known {
			probe, constant = constant, probe
		}
		if !constant.known || constant.value.IsNull() {
			return nil, nil
		}
		probes, constants = append(probes, probe), append(constants, constant.value)
	}
	return probes, constants
}

// order skips the positions at which wanted is NULL.
func (s *tupleSet) order(tuple, wanted []Value) int {
	for i := range wanted {
		if wanted[i].IsNull() {
			continue
		} else if order := compare(s.types[i], tuple[i], wanted[i]); order != 0 {
			return order
		}
	}
	return 0
}

func (s *tupleSet) run(choices []*Expr, r *Row) (Value, error) {
	result, ok := s.search(choices[s.model], r)
	if !ok {
		return s.inTurn(choices, r)
	}
	for i := 0; i < len(s.others) && !result.isTrue(); i++ {
		if v, err := choices[s.others[i]].Eval(r); err != nil {
			return Value{}, err
		} else if v.IsNull() || v.isTrue() {
			result = v
		}
	}
	return result, nil
}

// search gives up if Rewrite has replaced a comparison, or if a probe fails, since trying the
// choices in turn might not reach that one.
func (s *tupleSet) search(model *Expr, r *Row) (_ Value, ok bool) {
	probes, _ := equalities(model)
	if probes == nil {
		return Value{}, false
	}
	wanted, held := make([]Value, len(probes)), r.heldBytes
	for i, probe := range probes {
		v, err := probe.Eval(r)
		if held += len(v.bytes); err != nil || held > heldBytesMax {
			return Value{}, false
		}
		wanted[i] = v
	}
	firstNull := slices.IndexFunc(wanted, Value.IsNull)
	if firstNull < 0 {
		_, found := slices.BinarySearchFunc(s.sorted, wanted, s.order)
		return booleanValue(found), true
	}
	// The answer is unknown if some tuple agrees with all that is not NULL.
	i, _ := slices.BinarySearchFunc(s.sorted, wanted[:firstNull], s.order)
	for ; i < len(s.sorted) && s.order(s.sorted[i], wanted[:firstNull]) == 0; i++ {
		if s.order(s.sorted[i], wanted) == 0 {
			return Value{}, true
		}
	}
	return booleanValue(false), true
}
