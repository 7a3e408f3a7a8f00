package node_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/node/tarntest"
)

// findInDoc returns what the pattern's group matches in a file of docs/, which must be something.
func findInDoc(t *testing.T, name, pattern string) (found []string) {
	t.Helper()
	text, err := os.ReadFile("../docs/" + name)
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
		found = append(found, string(match[1]))
	}
	if err != nil || len(found) == 0 {
		t.Fatalf("%s has nothing like %s: %v", name, pattern, err)
	}
	return found
}

func TestEveryAlertHasItsSectionInTheManual(t *testing.T) {
	t.Parallel()
	alerts, sections := findInDoc(t, "alerts.yml", `- alert: (\w+)`), findInDoc(t, "operations.md", `(?m)^### (Tarn\w+)\n\n[^#]`)
	if !slices.Equal(alerts, sections) {
		t.Errorf("the alerts are\n%v\nand the sections\n%v", alerts, sections)
	}
}

func TestEveryMetricOfTheAlertsIsExported(t *testing.T) {
	t.Parallel()
	n := tarntest.Start(t, "CREATE STREAM s (n INT); INSERT INTO s VALUES (1); CREATE STREAM t (n INT); CREATE JOB j AS INSERT INTO t SELECT n FROM s")
	missing := findInDoc(t, "alerts.yml", `\b(tarn_\w+)`)
	// A dataset has its metrics once the archiver has looked at it.
	for deadline := time.Now().Add(time.Minute); len(missing) > 0; time.Sleep(10 * time.Millisecond) {
		metrics := scrape(t, n)
		missing = slices.DeleteFunc(missing, func(name string) bool { return strings.Contains(metrics, "\n# TYPE "+name+" ") })
		if time.Now().After(deadline) {
			t.Fatalf("a node does not export %v", missing)
		}
	}
}
