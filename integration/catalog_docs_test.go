package integration

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	citedTest    = regexp.MustCompile("`((?:\\w+\\.)?Test\\w+)`")
	declaredTest = regexp.MustCompile(`(?m)^func (Test\w+)\(\w+ \*testing\.T\)`)
)

func readPage(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join("..", "docs", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

// declaredTests reads the source as text, so that it also sees behind build tags.
func declaredTests(t *testing.T) map[string]bool {
	t.Helper()
	declared := map[string]bool{}
	for _, root := range roots {
		err := filepath.WalkDir(filepath.Join("..", root), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			for _, match := range declaredTest.FindAllStringSubmatch(string(source), -1) {
				declared[filepath.Base(filepath.Dir(path))+"."+match[1]] = true
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return declared
}

// tableRows gives the rest of each row under its first cell.
func tableRows(text string) map[string]string {
	rows := map[string]string{}
	for line := range strings.Lines(text) {
		if cells, isRow := strings.CutPrefix(line, "| "); isRow {
			first, rest, _ := strings.Cut(cells, " | ")
			rows[first] += rest
		}
	}
	return rows
}

func TestTheFailuresPageNamesRealTests(t *testing.T) {
	declared, cited := declaredTests(t), citedTest.FindAllStringSubmatch(readPage(t, "failures.md"), -1)
	if len(cited) == 0 {
		t.Fatal("docs/failures.md names no test")
	}
	for _, match := range cited {
		if !declared[match[1]] {
			t.Errorf("docs/failures.md names %s, and no package of that name has such a test", match[1])
		}
	}
}

func TestTheFailuresPageIsComplete(t *testing.T) {
	_, promises, _ := strings.Cut(readPage(t, "guarantees.md"), "| About | Promise |\n")
	promises, _, _ = strings.Cut(promises, "\n\n")
	var wanted []string
	for about := range tableRows(promises) {
		wanted = append(wanted, about)
	}
	if len(wanted) == 0 {
		t.Fatal("docs/guarantees.md has no table of promises")
	}
	for group, count := range map[string]int{"D": 8, "C": 12, "P": 7, "T": 8, "A": 7, "J": 7} {
		for n := range count {
			wanted = append(wanted, fmt.Sprint(group, n+1))
		}
	}
	slices.Sort(wanted)
	rows := tableRows(readPage(t, "failures.md"))
	for _, name := range wanted {
		if !citedTest.MatchString(rows[name]) {
			t.Errorf("docs/failures.md names no test for %q", name)
		}
	}
}
