package bucket

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tarnstore/tarn/log/disk"
)

// slots is where a home puts the new keys of one partition.
type slots struct{ level, filled int64 }

// claim finds a key, and at a home assigns a new one a level, which the caller must store.
func (d *draft) claim(id, partition []byte) (found, error) {
	f, err := d.find(id)
	if err != nil || f.assigned() || !d.table.home() {
		return f, d.leader.bucket.fail(err)
	}
	t := d.table
	key := keyOf(slotsKey, partition)
	s := d.slots[string(key)]
	if s == nil {
		stored, err := d.get(key)
		if err != nil {
			return f, err
		} else if d.slots == nil {
			d.slots = map[string]*slots{}
		}
		fields := disk.ReadFields(stored)
		s = &slots{int64(fields.Uint()), int64(fields.Uint())}
		d.slots[string(key)] = s
	}
	if s.filled >= t.TargetRows && (t.MaxBuckets == 0 || t.bucketAt(int(s.level+1)) < t.MaxBuckets) {
		s.level, s.filled = s.level+1, 0
	}
	// Past the target, with no bucket left to open, the levels take turns.
	if f.level = int(s.level); s.filled >= t.TargetRows {
		f.level = int(s.filled % (s.level + 1))
	}
	s.filled++
	d.needed = max(d.needed, t.bucketAt(f.level)+1)
	return f, nil
}

func (t *Table) bucketAt(level int) int { return t.Number + level*t.Layout.Homes }

// finishSlots lets no key go to a bucket that this one's readers cannot know of.
func (d *draft) finishSlots() error {
	if d.needed > d.table.Open {
		return &GrowError{d.needed}
	}
	for _, key := range slices.Sorted(maps.Keys(d.slots)) {
		d.put([]byte(key), disk.AppendUints(nil, uint64(d.slots[key].level), uint64(d.slots[key].filled)))
	}
	return nil
}

// locate commits the assignments of some keys, which come in order, and returns their
// buckets. It needs the turn. The answer is final only after awaitFinal.
func (l *Leader) locate(ctx context.Context, inputs []input) ([]int, error) {
	buckets := make([]int, len(inputs))
	d, err := l.build(ctx, func(d *draft) error {
		for i, in := range inputs {
			if i > 0 && bytes.Equal(in.id, inputs[i-1].id) {
				buckets[i] = buckets[i-1]
				continue
			}
			f, err := d.claim(in.id, in.partition)
			if err != nil {
				return err
			} else if !f.assigned() {
				d.put(keyOf(locatorKey, in.id), locator{level: f.level}.encode())
			}
			buckets[i] = d.table.bucketAt(f.level)
		}
		return nil
	})
	if err == nil && d.size > 0 {
		_, err = l.propose(ctx, d, nil)
	}
	return buckets, err
}

// Assign returns, for good, the bucket of each row that a dynamic table's home is given. They are
// rows of key.Layout.Anchor. It can fail with ErrMalformed, ErrResultTooLarge or a GrowError.
func (l *Leader) Assign(ctx context.Context, anchors []byte) ([]int, error) {
	t := l.table.Load()
	if !t.home() {
		return nil, fmt.Errorf("%w request: bucket %d assigns no keys", ErrMalformed, t.Number)
	}
	var inputs []input
	for values := make([][]byte, len(t.Fields)); len(anchors) > 0; {
		anchor, rest, err := t.Layout.Anchor.Schema.Next(anchors)
		if err != nil {
			return nil, fmt.Errorf("%w key: %w", ErrMalformed, err)
		} else if len(inputs) == batchRowsMax {
			return nil, ErrResultTooLarge
		}
		t.Layout.Anchor.Spread(values, anchor.Bytes())
		if anchors = rest; t.Layout.Home(values) != t.Number {
			return nil, fmt.Errorf("%w request: key %s has another home", ErrMalformed, t.Layout.Describe(values))
		}
		inputs = append(inputs, input{id: t.Layout.AppendID(nil, values), partition: t.Layout.AppendPartition(nil, values), number: int32(len(inputs))})
	}
	slices.SortStableFunc(inputs, func(a, b input) int { return bytes.Compare(a.id, b.id) })
	if err := l.lock(ctx); err != nil {
		return nil, err
	}
	sorted, err := l.locate(ctx, inputs)
	last := l.last
	l.unlock()
	if err != nil {
		return nil, err
	}
	buckets := make([]int, len(inputs))
	for i, in := range inputs {
		buckets[in.number] = sorted[i]
	}
	_, err = last.Wait(ctx)
	return buckets, err
}
