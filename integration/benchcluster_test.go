package integration

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tarnstore/tarn/rpc/client"
)

// The pause is from the signal to a partition's leader until the next write is acknowledged.
func BenchmarkFailover(b *testing.B) {
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		b.Run(name, func(b *testing.B) {
			c := StartCluster(b, 3)
			c.Must("sql", "CREATE STREAM s (n INT)")
			producer, err := c.Connect().NewProducer(b.Context(), "s")
			c.Check(err)
			var pauses []float64
			for n := range 21 {
				leader := c.Leader("s", 0)
				_, before := producer.WriteSync(b.Context(), []any{n})
				struck := time.Now()
				leader.Signal(signal)
				_, after := producer.WriteSync(b.Context(), []any{n})
				pauses = append(pauses, time.Since(struck).Seconds())
				c.Check(cmp.Or(before, after))
				leader.Kill()
				leader.Start()
				c.WaitHealthy()
			}
			b.ReportMetric(Median(pauses), "median-s")
			b.ReportMetric(slices.Max(pauses), "worst-s")
		})
	}
}

// processorTime is what each node has used so far. It needs Linux.
func (c *Cluster) processorTime() (used []time.Duration) {
	for _, n := range c.Nodes {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", n.Pid()))
		c.Check(err)
		ticks := 0
		for _, field := range strings.Fields(string(stat))[13:15] {
			part, err := strconv.Atoi(field)
			c.Check(err)
			ticks += part
		}
		used = append(used, time.Duration(ticks)*10*time.Millisecond)
	}
	return used
}

// idleShare is the share of one core that the busiest node takes over a window.
func (c *Cluster) idleShare(window time.Duration) (share float64) {
	before := c.processorTime()
	time.Sleep(window)
	for i, after := range c.processorTime() {
		share = max(share, float64(after-before[i])/float64(window))
	}
	return share
}

// touch returns once every shard has stored a row.
func (c *Cluster) touch(producers []*client.Producer) {
	for _, producer := range producers {
		for key := range 20 * shardsPerDataset {
			c.Check(producer.Write(c.Context(), []any{int64(key)}, nil))
		}
	}
	for _, producer := range producers {
		c.Check(producer.Flush(c.Context()))
	}
}

const shardsPerDataset = 100

// crowd makes as many partitions as buckets, each with some archived rows.
func (c *Cluster) crowd(shards int) (producers []*client.Producer) {
	var names []string
	for i := range shards / shardsPerDataset / 2 {
		c.Must("sql", fmt.Sprintf(`CREATE STREAM s%d (k BIGINT) WITH ('partitions' = '%d', 'key' = 'k');
			CREATE TABLE t%[1]d (k BIGINT PRIMARY KEY) WITH ('bucket' = '%[2]d')`, i, shardsPerDataset))
		names = append(names, fmt.Sprint("s", i), fmt.Sprint("t", i))
	}
	connection := c.Connect(client.WithTimeout(5 * time.Minute))
	for _, name := range names {
		producer, err := connection.NewProducer(c.Context(), name)
		c.Check(err)
		producers = append(producers, producer)
	}
	c.touch(producers)
	for _, name := range names {
		c.Must("sql", "ARCHIVE "+name)
	}
	c.WaitHealthy()
	return producers
}

func BenchmarkIdleShards(b *testing.B) {
	for _, shards := range []int{1000, 4000} {
		b.Run(fmt.Sprint(shards), func(b *testing.B) {
			c := StartCluster(b, 3)
			producers := c.crowd(shards)
			c.idleShare(10 * time.Second)
			b.ReportMetric(100*c.idleShare(time.Minute), "%core")
			b.ReportMetric(c.peakMiB(), "peak-MiB")

			killed := time.Now()
			c.Nodes[0].Kill()
			c.touch(producers)
			b.ReportMetric(time.Since(killed).Seconds(), "all-written-s")
			restarted := time.Now()
			c.Nodes[0].Start()
			c.WaitHealthy()
			b.ReportMetric(time.Since(restarted).Seconds(), "healthy-again-s")
			b.ReportMetric(c.peakMiB(), "peak-after-MiB")
		})
	}
}
