package integration

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"
)

const (
	benchRounds = 5
	benchFor    = 5 * time.Second
)

type benchFigures struct {
	Rows int
	Rate float64 `json:"rows_per_s"`
	MB   float64 `json:"mb_per_s"`
	P50  float64 `json:"p50_ms"`
	P99  float64 `json:"p99_ms"`
}

func (c *Cluster) bench(args ...string) benchFigures {
	return Decode[benchFigures](c, c.Must(slices.Concat([]string{"bench", "--for", benchFor.String()}, args)...))[0]
}

// It needs 40 GB of disk, and Linux for the peak.
func BenchmarkMemoryWithAStalledReader(b *testing.B) {
	c := StartCluster(b, 3)
	c.Must("sql", "CREATE STREAM s (payload BINARY NOT NULL) WITH ('partitions' = '4')")
	c.Begin("read", "s", "--follow")
	c.fillRandom("s", 10_000_000, 1000)
	b.ReportMetric(c.peakMiB(), "peak-MiB")
}

// peakMiB is the most memory that any node has had.
func (c *Cluster) peakMiB() (peak float64) {
	for _, n := range c.Nodes {
		peak = max(peak, peakOf(n.Pid()))
	}
	if peak == 0 {
		c.Fatal("no node's memory can be read")
	}
	return peak
}

// peakOf returns MiB, or 0 for a process that has ended.
func peakOf(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	found := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)
	if found == nil {
		return 0
	}
	kib, _ := strconv.ParseFloat(string(found[1]), 64)
	return kib / 1024
}
