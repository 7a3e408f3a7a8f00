package job

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/google/btree"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/node/sql/query"
)

// cacheBytes is how much of a job's saved state stays in memory.
var cacheBytes int64 = 64 << 20

// What these take besides their keys and values, in a map that may be half empty.
const (
	windowBytes = 512
	valueBytes  = 160
)

const noWindow = math.MaxInt64

// state is a grouping's groups: all that changed since the last checkpoint that the ledger has, and
// as many others as fit.
type state struct {
	*query.Grouping
	ledger *bucket.Ledger
	prefix []byte
	number uint64 // of the checkpoint that will save a change made now

	windows  map[int64]*window
	recent   *window
	earliest int64 // no window in memory ends before it
	latest   int64 // no window at all ends after it
	// Windows that are only in the ledger end between these.
	storedFrom, storedThrough int64
	// The ledger has closed windows that end between these.
	freeFrom, freeThrough int64

	changed                 []*window
	bytes, bytesMax, growth int64
	sweptAt                 uint64
	key, value              []byte
}

// window is the groups of one end, or all of a grouping whose windows do not close.
type window struct {
	end     int64
	groups  groupSet
	values  map[string]*value
	ranked  *btree.BTreeG[*value] // those of values that a min or max has
	partial bool                  // the ledger may have more
	stored  bool                  // it has some

	bytes, unsavedBytes int64
	changedGroups       []*group
	changedValues       []*value
}

func openState(ledger *bucket.Ledger, index int, g *query.Grouping, number uint64, shares int) (s *state, err error) {
	s = &state{
		Grouping: g, ledger: ledger, prefix: []byte{groupsKey, byte(index)}, number: number, bytesMax: cacheBytes / int64(shares),
		windows: map[int64]*window{}, earliest: noWindow, freeFrom: noWindow, storedThrough: math.MinInt64,
	}
	if s.storedFrom, err = s.seek(math.MinInt64, false); err == nil && s.storedFrom != noWindow {
		s.storedThrough, err = s.seek(math.MinInt64, true)
	}
	s.latest = s.storedThrough
	return s, err
}

func (s *state) appendWindow(dst []byte, end int64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, s.prefix...), uint64(end)^1<<63)
}

// keyOf is valid until the next call.
func (s *state) keyOf(w *window, kind byte, rest []byte) []byte {
	s.key = append(append(s.appendWindow(s.key[:0], w.end), kind), rest...)
	return s.key
}

// seek returns the first or last end in the ledger from one on, or noWindow.
func (s *state) seek(from int64, last bool) (end int64, err error) {
	end = noWindow
	err = s.ledger.Each(s.appendWindow(nil, from), s.appendWindow(nil, noWindow), last, func(key, _ []byte) (bool, error) {
		end = int64(binary.BigEndian.Uint64(key[len(s.prefix):]) ^ 1<<63)
		return false, nil
	})
	return end, err
}

func (s *state) window(end int64) *window {
	if s.recent != nil && s.recent.end == end {
		return s.recent
	}
	w := s.windows[end]
	if w == nil {
		inLedger := s.storedFrom <= end && end <= s.storedThrough
		w = &window{end: end, partial: inLedger, stored: inLedger}
		s.windows[end], s.earliest, s.latest = w, min(s.earliest, end), max(s.latest, end)
		s.grow(w, windowBytes)
	}
	s.recent = w
	return w
}

// grow counts memory that is new, and so unsaved too.
func (s *state) grow(w *window, bytes int) {
	w.bytes, s.bytes = w.bytes+int64(bytes), s.bytes+int64(bytes)
	s.unsave(w, bytes)
}

func (s *state) unsave(w *window, bytes int) {
	w.unsavedBytes, s.growth = w.unsavedBytes+int64(bytes), s.growth+int64(bytes)
}

// takeGrowth returns by how many bytes the unsaved state has grown since the last call.
func (s *state) takeGrowth() (bytes int64) {
	bytes, s.growth = s.growth, 0
	return bytes
}

func (s *state) alive(gr *group) bool { return gr.rows > 0 || len(s.Keys) == 0 }

// warm fetches the groups of a few changes that are about to be opened.
func (s *state) warm(changes []query.Change) {
	if s.recent != nil {
		s.recent.groups.warm(changes)
	}
}

// open returns a group that is about to change, and whether it had a result.
func (s *state) open(end int64, key, keys []byte) (gr *group, existed bool, err error) {
	w := s.window(end)
	if gr = w.groups.find(key); gr != nil {
		if existed = s.alive(gr); gr.number == s.number {
			return gr, existed, nil
		}
		s.unsave(w, gr.size())
	} else {
		var stored []byte
		if w.partial {
			stored, err = s.ledger.Get(s.keyOf(w, groupKey, key))
		}
		if existed = stored != nil; existed {
			gr, err = decodeGroup(w, key, stored, len(s.Aggregates))
		} else {
			gr = newGroup(w, key, keys, len(s.Aggregates))
		}
		if err != nil {
			return nil, false, err
		}
		w.groups.add(gr)
		s.grow(w, gr.size())
	}
	s.noteChanged(w)
	gr.number, w.changedGroups = s.number, append(w.changedGroups, gr)
	return gr, existed, nil
}

func (s *state) noteChanged(w *window) {
	if len(w.changedGroups)+len(w.changedValues) == 0 {
		s.changed = append(s.changed, w)
	}
}

// save adds what has changed to a checkpoint. It gives visit each changed group first, while that is in the processor's cache.
func (s *state) save(edits *bucket.Edits, visit func(*group) error) error {
	if s.freeFrom != noWindow {
		edits.DeleteRange(s.appendWindow(nil, s.freeFrom), s.appendWindow(nil, s.freeThrough+1))
	}
	slices.SortFunc(s.changed, func(a, b *window) int { return cmp.Compare(a.end, b.end) })
	for _, w := range s.changed {
		sortGroups(w.changedGroups)
		for gr := range warmed(w.changedGroups) {
			if err := visit(gr); err != nil {
				return err
			} else if s.value = s.value[:0]; s.alive(gr) {
				s.value = gr.encode(s.value)
			}
			edits.Put(s.keyOf(w, groupKey, gr.key), s.value)
		}
		slices.SortFunc(w.changedValues, func(a, b *value) int { return cmp.Compare(a.key, b.key) })
		for _, v := range w.changedValues {
			edits.Put(s.keyOf(w, valueKey, []byte(v.key)), v.encode(s.value[:0]))
		}
		w.stored, w.changedGroups, w.changedValues, w.unsavedBytes = true, nil, nil, 0
	}
	s.changed, s.freeFrom, s.growth = nil, noWindow, 0
	s.number++
	return nil
}

// evict makes room among what the ledger has, which is all up to a checkpoint.
func (s *state) evict(saved uint64) {
	if s.bytes <= s.bytesMax || saved == s.sweptAt {
		return
	}
	enough := func() bool { return s.bytes <= s.bytesMax/4*3 }
	for _, w := range s.windows {
		free := func(bytes int) { w.partial, w.bytes, s.bytes = true, w.bytes-int64(bytes), s.bytes-int64(bytes) }
		maps.DeleteFunc(w.values, func(_ string, v *value) bool {
			if v.number > saved || enough() {
				return false
			} else if free(v.size()); v.cell != nil {
				w.ranked.Delete(v)
			}
			return true
		})
		w.groups.deleteFunc(func(gr *group) bool {
			if gr.number > saved || enough() {
				return false
			}
			free(gr.size())
			return true
		})
		if w.groups.count+len(w.values) == 0 {
			s.storedFrom, s.storedThrough = min(s.storedFrom, w.end), max(s.storedThrough, w.end)
			s.forget(w)
		}
		if enough() {
			return
		}
	}
	s.sweptAt = saved // the rest can go only after the next checkpoint
}

func (s *state) forget(w *window) {
	delete(s.windows, w.end)
	s.bytes, s.growth, s.recent = s.bytes-w.bytes, s.growth-w.unsavedBytes, nil
	*w = window{end: w.end}
}

// due reports whether any window may end by a watermark.
func (s *state) due(watermark int64) bool { return min(s.earliest, s.storedFrom) <= watermark }

// close frees the windows that end by a watermark, earliest first. Unless visit is nil, it gets all their groups.
func (s *state) close(watermark int64, visit func(*group) error) (err error) {
	var ends []int64
	s.earliest = noWindow
	for end := range s.windows {
		if end <= watermark {
			ends = append(ends, end)
		} else {
			s.earliest = min(s.earliest, end)
		}
	}
	slices.Sort(ends)
	for ends = append(ends, noWindow); err == nil && min(ends[0], s.storedFrom) <= watermark; {
		w := s.windows[min(ends[0], s.storedFrom)]
		if w == nil {
			w = &window{end: s.storedFrom, partial: true, stored: true}
		} else {
			ends = ends[1:]
		}
		if w.stored {
			s.freeFrom, s.freeThrough = min(s.freeFrom, w.end), watermark
		}
		next := watermark + 1
		if visit != nil {
			next, err = w.end+1, s.each(w, visit)
		}
		if s.forget(w); err == nil && w.end == s.storedFrom {
			s.storedFrom, err = s.seek(next, false)
		}
	}
	s.changed = slices.DeleteFunc(s.changed, func(w *window) bool { return w.end <= watermark })
	return err
}

func (s *state) each(w *window, visit func(*group) error) error {
	groups := slices.AppendSeq(make([]*group, 0, w.groups.count), w.groups.all())
	for gr := range warmed(groups) {
		if err := visit(gr); err != nil {
			return err
		}
	}
	if !w.partial {
		return nil
	}
	from := append(s.appendWindow(nil, w.end), groupKey)
	return s.ledger.Each(from, append(s.appendWindow(nil, w.end), groupKey+1), false, func(key, stored []byte) (bool, error) {
		if w.groups.find(key[len(from):]) != nil {
			return true, nil
		}
		gr, err := decodeGroup(w, nil, stored, len(s.Aggregates))
		if err == nil {
			err = visit(gr)
		}
		return true, err
	})
}
