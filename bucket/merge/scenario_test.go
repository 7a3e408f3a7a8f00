package merge_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/bucket/merge"
)

// TestScenarios runs the stories in testdata, which are apart by blank lines:
//
//	# a title
//	columns v INT
//	options merge-engine=aggregation .v.aggregate-function=sum
//	+I 1 => 1
//	+I 2147483647 => error: overflows INT
//
// Each step is a record, or an SQL statement, and the key's row after it. A step that fails
// changes nothing. EXPIRE drops a tombstone.
func TestScenarios(t *testing.T) {
	for _, path := range must(filepath.Glob("testdata/*.txt")) {
		for story := range strings.SplitSeq(strings.TrimSpace(string(must(os.ReadFile(path)))), "\n\n") {
			lines := strings.Split(story, "\n")
			t.Run(filepath.Base(path)+"/"+lines[0][2:], func(t *testing.T) { runScenario(t, lines[1:]) })
		}
	}
}

func runScenario(t *testing.T, lines []string) {
	table := newTable(strings.TrimPrefix(lines[0], "columns"), strings.TrimPrefix(lines[1], "options"))
	folder := table.Engine.NewFolder()
	var state merge.State
	var batch []string
	for _, line := range lines[2:] {
		if line == "EXPIRE" {
			state, batch = merge.State{}, nil
			continue
		}
		step, want, _ := strings.Cut(line, " => ")
		next, err := table.fold(folder, state, step)
		if message, fails := strings.CutPrefix(want, "error: "); fails || err != nil {
			if !fails || err == nil || !strings.Contains(err.Error(), message) {
				t.Fatalf("%s: got error %v", line, err)
			}
			continue
		}
		if got := table.show(next); got != want {
			t.Fatalf("%s: got %s", line, got)
		}
		state, batch = next, append(batch, step)
	}
	if whole := must(table.fold(folder, merge.State{}, batch...)); describe(whole) != describe(state) {
		t.Errorf("as one batch the steps give %s, not %s", describe(whole), describe(state))
	}
}
