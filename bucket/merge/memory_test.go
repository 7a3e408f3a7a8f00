package merge_test

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/bucket/merge"
)

// remembering is a table that uses every kind of entry.
func remembering() table {
	return newTable("s INT, a INT, g INT, n INT", "merge-engine=partial-update sequence.field=s "+
		".g.sequence-group=n .n.aggregate-function=sum partial-update.remove-record-on-sequence-group=g")
}

// These bytes are stored, so they must stay readable.
var memories = []struct {
	steps  []string
	memory string
}{
	{[]string{"+I 1, 1, 1, 1"}, ""},
	{[]string{"-D 1, null, 1, null"}, "01 020003018101"},
	{[]string{"+I 1, 1, 1, 1", "+I 2, null, null, null"}, "01 040006018101018101 050203018101"},
	{[]string{"-D 1, null, 1, null", "-U 2, null, 3, 4"}, "01 01000700000002060207 020003018101 030003018102"},
}

func unhex(text string) []byte { return must(hex.DecodeString(strings.ReplaceAll(text, " ", ""))) }

func TestMemoryFormat(t *testing.T) {
	table := remembering()
	for _, c := range memories {
		if got := must(table.fold(table.Engine.NewFolder(), merge.State{}, c.steps...)); string(got.Memory) != string(unhex(c.memory)) {
			t.Errorf("%q: got %x, want %s", c.steps, got.Memory, c.memory)
		}
	}
}

func TestMalformedStateIsRefused(t *testing.T) {
	table := remembering()
	folder := table.Engine.NewFolder()
	live := must(table.fold(folder, merge.State{}, "+I 1, 1, 1, 1")).Row
	for _, c := range []struct {
		status       merge.Status
		row          []byte
		memory, want string
	}{
		{merge.Live, live, "02 030003018101", "version 2"},
		{merge.Live, live, "01", "no entries"},
		{merge.Live, live, "01 0300030181", "cut off"},
		{merge.Live, live, "01 090000", "tag 9"},
		{merge.Live, live, "01 040700", "tag 4"},
		{merge.Live, live, "01 030000", "highest"},
		{merge.Live, live, "01 020003018109", "below"},
		{merge.Live, live[:3], "", "ends too soon"},
		{merge.Tombstone, nil, "", "without a sequence"},
		{merge.Hidden, nil, "01 01000107", "column"},
		{merge.Absent, nil, "01 020003018101", "out of place"},
		{merge.Hidden + 1, nil, "", "status 4"},
	} {
		err := folder.Load(merge.State{Status: c.status, Row: c.row, Memory: unhex(c.memory)})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("status %d, memory %s: got %v, want %q", c.status, c.memory, err, c.want)
		}
	}
}

// Whatever loads can be folded into, and gives a state that loads.
func FuzzMemory(f *testing.F) {
	table := remembering()
	folder := table.Engine.NewFolder()
	for _, c := range memories {
		s := must(table.fold(folder, merge.State{}, c.steps...))
		f.Add(uint8(s.Status), s.Row, s.Memory)
	}
	f.Fuzz(func(t *testing.T, status uint8, row, memory []byte) {
		state := merge.State{Status: merge.Status(status), Row: row, Memory: memory}
		if folder.Load(state) != nil {
			return
		}
		for _, step := range []string{"-U 2, 2, 2, null", "+I 3, 3, 3, null", "UPDATE 0, 0, 0, 0", "DELETE", "+I 1, 1, 1, null"} {
			var err error
			if state, err = table.fold(folder, state, step); err != nil {
				t.Fatal(err)
			}
			table.show(state)
		}
	})
}
