package merge

import "iter"

// list holds the items of a collection while records are folded into it. Adding at either end,
// removing, and finding an equal item each take constant time on average.
type list struct {
	// identify appends bytes that are the same for exactly the items that count as equal.
	identify func(dst []byte, it item) []byte

	nodes  []node // a ring through nodes[0], which holds no item; so 0 also means "none"
	length int

	// The index is built by the first find: a list that is only added to needs none.
	index    map[string]equals
	identity []byte
}

// item is an entry of a MAP, or with no key an element of an ARRAY or a piece of a STRING.
type item struct{ key, value []byte }

type node struct {
	item
	previous, next int32
	nextEqual      int32
	removed        bool
}

// equals is a chain of the nodes with equal items, in list order. It may hold removed ones.
type equals struct{ first, last int32 }

func (l *list) reset() {
	clear(l.nodes) // lets go of the batches that the items point into
	l.nodes, l.length, l.index = append(l.nodes[:0], node{}), 0, nil
}

func (l *list) last() int32 { return l.nodes[0].previous }

// all yields each item with its place. The caller may remove the item that it was given.
func (l *list) all() iter.Seq2[int32, item] {
	return func(yield func(int32, item) bool) {
		for at := l.nodes[0].next; at != 0 && yield(at, l.nodes[at].item); {
			at = l.nodes[at].next
		}
	}
}

func (l *list) pushBack(it item)  { l.insert(it, l.last(), 0) }
func (l *list) pushFront(it item) { l.insert(it, 0, l.nodes[0].next) }

func (l *list) insert(it item, previous, next int32) {
	at := int32(len(l.nodes))
	l.nodes = append(l.nodes, node{item: it, previous: previous, next: next})
	l.nodes[previous].next, l.nodes[next].previous = at, at
	l.length++
	if l.index != nil {
		l.addToIndex(at, previous == 0)
	}
}

func (l *list) addToIndex(at int32, front bool) {
	l.identity = l.identify(l.identity[:0], l.nodes[at].item)
	chain, found := l.index[string(l.identity)]
	switch {
	case !found:
		chain = equals{at, at}
	case front:
		l.nodes[at].nextEqual, chain.first = chain.first, at
	default:
		l.nodes[chain.last].nextEqual, chain.last = at, at
	}
	l.index[string(l.identity)] = chain
}

func (l *list) remove(at int32) {
	n := &l.nodes[at]
	l.nodes[n.previous].next, l.nodes[n.next].previous = n.next, n.previous
	n.removed = true
	l.length--
}

// find returns the place of the first item equal to it, or 0.
func (l *list) find(it item) int32 {
	if l.index == nil {
		l.index = make(map[string]equals, l.length)
		for at := range l.all() {
			l.addToIndex(at, false)
		}
	}
	l.identity = l.identify(l.identity[:0], it)
	chain := l.index[string(l.identity)]
	if !l.nodes[chain.first].removed {
		return chain.first
	}
	for l.nodes[chain.first].removed {
		chain.first = l.nodes[chain.first].nextEqual
	}
	if chain.first == 0 {
		delete(l.index, string(l.identity))
	} else {
		l.index[string(l.identity)] = chain
	}
	return chain.first
}

func (l *list) removeFirst(it item) bool {
	at := l.find(it)
	if at != 0 {
		l.remove(at)
	}
	return at != 0
}

func (l *list) removeEvery(it item) {
	for l.removeFirst(it) {
	}
}
