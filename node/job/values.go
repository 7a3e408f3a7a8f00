package job

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/google/btree"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log/disk"
)

const treeDegree = 16

// value is how often one aggregate of one group has some input. DISTINCT needs that, and so does
// a min or max that can lose its result.
type value struct {
	key    string // the group's, the aggregate's position, and the input's
	count  int64
	cell   []byte // the input, for a min or max
	number uint64 // of the checkpoint that saves it
}

func (v *value) size() int { return valueBytes + len(v.key) + len(v.cell) }

func (v *value) encode(dst []byte) []byte {
	if v.count == 0 {
		return nil
	}
	return append(disk.AppendUints(dst, uint64(v.count)), v.cell...)
}

// valuePrefix is valid until the state is next used.
func (s *state) valuePrefix(gr *group, aggregate int) []byte {
	s.value = binary.BigEndian.AppendUint16(append(s.value[:0], gr.key...), uint16(aggregate))
	return s.value
}

// count adds to how often a value occurs, and returns the result. It is -1 for taking back one that does not.
func (s *state) count(w *window, key, cell []byte, by int64) (int64, error) {
	v := w.values[string(key)]
	if v == nil {
		v = &value{key: string(key), cell: bytes.Clone(cell), number: s.number - 1}
		if w.partial {
			stored, err := s.ledger.Get(s.keyOf(w, valueKey, key))
			if err != nil {
				return 0, err
			}
			v.count = int64(disk.ReadFields(stored).Uint())
		}
		if w.values == nil {
			w.values, w.ranked = map[string]*value{}, btree.NewG(treeDegree, func(a, b *value) bool { return a.key < b.key })
		}
		w.values[v.key] = v
		s.grow(w, v.size())
	} else if v.number != s.number {
		s.unsave(w, v.size())
	}
	if v.number != s.number {
		s.noteChanged(w)
		v.number, w.changedValues = s.number, append(w.changedValues, v)
	}
	count := v.count + by
	if v.count = max(count, 0); cell != nil && v.count > 0 {
		w.ranked.ReplaceOrInsert(v)
	} else if cell != nil {
		w.ranked.Delete(v)
	}
	return count, nil
}

// refresh finds what each min and max of a group is after a retraction.
func (s *state) refresh(gr *group) error {
	for i, a := range s.Aggregates {
		if !gr.stale || a.Extreme == 0 {
			continue
		}
		best, err := s.extreme(gr.window, string(s.valuePrefix(gr, i)), a.Extreme > 0)
		if err != nil {
			return err
		} else if best != nil {
			a.SetExtreme(&gr.states[i], best.cell)
		}
	}
	gr.stale = false
	return nil
}

func (s *state) extreme(w *window, prefix string, greatest bool) (best *value, err error) {
	first := func(v *value) bool {
		if strings.HasPrefix(v.key, prefix) {
			best = v
		}
		return false
	}
	// An aggregate's position never has all bits set, so nothing is carried into the group's key.
	beyond := string(key.Beyond([]byte(prefix)))
	if greatest {
		w.ranked.DescendLessOrEqual(&value{key: beyond}, first)
	} else {
		w.ranked.AscendGreaterOrEqual(&value{key: prefix}, first)
	}
	if !w.partial {
		return best, nil
	}
	from := bytes.Clone(s.keyOf(w, valueKey, []byte(prefix)))
	err = s.ledger.Each(from, s.keyOf(w, valueKey, []byte(beyond)), greatest, func(stored, encoded []byte) (bool, error) {
		key := stored[len(from)-len(prefix):]
		if known := w.values[string(key)]; known != nil {
			return known.count == 0, nil
		} else if best == nil || (string(key) > best.key) == greatest {
			f := disk.ReadFields(encoded)
			best = &value{count: int64(f.Uint()), cell: bytes.Clone(f.Rest())}
		}
		return false, nil
	})
	return best, err
}
