package job

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"iter"
	"slices"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/node/sql/eval"
)

// groupBytes is what a group takes besides its keys and states, in a set that may be half empty.
const groupBytes = 240

const warmedAtOnce = 64

// group is the state of one key. A small one lies in one piece of memory, since with many
// groups each piece costs every row a cache miss.
type group struct {
	key    []byte
	rows   int64
	number uint64 // of the checkpoint that saves it
	states []eval.State
	stale  bool // a min or max may have lost its value

	// Since its result was last emitted.
	touched, existed bool

	smallKeys  [45]byte
	smallState [1]eval.State

	keys   []byte // encoded
	before []byte // its result when it was touched, if that is needed
	window *window
}

func newGroup(w *window, key, keys []byte, aggregates int) *group {
	gr := &group{window: w}
	both := append(append(gr.smallKeys[:0], key...), keys...)
	gr.key, gr.keys = both[:len(key)], both[len(key):]
	if gr.states = gr.smallState[:min(aggregates, 1)]; aggregates > 1 {
		gr.states = make([]eval.State, aggregates)
	}
	return gr
}

func (gr *group) size() int {
	size := groupBytes + len(gr.key) + len(gr.keys)
	for i := range gr.states {
		size += eval.StateBytes + gr.states[i].HeldBytes()
	}
	return size
}

func (gr *group) encode(dst []byte) []byte {
	dst = disk.AppendBytes(disk.AppendUints(dst, uint64(gr.rows)), gr.keys)
	for i := range gr.states {
		dst = gr.states[i].Append(dst)
	}
	return dst
}

func decodeGroup(w *window, key, stored []byte, aggregates int) (gr *group, err error) {
	f := disk.ReadFields(stored)
	rows := f.Uint()
	gr = newGroup(w, key, f.Bytes(), aggregates)
	for i := range gr.states {
		err = errors.Join(err, gr.states[i].Decode(f))
	}
	if gr.rows, err = int64(rows), errors.Join(err, f.Finish("a stored group")); err != nil {
		return nil, failure{err}
	}
	return gr, nil
}

// sortGroups puts groups in the order of their keys, in which the LSMs of the ledger and of a table
// take them several times as fast. Most are told apart by the first bytes that not all keys share.
func sortGroups(groups []*group) {
	if len(groups) < 2 {
		return
	}
	shared := groups[0].key
	for gr := range warmed(groups) {
		for !bytes.HasPrefix(gr.key, shared) {
			shared = shared[:len(shared)-1]
		}
	}
	type abbreviated struct {
		head uint64
		*group
	}
	all := make([]abbreviated, 0, len(groups))
	for gr := range warmed(groups) {
		var head [8]byte
		copy(head[:], gr.key[len(shared):])
		all = append(all, abbreviated{binary.BigEndian.Uint64(head[:]), gr})
	}
	slices.SortFunc(all, func(a, b abbreviated) int {
		if a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		return bytes.Compare(a.key, b.key)
	})
	for i := range all {
		groups[i] = all[i].group
	}
}

// warm has the processor fetch some groups all at once, which a loop with more to do would wait for one by one.
//
//go:noinline
func warm(groups []*group) (sum int) { //nolint:unparam // without a result the compiler would drop the loads
	for _, gr := range groups {
		if gr != nil {
			sum += len(gr.key) + int(gr.smallKeys[len(gr.smallKeys)-1]) + len(gr.keys)
		}
	}
	return sum
}

// warmed yields groups, with the next few always on their way.
func warmed(groups []*group) iter.Seq[*group] {
	return func(yield func(*group) bool) {
		for some := range slices.Chunk(groups, warmedAtOnce) {
			if warm(some); slices.ContainsFunc(some, func(gr *group) bool { return !yield(gr) }) {
				return
			}
		}
	}
}
