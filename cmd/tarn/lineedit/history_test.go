package lineedit

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestHistoryComesBackAsItWasTyped(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "history")
	want := []string{"one\n\ttwo", `"quoted"`, "`raw`", `a\nb 日本`}
	first, second := LoadHistory(path), LoadHistory(path)
	for _, entry := range []string{want[0], want[0] + "\n", " ", want[1]} {
		first.Add(entry)
	}
	second.Add(want[2])
	first.Add(want[3])
	if got := LoadHistory(path).entries; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestHistoryIsBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	if err := os.WriteFile(path, []byte(strings.Repeat("old\n", 2*historyEntriesMax)+"torn"), 0o600); err != nil {
		t.Fatal(err)
	}
	h := LoadHistory(path)
	h.Add("new")
	h.Add(strings.Repeat("x", savedEntryBytesMax+1))
	if saved := LoadHistory(path); len(h.entries) != historyEntriesMax || len(saved.entries) != historyEntriesMax || saved.back(1) != "new" {
		t.Errorf("%d entries in memory and %d saved, ending in %.20q", len(h.entries), len(saved.entries), saved.back(1))
	}
	for i := range 20 {
		h.Add(fmt.Sprint(i, strings.Repeat("x", savedEntryBytesMax-2)))
	}
	if info, err := os.Stat(path); err != nil || info.Size() > historyBytesMax {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestHistoryDoesWithoutAFile(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"", dir, filepath.Join(file, "history")} {
		h := LoadHistory(path)
		if h.Add("one"); !slices.Equal(h.entries, []string{"one"}) {
			t.Errorf("%q: got %q", path, h.entries)
		}
	}
}
