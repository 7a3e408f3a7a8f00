package merge

import (
	"fmt"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// nestedRows reads the elements of a nested_update column as the rows of a small table.
type nestedRows struct {
	*Aggregate
	fields       []row.Field
	values, more [][]byte // scratch for two elements
}

func newNestedUpdate(t *row.Type, a *Aggregate) *collection {
	var c *collection
	n := &nestedRows{Aggregate: a, fields: t.Elem.Fields}
	if len(a.NestedKey) == 0 {
		c = newCollect(t, false)
		c.retractsEvery = true
	} else {
		c = newCollection(t, n.appendKey)
		c.unique, c.outranks = true, n.outranks
	}
	if c.admit = n.admit; a.CountLimit > 0 {
		c.limit = a.CountLimit
	}
	return c
}

func (n *nestedRows) appendKey(dst []byte, it item) []byte {
	n.values, _ = cell.Split(n.values[:0], n.fields, it.value)
	for _, i := range n.NestedKey {
		dst = cell.AppendOrdered(dst, &n.fields[i].Type, n.values[i])
	}
	return dst
}

func (n *nestedRows) outranks(earlier, later []byte) bool {
	if len(n.NestedSequence) == 0 {
		return false
	}
	n.values, _ = cell.Split(n.values[:0], n.fields, earlier)
	n.more, _ = cell.Split(n.more[:0], n.fields, later)
	for _, i := range n.NestedSequence {
		if order := cell.Compare(&n.fields[i].Type, n.values[i], n.more[i]); order != 0 {
			return order > 0
		}
	}
	return false
}

func (n *nestedRows) admit(element []byte) (bool, error) {
	if n.NullKeys == MergeNullKeys {
		return true, nil
	}
	n.values, _ = cell.Split(n.values[:0], n.fields, element)
	for _, i := range n.NestedKey {
		switch {
		case n.values[i] != nil:
		case n.NullKeys == IgnoreNullKeys:
			return false, nil
		default:
			return false, fmt.Errorf("an element has null in %q, a field of its nested-key, and nested-key-null-strategy is 'error'", n.fields[i].Name)
		}
	}
	return true, nil
}
