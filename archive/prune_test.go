package archive

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// touches checks that do asks the store for just these files.
func (r *rig) touches(what string, files []*paimon.Entry, do func()) {
	r.Helper()
	var want []string
	for _, e := range files {
		want = append(want, e.File.Name)
	}
	got := slices.Compact(slices.Sorted(slices.Values(r.memory.during(do))))
	same(r, "files for "+what, got, slices.Sorted(slices.Values(want)))
}

const streamFiles, fileRows = 6, 12

// newPrunedStream also returns when each row arrived. k is the offset.
func newPrunedStream(t *testing.T) (r *rig, c *Contents, times []log.Micros) {
	r = newStream(t)
	for k := int64(0); k < streamFiles*fileRows; k += 2 {
		day := k / fileRows
		at := r.write(change{record: record{day, k, r.random.Int64N(10) + day%3*10}}, change{record: record{day, k + 1, day % 3 * 10}})
		if times = append(times, at, at); len(times)%fileRows == 0 {
			r.archive()
		}
	}
	return r, r.open(r.Dataset, r.latest), times
}

func TestAReadByOffsetTouchesOnlyTheFilesOfItsRows(t *testing.T) {
	r, c, times := newPrunedStream(t)
	files, all := c.filesOf(0, dataFile), r.rows()
	for from := range len(all) {
		to := min(from+1+r.random.IntN(2*fileRows), len(all))
		var got []record
		r.touches(fmt.Sprintf("offsets %d to %d", from, to), files[from/fileRows:(to-1)/fileRows+1], func() {
			check(t, c.EachRecord(t.Context(), 0, log.Offset(from), log.Offset(to), nil, func(offset log.Offset, at log.Micros, encoded []byte) error {
				if got = append(got, r.decode(encoded)); int(offset) != from+len(got)-1 || at != times[offset] {
					return fmt.Errorf("row %d from offset %d has offset %d and time %d", len(got)-1, from, offset, at)
				}
				return nil
			}))
		})
		same(t, fmt.Sprintf("rows from offset %d to %d", from, to), got, all[from:to])
	}
}

func TestASeekByTimeTouchesOneFileOrNone(t *testing.T) {
	r, c, times := newPrunedStream(t)
	for _, arrived := range times {
		for at := arrived - 1; at <= arrived+1; at++ {
			want, _ := slices.BinarySearch(times, at)
			var files []*paimon.Entry
			if want%fileRows > 0 { // the manifest tells of a file's first row
				files = c.filesOf(0, dataFile)[want/fileRows:][:1]
			}
			r.touches(fmt.Sprintf("the time of offset %d", want), files, func() {
				if got, err := c.Log(t.Context(), 0).SeekTime(at); err != nil || int(got) != want {
					t.Fatalf("got offset %d and error %v, and want offset %d", got, err, want)
				}
			})
		}
	}
}

// between wants a column's values from low through high.
type between struct {
	column    int
	low, high int64
}

func (b between) keep(rows []record) []record {
	return slices.DeleteFunc(slices.Clone(rows), func(r record) bool { return r[b.column] < b.low || r[b.column] > b.high })
}

func (b between) overlaps(rows []record) bool {
	return slices.ContainsFunc(rows, func(r record) bool { return r[b.column] <= b.high }) &&
		slices.ContainsFunc(rows, func(r record) bool { return r[b.column] >= b.low })
}

// filter says the same with open or closed ends, at random.
func (r *rig) filter(b between) *Filter {
	below, above := r.random.Int64N(2), r.random.Int64N(2)
	wanted := key.Range{Low: binary.AppendVarint(nil, b.low-below), High: binary.AppendVarint(nil, b.high+above), LowOpen: below > 0, HighOpen: above > 0}
	return NewFilter(0, r.Schema, func(column int) ([]key.Range, bool) { return []key.Range{wanted}, column == b.column })
}

// prunes tries narrow filters all along a column. A file must be read if its rows lie on both
// sides of the filter or within it, or if the column cannot rule it out.
func (r *rig) prunes(c *Contents, column int, valueMax int64, rowsOf func(*paimon.Entry) []record, unprunable func(*paimon.Entry) bool) {
	r.Helper()
	files, all, pruned := c.filesOf(0, dataFile), r.read(c, new(Filter)), false
	same(r, "rows", all, r.rows())
	held := map[*paimon.Entry][]record{}
	for _, e := range files {
		held[e] = rowsOf(e)
	}
	for low := int64(-1); low <= valueMax+1; low++ {
		b := between{column, low, low + r.random.Int64N(3)}
		needed := slices.DeleteFunc(slices.Clone(files), func(e *paimon.Entry) bool { return !b.overlaps(held[e]) && !unprunable(e) })
		r.touches(fmt.Sprintf("%+v", b), needed, func() {
			same(r, fmt.Sprintf("rows for %+v", b), b.keep(r.read(c, r.filter(b))), b.keep(all))
		})
		pruned = pruned || len(needed) > 0 && len(needed) < len(files)
	}
	if !pruned {
		r.Fatalf("no filter on column %d tells the files apart", column)
	}
}

func never(*paimon.Entry) bool { return false }

func TestStatisticsPruneTheFilesOfAStream(t *testing.T) {
	r, c, _ := newPrunedStream(t)
	rowsOf := func(e *paimon.Entry) []record { return r.rows()[e.File.MinSequence : e.File.MaxSequence+1] }
	r.prunes(c, columnK, streamFiles*fileRows, rowsOf, never)
	r.prunes(c, columnV, 30, rowsOf, never)
}

func TestFiltersPruneTheFilesOfATable(t *testing.T) {
	const days, keys = 4, 40
	r := newTable(t)
	for day := range int64(days) {
		for k := range int64(keys) {
			r.write(change{row.Insert, record{day, k, day*10 + k/4}})
		}
	}
	r.archive()
	// The last day gets runs that hide its older rows, with values far from theirs.
	for first := int64(0); first < keys; first += 10 {
		r.write(change{row.Insert, record{days - 1, first, first / 10}}, change{row.Delete, record{days - 1, first + 3, 0}}, change{row.Insert, record{days - 1, first + 6, 0}})
		r.archive()
	}
	c := r.open(r.Dataset, r.latest)
	rowsOf := func(e *paimon.Entry) (rows []record) {
		for reader, err := range c.merged(t.Context(), c.rowsShape(), []run{{e}}, new(Filter)) {
			check(t, err)
			rows = append(rows, r.decode(cell.Join(nil, r.Table.Fields, reader.values)))
		}
		return rows
	}
	r.prunes(c, columnDay, days, rowsOf, never)
	r.prunes(c, columnK, keys, rowsOf, never)
	// To pass over one of several runs for its values would bring back the rows that it hides.
	r.prunes(c, columnV, days*10, rowsOf, func(e *paimon.Entry) bool { return rowsOf(e)[0][columnDay] == days-1 })

	r.now = r.now.Add(2 * rewriteAfter)
	r.tidy()
	c = r.open(r.Dataset, r.latest)
	r.prunes(c, columnV, days*10, rowsOf, never)
}
