package eval

import (
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/cell"
)

// A keyedElement is an element of an ARRAY, with a key that compares as it does.
type keyedElement struct {
	key     string
	encoded []byte
}

// keyedElementBytes is about what one takes while an ARRAY is rearranged.
const keyedElementBytes = 64

// rearranged returns a node that sorts or thins out the ARRAY in args[0].
func (c *Compiler) rearranged(at site, args []*Expr, change func([]keyedElement, []Value) []keyedElement) *Expr {
	c.pass(at, args, anArray, aBoolean)
	t := &args[0].Type
	return c.strict(at, *t, args, func(args []Value) (Value, error) {
		count := countItems(t, args[0].bytes)
		if count*keyedElementBytes > heldBytesMax {
			return Value{}, errHeld
		}
		elements, out := make([]keyedElement, 0, count), collection{t: t}
		for _, encoded := range cell.Items(t, args[0].bytes) {
			elements = append(elements, keyedElement{string(appendKey(nil, t.Elem, encoded)), encoded})
		}
		for _, element := range change(elements, args) {
			if err := out.add(decode(t.Elem, element.encoded)); err != nil {
				return Value{}, err
			}
		}
		return out.value(), nil
	})
}

func sortArray(c *Compiler, at site, args []*Expr) *Expr {
	return c.rearranged(at, args, func(elements []keyedElement, args []Value) []keyedElement {
		slices.SortFunc(elements, func(a, b keyedElement) int { return strings.Compare(a.key, b.key) })
		if len(args) > 1 && !args[1].isTrue() {
			slices.Reverse(elements)
		}
		return elements
	})
}

func arrayDistinct(c *Compiler, at site, args []*Expr) *Expr {
	return c.rearranged(at, args, func(elements []keyedElement, _ []Value) (firsts []keyedElement) {
		seen := map[string]bool{}
		for _, element := range elements {
			if !seen[element.key] {
				firsts, seen[element.key] = append(firsts, element), true
			}
		}
		return firsts
	})
}
