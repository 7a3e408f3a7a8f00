package node_test

import (
	"cmp"
	"errors"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
)

// The model's aggregate functions, but for the first and last ones, which only choose a record.

var (
	errOverflow   = errors.New("the result does not fit")
	errNoQuotient = errors.New("there is no exact quotient")
	errNullInKey  = errors.New("a nested key holds null")
	errRetraction = errors.New("a retraction is not allowed")
)

// add is the column's function. The first input meets a null state.
func (c *modelColumn) add(state, input any) (any, error) {
	if input == nil {
		return state, nil
	}
	switch c.function {
	case "listagg":
		return c.appendText(state, input.(string)), nil
	case "collect":
		return c.appendElements(state, input.([]any)), nil
	case "nested_update":
		return c.updateElements(state, input.([]any))
	}
	if state == nil {
		return input, nil
	}
	switch c.function {
	case "sum", "count":
		return c.calculate(state, '+', input)
	case "product":
		return c.calculate(state, '*', input)
	case "max", "bool_or":
		return slices.MaxFunc([]any{state, input}, compareValues), nil
	case "min", "bool_and":
		return slices.MinFunc([]any{state, input}, compareValues), nil
	default: // merge_map
		union := maps.Clone(state.(fields))
		maps.Copy(union, input.(fields))
		return union, nil
	}
}

// addBefore is add for an input that should have come before all that made the state.
func (c *modelColumn) addBefore(state, input any) (any, error) {
	first, err := c.add(nil, input)
	if err != nil || first == nil {
		return state, err
	}
	return c.add(first, state)
}

func (c *modelColumn) canRetract() bool {
	return slices.Contains([]string{"", "sum", "count", "product", "last_value", "last_non_null_value", "collect", "merge_map", "nested_update"}, c.function)
}

func (c *modelColumn) retract(state, input any) (any, error) {
	switch {
	case input == nil:
		return state, nil
	case state == nil && c.isTotal():
		return c.calculate(c.minusOne(), '*', input)
	case state == nil:
		return nil, nil
	case c.isTotal():
		return c.calculate(state, '-', input)
	case c.function == "product":
		return c.calculate(state, '/', input)
	case c.function == "merge_map":
		rest := maps.Clone(state.(fields))
		for name := range input.(fields) {
			delete(rest, name)
		}
		return rest, nil
	case c.function == "nested_update":
		return c.removeElements(state.([]any), input.([]any))
	default: // collect
		rest := slices.Clone(state.([]any))
		for _, item := range input.([]any) {
			if i := slices.Index(rest, item); i >= 0 {
				rest = slices.Delete(rest, i, i+1)
			}
		}
		return rest, nil
	}
}

func (c *modelColumn) isUnordered() bool { return c.nestedKey || c.function == "collect" && c.distinct }

func (c *modelColumn) isTotal() bool { return c.function == "sum" || c.function == "count" }

func (c *modelColumn) minusOne() any {
	switch c.valueType {
	case floatType:
		return float32(-1)
	case doubleType:
		return -1.0
	case decimalType:
		return decimalOf("-1")
	}
	return int64(-1)
}

func (c *modelColumn) calculate(a any, operator rune, b any) (any, error) {
	switch a := a.(type) {
	case float32:
		return calculateFloat(a, operator, b.(float32)), nil
	case float64:
		return calculateFloat(a, operator, b.(float64)), nil
	case int64:
		exact, err := calculateExactly(big.NewRat(a, 1), operator, big.NewRat(b.(int64), 1))
		if err != nil {
			return nil, err
		}
		n := new(big.Int).Quo(exact.Num(), exact.Denom())
		if !n.IsInt64() || n.Int64() < c.min || n.Int64() > c.max {
			return nil, errOverflow
		}
		return n.Int64(), nil
	}
	exact, err := calculateExactly(a.(row.Decimal).Rat(), operator, b.(row.Decimal).Rat())
	if err != nil {
		return nil, err
	}
	if _, ends := exact.FloatPrec(); !ends {
		return nil, errNoQuotient
	}
	rounded := decimalOf(exact.FloatString(2))
	if f := rounded.Float64(); f <= -100 || f >= 100 {
		return nil, errOverflow
	}
	return rounded, nil
}

func calculateFloat[F float32 | float64](a F, operator rune, b F) F {
	return map[rune]F{'+': a + b, '-': a - b, '*': a * b, '/': a / b}[operator]
}

func calculateExactly(a *big.Rat, operator rune, b *big.Rat) (*big.Rat, error) {
	if operator == '/' && b.Sign() == 0 {
		return nil, errNoQuotient
	}
	return map[rune]func(a, b *big.Rat) *big.Rat{'+': a.Add, '-': a.Sub, '*': a.Mul, '/': a.Quo}[operator](a, b), nil
}

func (c *modelColumn) appendText(state any, input string) any {
	blank := func(s string) bool { return strings.TrimSpace(s) == "" }
	text, _ := state.(string)
	delimiter := cmp.Or(c.delimiter, ",")
	switch {
	case blank(input):
		return state
	case blank(text):
		return input
	case !c.distinct:
		return text + delimiter + input
	}
	for part := range strings.SplitSeq(input, delimiter) {
		if !blank(part) && !slices.Contains(strings.Split(text, delimiter), part) {
			text += delimiter + part
		}
	}
	return text
}

func (c *modelColumn) appendElements(state any, input []any) []any {
	stored, _ := state.([]any)
	all := []any{}
	for _, item := range slices.Concat(stored, input) {
		if !c.distinct || !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}

func (c *modelColumn) updateElements(state any, input []any) (any, error) {
	stored, _ := state.([]any)
	all := append([]any{}, stored...)
	input, err := c.usableElements(input)
	for _, item := range input {
		i := slices.IndexFunc(all, func(old any) bool { return c.nestedKey && c.sameElement(old, item) })
		switch {
		case i < 0 && (c.countLimit == 0 || len(all) < c.countLimit):
			all = append(all, item)
		case i >= 0 && (!c.nestedSequence || compareValues(item.(fields)["at"], all[i].(fields)["at"]) >= 0):
			all[i] = item
		}
	}
	return all, err
}

func (c *modelColumn) removeElements(state, input []any) (any, error) {
	input, err := c.usableElements(input)
	return slices.DeleteFunc(slices.Clone(state), func(old any) bool {
		return slices.ContainsFunc(input, func(item any) bool { return c.sameElement(old, item) })
	}), err
}

func (c *modelColumn) usableElements(input []any) (usable []any, _ error) {
	for _, item := range input {
		switch {
		case item == nil:
		case item.(fields)["id"] == nil && c.nullStrategy == "ignore":
		case item.(fields)["id"] == nil && c.nullStrategy == "error":
			return nil, errNullInKey
		default:
			usable = append(usable, item)
		}
	}
	return usable, nil
}

func (c *modelColumn) sameElement(a, b any) bool {
	if c.nestedKey {
		return a != nil && a.(fields)["id"] == b.(fields)["id"]
	}
	return sameValue(a, b)
}
