package integration

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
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

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// diskCeiling is a third of the MB/s that three writers get together, syncing each MiB.
func (c *Cluster) diskCeiling() float64 {
	dir, block, started := c.TempDir(), make([]byte, 1<<20), time.Now()
	_, _ = rand.Read(block)
	var written atomic.Int64
	var writers errgroup.Group
	for i := range 3 {
		file, err := os.Create(filepath.Join(dir, fmt.Sprint(i)))
		c.Check(err)
		writers.Go(func() (err error) {
			for ; err == nil && time.Since(started) < benchFor; written.Add(int64(len(block))) {
				if _, err = file.Write(block); err == nil {
					err = file.Sync()
				}
			}
			return cmp.Or(err, file.Close())
		})
	}
	c.Check(writers.Wait())
	rate := float64(written.Load()) / 1e6 / time.Since(started).Seconds() / 3
	c.Check(os.RemoveAll(dir))
	return rate
}

// The disk and Tarn take turns, since a shared machine's speed drifts.
func BenchmarkWriteAgainstTheDisk(b *testing.B) {
	c := StartCluster(b, 3)
	var ceiling, large, small []float64
	for range benchRounds {
		ceiling = append(ceiling, c.diskCeiling())
		large = append(large, c.bench("write", "--size", "1024").MB)
		small = append(small, c.bench("write", "--size", "100").MB)
		c.Until("the dropped streams are deleted", func() bool { return len(c.Nodes[2].replicaDirs()) == 2 })
	}
	b.Logf("MB/s: ceiling %.0f, 1 KiB %.0f, 100 B %.0f", ceiling, large, small)
	b.ReportMetric(median(ceiling), "ceiling-MB/s")
	b.ReportMetric(median(large), "1KiB-MB/s")
	b.ReportMetric(median(small), "100B-MB/s")
	b.ReportMetric(median(large)/median(ceiling), "1KiB/ceiling")
	b.ReportMetric(median(small)/median(large), "100B/1KiB")
}

func BenchmarkOneRowAtATime(b *testing.B) {
	c := StartCluster(b, 3)
	f := c.bench("latency")
	b.ReportMetric(f.P50, "write-p50-ms")
	b.ReportMetric(f.P99, "write-p99-ms")

	c.Must("sql", "CREATE STREAM s (n INT)")
	reader, writer := c.Begin("read", "s", "--follow"), c.Begin("write", "s")
	var waits []float64
	for n := range 2000 {
		sent := time.Now()
		c.send(writer, numbers(n, n+1))
		c.receive(reader, 1)
		waits = append(waits, time.Since(sent).Seconds()*1000)
	}
	slices.Sort(waits)
	b.ReportMetric(waits[len(waits)/2], "pipe-p50-ms")
	b.ReportMetric(waits[len(waits)*99/100], "pipe-p99-ms")
}

func BenchmarkRead(b *testing.B) {
	c := StartCluster(b, 3)
	b.ReportMetric(c.bench("read", "--size", "1024").MB, "1KiB-MB/s")
	b.ReportMetric(c.bench("read", "--size", "100").MB, "100B-MB/s")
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
func (c *Cluster) peakMiB() float64 {
	peak := 0
	for _, n := range c.Nodes {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.Pid()))
		c.Check(err)
		kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
		c.Check(err)
		peak = max(peak, kib)
	}
	return float64(peak) / 1024
}
