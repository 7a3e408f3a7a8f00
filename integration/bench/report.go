package main

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

const (
	docsStart = "<!-- integration/bench writes from here -->\n"
	docsEnd   = "<!-- to here -->\n"
	chartFile = "performance.svg"
)

// results keeps every measurement, and the order in which the contestants entered.
type results struct {
	entries []figure // without units
	series  map[figure][]float64
}

func (r *results) enter(work, contestant string) {
	r.entries = append(r.entries, figure{work: work, contestant: contestant})
}

func (r *results) add(work, contestant string, got figures) {
	if r.series == nil {
		r.series = map[figure][]float64{}
	}
	for unit, value := range got {
		f := figure{work, contestant, unit}
		r.series[f] = append(r.series[f], value)
	}
}

func (r *results) median(f figure) (value float64, measured bool) {
	sorted := slices.Sorted(slices.Values(r.series[f]))
	if len(sorted) == 0 {
		return 0, false
	}
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2, true
}

// number has three significant digits, and commas between thousands.
func number(v float64) string {
	if v == 0 || math.IsInf(v, 0) || math.IsNaN(v) {
		return fmt.Sprint(v)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', 2, 64), 64) // it was just printed
	digits := strconv.FormatFloat(rounded, 'f', -1, 64)
	for at := len(digits) - 3; rounded >= 1000 && at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// cell is a median and, if there are several runs, their range.
func (r *results) cell(f figure) string {
	median, measured := r.median(f)
	if runs := r.series[f]; len(runs) > 1 {
		return fmt.Sprintf("%s (%s–%s)", number(median), number(slices.Min(runs)), number(slices.Max(runs)))
	} else if measured {
		return number(median)
	}
	return ""
}

func (r *results) tables() string {
	var out strings.Builder
	out.WriteString("| Work | Tarn's | Measured | Target | |\n|---|---|---|---|---|\n")
	for _, t := range targets {
		if value, measured := t.value(r); measured {
			fmt.Fprintf(&out, "| %s | %s | %s | %s %s | %s |\n", t.of.work, t.text, number(value),
				map[bool]string{true: "≤", false: "≥"}[t.atMost], number(t.bound), map[bool]string{true: "met", false: "**missed**"}[t.met(value)])
		}
	}
	out.WriteString("\n| Work | Who | Result | Servers' cores | A server's peak MiB |\n|---|---|---|---|---|\n")
	for i, e := range r.entries {
		var units, parts []string
		for f := range maps.Keys(r.series) {
			if f.work == e.work && f.contestant == e.contestant && f.unit != cores && f.unit != peakMiB {
				units = append(units, f.unit)
			}
		}
		for _, unit := range slices.Sorted(slices.Values(units)) {
			parts = append(parts, r.cell(figure{e.work, e.contestant, unit})+" "+unit)
		}
		brief := func(unit string) string {
			if median, measured := r.median(figure{e.work, e.contestant, unit}); measured {
				return number(median)
			}
			return ""
		}
		work := e.work
		if i > 0 && r.entries[i-1].work == work {
			work = ""
		}
		fmt.Fprintf(&out, "| %s | %s | %s | %s | %s |\n", work, e.contestant, strings.Join(parts, "; "), brief(cores), brief(peakMiB))
	}
	return out.String()
}

func processorName() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // not every kind of processor has a name there
	if found := regexp.MustCompile(`model name\s*:\s*(.*)`).FindSubmatch(info); found != nil {
		return string(found[1])
	}
	return runtime.GOARCH
}

func (r *results) writeDocs(dir string, s settings) error {
	path := filepath.Join(dir, "performance.md")
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(page), docsStart)
	_, after, found := strings.Cut(rest, docsEnd)
	if !found {
		return fmt.Errorf("%s lacks the lines %q and %q", path, docsStart, docsEnd)
	}
	section := fmt.Sprintf("\nNATS %s and Kafka %s, on %d cores (%s). Figures are medians, with their range, of %d runs of %v.\n\n![Tarn beside NATS and Kafka](%s)\n\n%s\n",
		natsVersion, kafkaVersion, runtime.NumCPU(), processorName(), s.rounds, s.duration, chartFile, r.tables())
	if err := os.WriteFile(filepath.Join(dir, chartFile), []byte(r.chart()), 0o644); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(before+docsStart+section+docsEnd+after), 0o644)
}
