package main

import (
	"context"
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestNumbersKeepThreeDigits(t *testing.T) {
	for v, want := range map[float64]string{0: "0", 0.012345: "0.0123", 999.6: "1,000", 1234567: "1,230,000", 15: "15"} {
		if got := number(v); got != want {
			t.Errorf("%v is printed as %s, not %s", v, got, want)
		}
	}
}

func TestEveryTargetNamesContestantsOfItsWork(t *testing.T) {
	for _, target := range targets {
		for _, f := range []figure{target.of, target.per} {
			if f != (figure{}) && !slices.ContainsFunc(works, func(w work) bool { return w.name == f.work && slices.Contains(w.contestants, f.contestant) }) {
				t.Errorf("nothing measures %+v", f)
			}
		}
	}
}

func TestTheDocsGetRatiosOfMediansAndKeepTheirOtherText(t *testing.T) {
	measured := new(results)
	for name, rates := range map[string][]float64{tarn: {900, 100, 300}, natsSynced: {100, 90, 110}, kafkaSynced: {200, 200, 200}} {
		measured.enter(writeLarge, name)
		for _, rate := range rates {
			measured.add(writeLarge, name, figures{perSecond: rate, megabytesPerSecond: rate})
		}
	}
	dir := t.TempDir()
	path := filepath.Join(dir, "performance.md")
	if err := os.WriteFile(path, []byte("before\n"+docsStart+"stale\n"+docsEnd+"after\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := measured.writeDocs(dir, settings{}); err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile(path)
	for _, want := range []string{"before\n", "after\n", "| to NATS synced | 3 | ≥ 4 | **missed** |", "| to Kafka synced | 1.5 | ≥ 1.5 | met |", "300 (100–900) per s"} {
		if !strings.Contains(string(page), want) {
			t.Errorf("the page lacks %q:\n%s", want, page)
		}
	}
	if strings.Contains(string(page), "stale") || strings.Contains(string(page), kafkaDefault) {
		t.Errorf("the page has what was not measured:\n%s", page)
	}
	chart, _ := os.ReadFile(filepath.Join(dir, chartFile))
	var drawn struct {
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal(chart, &drawn); err != nil || len(drawn.Rects) != 4 {
		t.Errorf("the chart should have a background and three bars: %v\n%s", err, chart)
	}
}

// lossy drops the last payload of every flood, and acknowledges it.
type lossy struct {
	stream
	stored [][]byte
}

func (l *lossy) flood(_ context.Context, next func() []byte) error {
	for payload := next(); payload != nil; payload = next() {
		l.stored = append(l.stored, payload)
	}
	l.stored = l.stored[:len(l.stored)-1]
	return nil
}

func (l *lossy) count(context.Context) (int64, error) { return int64(len(l.stored)), nil }

func (l *lossy) follow(_ context.Context, each func([]byte) bool) error {
	for i := 0; each(l.stored[i]); i++ {
	}
	return nil
}

func TestAContestantThatLosesOrChangesRowsFails(t *testing.T) {
	s, p := new(lossy), noise(smallBytes)
	if _, err := fill(t.Context(), new(cluster), s, p, upTo(10)); err == nil || !strings.Contains(err.Error(), "the stream has 9") {
		t.Errorf("a lost row gave %v", err)
	}
	s.stored[4] = s.stored[3]
	if _, err := readAll(t.Context(), new(cluster), s, p, 9, 0); err == nil || !strings.Contains(err.Error(), "row 4") {
		t.Errorf("a wrong row gave %v", err)
	}
}
