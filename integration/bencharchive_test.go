package integration

import (
	"crypto/rand"
	"io"
	mathrand "math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tarnstore/tarn/rpc/client"
)

const eagerly = "SET ('hot.retention' = '0s', 'archive.interval' = '2s')"

// fillRandom writes rows that do not compress.
func (c *Cluster) fillRandom(stream string, rows, size int) {
	producer, err := c.Connect().NewProducer(c.Context(), stream)
	c.Check(err)
	noise := make([]byte, 32<<20)
	_, _ = rand.Read(noise)
	var r struct{ Payload []byte }
	for range rows {
		r.Payload = noise[mathrand.IntN(len(noise)-size):][:size]
		c.Check(producer.Write(c.Context(), &r, nil))
	}
	c.Check(producer.Close(c.Context()))
}

// readRate decodes a whole stream, and returns MB/s.
func (c *Cluster) readRate(stream string, rows int) float64 {
	started := time.Now()
	sub, err := c.Connect().Subscribe(c.Context(), stream, client.UntilEnd())
	c.Check(err)
	var r struct{ Payload []byte }
	var bytes int
	for {
		records, err := sub.Poll(c.Context(), 0)
		if err == io.EOF {
			break
		}
		c.Check(err)
		for i := range records {
			c.Check(records[i].Scan(&r))
			rows, bytes = rows-1, bytes+len(r.Payload)
		}
	}
	if c.Check(sub.Close(c.Context())); rows != 0 {
		c.Fatalf("%s is %d rows short", stream, rows)
	}
	return float64(bytes) / 1e6 / time.Since(started).Seconds()
}

// fullestMB is the size of the largest data directory.
func (c *Cluster) fullestMB() (most float64) {
	for _, n := range c.Nodes {
		most = max(most, BytesUnder(n.Dir)/1e6)
	}
	return most
}

// It needs 13 GB of disk, and Linux for the peak of memory.
func BenchmarkTenGigabytesThroughTheArchive(b *testing.B) {
	const rows = 10_000_000
	c := StartCluster(b, 3)
	c.Must("sql", "CREATE STREAM s (payload BINARY NOT NULL) WITH ('partitions' = '4', 'hot.retention' = '0s')")
	c.Begin("read", "s", "--follow")
	stop, peak := make(chan struct{}), make(chan float64)
	go func() {
		for most := 0.0; ; most = max(most, c.fullestMB()) {
			select {
			case <-stop:
				peak <- most
				return
			case <-time.After(200 * time.Millisecond):
			}
		}
	}()
	started := time.Now()
	c.fillRandom("s", rows, 1000)
	b.ReportMetric(rows*1000/1e6/time.Since(started).Seconds(), "write-MB/s")
	close(stop)
	b.ReportMetric(<-peak, "peak-disk-MB")
	b.ReportMetric(c.fullestMB(), "end-disk-MB")
	b.ReportMetric(c.readRate("s", rows), "read-MB/s")
	b.ReportMetric(c.peakMiB(), "peak-MiB")
}

// With the default interval no round starts during a run. The other runs are archived throughout.
func BenchmarkWritesWhileArchiving(b *testing.B) {
	for _, workload := range []struct{ name, kind string }{{"write", "STREAM"}, {"upsert", "TABLE"}} {
		b.Run(workload.name, func(b *testing.B) {
			c := StartCluster(b, 3)
			var alone, archived, catchUp []float64
			for range 3 {
				alone = append(alone, c.bench(workload.name, "--for", "10s").MB)
				run := c.Begin("bench", workload.name, "--for", "10s", "--keep", "kept")
				c.Until("the dataset is made", func() bool { return c.Run("", "sql", "ALTER "+workload.kind+" kept "+eagerly).Code == 0 })
				archived = append(archived, Decode[benchFigures](c, run.End().Out)[0].MB)
				ended := time.Now()
				c.Must("sql", "ARCHIVE kept")
				catchUp = append(catchUp, time.Since(ended).Seconds())
				c.Must("sql", "DROP "+workload.kind+" kept")
				c.Until("the dropped datasets are deleted", func() bool {
					left, _ := filepath.Glob(filepath.Join(c.Archive, "default.db", "*"))
					return len(left) == 0 && len(c.Nodes[2].replicaDirs()) == 2
				})
			}
			b.Logf("MB/s: alone %.1f, archived %.1f; catching up, s: %.1f", alone, archived, catchUp)
			b.ReportMetric(Median(archived)/Median(alone), "archived/alone")
			b.ReportMetric(slices.Max(catchUp), "catch-up-s")
		})
	}
}
