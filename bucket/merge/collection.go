package merge

import (
	"encoding/binary"
	"math"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// collection is collect, merge_map and nested_update. It takes the stored value apart at the
// first input, and puts it together again only when asked for its value.
type collection struct {
	typ *row.Type
	// unique keeps one of any equal items: the later, unless outranks prefers the earlier.
	unique   bool
	outranks func(earlier, later []byte) bool
	// admit, if set, says whether an input's non-null element is used. Null ones are then dropped.
	admit         func(element []byte) (bool, error)
	limit         int
	retractsEvery bool // a retracted item removes all equal ones, not only the first

	stored   []byte
	opened   bool // items has taken over from stored
	items    list
	incoming list // an input that goes before the items
	encoded  []byte
}

func newCollection(t *row.Type, identify func(dst []byte, it item) []byte) *collection {
	return &collection{typ: t, limit: math.MaxInt, items: list{identify: identify}, incoming: list{identify: identify}}
}

func newCollect(t *row.Type, distinct bool) *collection {
	c := newCollection(t, func(dst []byte, it item) []byte { return cell.AppendOrdered(dst, t.Elem, it.value) })
	c.unique = distinct
	return c
}

func newMergeMap(t *row.Type) *collection {
	c := newCollection(t, func(dst []byte, it item) []byte { return cell.AppendOrdered(dst, t.Key, it.key) })
	c.unique = true
	return c
}

func (c *collection) reset(value []byte) { c.stored, c.opened = value, false }

func (c *collection) open() {
	if c.opened {
		return
	}
	c.opened = true
	if c.items.reset(); c.stored == nil {
		return
	}
	// An UPDATE may have stored anything, so the items are made unique again.
	for key, value := range cell.Items(c.typ, c.stored) {
		if value != nil || c.admit == nil {
			c.put(&c.items, item{key, value}, math.MaxInt)
		}
	}
}

func (c *collection) put(l *list, it item, limit int) {
	if c.unique {
		if at := l.find(it); at != 0 {
			l.nodes[at].item = c.winner(l.nodes[at].item, it)
			return
		}
	}
	if l.length < limit {
		l.pushBack(it)
	}
}

func (c *collection) winner(earlier, later item) item {
	if c.outranks != nil && c.outranks(earlier.value, later.value) {
		return earlier
	}
	return later
}

// eachAdmitted visits the items of an input that take part.
func (c *collection) eachAdmitted(input []byte, visit func(item)) (err error) {
	for key, value := range cell.Items(c.typ, input) {
		admitted := c.admit == nil
		if !admitted && value != nil {
			if admitted, err = c.admit(value); err != nil {
				return err
			}
		}
		if admitted {
			visit(item{key, value})
		}
	}
	return nil
}

func (c *collection) add(input []byte, before bool) error {
	c.open()
	if before {
		return c.addBefore(input)
	}
	return c.eachAdmitted(input, func(it item) { c.put(&c.items, it, c.limit) })
}

// addBefore gives what adding the present items to the input would, in the time that the input takes.
func (c *collection) addBefore(input []byte) error {
	c.incoming.reset()
	if err := c.eachAdmitted(input, func(it item) { c.put(&c.incoming, it, c.limit) }); err != nil {
		return err
	}
	for from := c.incoming.last(); from != 0; from = c.incoming.nodes[from].previous {
		it := c.incoming.nodes[from].item
		if c.unique {
			if at := c.items.find(it); at != 0 {
				it = c.winner(it, c.items.nodes[at].item)
				c.items.remove(at)
			}
		}
		c.items.pushFront(it)
	}
	for c.items.length > c.limit {
		c.items.remove(c.items.last())
	}
	return nil
}

func (c *collection) retract(input []byte) error {
	if !c.opened && c.stored == nil {
		return nil
	}
	c.open()
	return c.eachAdmitted(input, func(it item) {
		if c.retractsEvery {
			c.items.removeEvery(it)
		} else {
			c.items.removeFirst(it)
		}
	})
}

func (c *collection) value() []byte {
	if !c.opened {
		return c.stored
	}
	c.encoded = c.encoded[:0]
	if c.items.length > 0 {
		c.encoded = binary.AppendVarint(c.encoded, int64(c.items.length))
	}
	for _, it := range c.items.all() {
		c.encoded = cell.Append(append(c.encoded, it.key...), c.typ.Elem, it.value)
	}
	c.encoded = append(c.encoded, 0)
	return c.encoded
}
