package query

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/tarnstore/tarn/node/sql/eval"
)

type sortKey struct {
	value                 *eval.Expr
	descending, nullsLast bool
}

// append appends bytes that sort in the key's order.
func (k sortKey) append(dst []byte, r *eval.Row) ([]byte, error) {
	start := len(dst)
	dst, err := k.value.AppendKey(dst, r)
	if err != nil {
		return dst, err
	} else if len(dst) > keyBytesMax {
		return dst, oversized(k.value.Pos)
	}
	if isNull := !k.value.Type.NotNull && dst[start] == 0; isNull && k.nullsLast != k.descending {
		dst[start] = 0xff
	}
	if k.descending {
		for i := start; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
	}
	return dst, nil
}

// An entry is a row's keys, its number in the input, and then its result. The keys of two
// rows differ before either ends, so entries compare as plain bytes, and ties keep their order.
type entry struct {
	data     []byte
	resultAt int
}

// entryBytes is the size of an entry, in a slice that may be half empty.
const entryBytes = 2 * 32

// A sorter holds results until it has seen them all. Under a limit it holds only that many,
// in a heap with the last on top.
type sorter struct {
	meter
	keys    []sortKey
	limit   int64 // or -1
	entries []entry
	seen    uint64
	key     []byte // of the row last considered
}

func newSorter(keys []sortKey, limit int64, budget Budget) *sorter {
	remedy := "add a LIMIT, or narrow the WHERE clause"
	if limit >= 0 {
		remedy = "lower the LIMIT or OFFSET, or narrow the WHERE clause"
	}
	return &sorter{meter: meter{budget: budget, operator: "ORDER BY", remedy: remedy}, keys: keys, limit: limit}
}

func (s *sorter) full() bool { return int64(len(s.entries)) == s.limit }

// consider reports whether r is among the first rows so far. If so, pass its result to keep.
func (s *sorter) consider(r *eval.Row) (wanted bool, err error) {
	s.key = s.key[:0]
	for _, key := range s.keys {
		if s.key, err = key.append(s.key, r); err != nil {
			return false, err
		}
	}
	s.seen++
	s.key = binary.BigEndian.AppendUint64(s.key, s.seen)
	return !s.full() || bytes.Compare(s.key, s.entries[0].data) < 0, nil
}

func (s *sorter) keep(result []byte) error {
	e := entry{data: slices.Concat(s.key, result), resultAt: len(s.key)}
	if s.full() {
		dropped := s.entries[0]
		s.entries[0] = e
		s.sink(0)
		return s.grow(cap(e.data) - cap(dropped.data))
	}
	if s.entries = append(s.entries, e); s.full() {
		for i := len(s.entries) / 2; i >= 0; i-- {
			s.sink(i)
		}
	}
	return s.grow(cap(e.data) + entryBytes)
}

func (s *sorter) sorted() iter.Seq[[]byte] {
	slices.SortFunc(s.entries, func(a, b entry) int { return bytes.Compare(a.data, b.data) })
	return func(yield func([]byte) bool) {
		for _, e := range s.entries {
			if !yield(e.data[e.resultAt:]) {
				return
			}
		}
	}
}

// sink moves the entry at i down the heap, until it sorts after those below it.
func (s *sorter) sink(i int) {
	for {
		last := i
		for child := 2*i + 1; child <= 2*i+2 && child < len(s.entries); child++ {
			if bytes.Compare(s.entries[child].data, s.entries[last].data) > 0 {
				last = child
			}
		}
		if last == i {
			return
		}
		s.entries[i], s.entries[last] = s.entries[last], s.entries[i]
		i = last
	}
}
