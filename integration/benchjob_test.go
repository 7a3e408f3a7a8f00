package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tarnstore/tarn/rpc/client"
)

const benchKeys = 100_000

type timedKey struct {
	TS  time.Time
	Key int64
}

// feed writes random keys at a rate for a while, stamped with the time, and returns their number.
func (c *Cluster) feed(stream string, perSecond float64, lasts time.Duration) (rows int) {
	producer, err := c.Connect().NewProducer(c.Context(), stream)
	c.Check(err)
	var r timedKey
	for started := time.Now(); time.Since(started) < lasts; time.Sleep(10 * time.Millisecond) {
		r.TS = time.Now()
		for due := min(int(perSecond*time.Since(started).Seconds()), rows+30_000); rows < due; rows++ {
			r.Key = rand.N[int64](benchKeys)
			if err := producer.Write(c.Context(), &r, nil); err != nil {
				c.Fatal(err)
			}
		}
	}
	c.Check(producer.Close(c.Context()))
	return rows
}

// A job keeps up with a live stream, and then one with nothing else to do reads it all again.
func BenchmarkWindowedCount(b *testing.B) {
	const rate, lasts = 300_000, 40 * time.Second
	for _, sink := range []struct{ kind, key string }{{"STREAM", ""}, {"TABLE", ", PRIMARY KEY (start, key)"}} {
		b.Run(sink.kind, func(b *testing.B) {
			c := StartCluster(b, 3)
			create := func(name, until string) {
				c.Must("sql", fmt.Sprintf(`CREATE %s IF NOT EXISTS %s (start TIMESTAMP_LTZ(3), key BIGINT, n BIGINT %s);
					CREATE OR REPLACE JOB %[2]s %[4]s AS INSERT INTO %[2]s
					SELECT window_start, key, count(*) FROM TUMBLE(s, ts, INTERVAL '10' SECOND) GROUP BY 1, 2`, sink.kind, name, sink.key, until))
			}
			c.Must("sql", "CREATE STREAM s (ts TIMESTAMP_LTZ(3) NOT NULL, key BIGINT NOT NULL, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND) WITH ('partitions' = '3', 'key' = 'key')")
			create("live", "")
			rows := c.feed("s", rate, lasts)
			ended := time.Now()
			var durations, publishes []float64
			for _, checkpoint := range Decode[struct {
				Status   string
				Duration float64 `json:"duration_ms"`
				Publish  float64 `json:"publish_ms"`
			}](c, c.Must("sql", "SHOW CHECKPOINTS FROM live")) {
				if checkpoint.Status == "completed" {
					durations, publishes = append(durations, checkpoint.Duration), append(publishes, checkpoint.Publish)
				}
			}
			c.awaitJob("live", "running")
			b.ReportMetric(time.Since(ended).Seconds(), "caught-up-s")
			b.ReportMetric(float64(rows)/lasts.Seconds(), "live-rows/s")
			b.ReportMetric(slices.Max(durations), "checkpoint-max-ms")
			b.ReportMetric(Median(durations), "checkpoint-p50-ms")
			b.ReportMetric(Median(publishes), "publish-p50-ms")
			create("live", "WITH ('until' = 'now')")
			c.awaitJob("live", "finished")

			started := time.Now()
			create("backfill", "WITH ('until' = 'now')")
			c.awaitJob("backfill", "finished")
			b.ReportMetric(float64(rows)/time.Since(started).Seconds(), "backfill-rows/s")
			for _, name := range []string{"live", "backfill"} {
				if got := c.Must("sql", "SELECT sum(n) AS n FROM "+name); got != fmt.Sprintf("{\"n\":%d}\n", rows) {
					b.Errorf("%s counted %s of %d rows", name, got, rows)
				}
			}
		})
	}
}

// A row goes from its writer to a subscriber of the job's sink, and in turn to one of the source itself.
func BenchmarkThroughAJob(b *testing.B) {
	c := StartCluster(b, 3)
	c.Must("sql", `CREATE STREAM direct (n BIGINT); CREATE STREAM source (n BIGINT); CREATE STREAM sink (n BIGINT);
		CREATE STREAM keys (n BIGINT); CREATE TABLE counts (k BIGINT PRIMARY KEY, n BIGINT) WITH ('bucket' = '1');
		CREATE JOB copying WITH ('guarantee' = 'at-least-once') AS INSERT INTO sink SELECT n + 1 FROM source;
		CREATE JOB counting WITH ('guarantee' = 'at-least-once') AS INSERT INTO counts SELECT n % 100, count(*) FROM keys GROUP BY 1`)
	type way struct {
		name, from, to string
		producer       *client.Producer
		sub            *client.Subscription
		millis         []float64
	}
	connection, ways := c.Connect(), []*way{{name: "direct", from: "direct", to: "direct"}, {name: "project", from: "source", to: "sink"}, {name: "group", from: "keys", to: "counts"}}
	for _, w := range ways {
		var err error
		w.producer, err = connection.NewProducer(b.Context(), w.from)
		c.Check(err)
		w.sub, err = connection.Subscribe(b.Context(), w.to)
		c.Check(err)
	}
	for n := range 3000 {
		for _, w := range ways {
			sent := time.Now()
			c.Check(w.producer.Write(b.Context(), []any{n}, nil))
			_, err := w.sub.Next(b.Context())
			c.Check(err)
			w.millis = append(w.millis, time.Since(sent).Seconds()*1000)
		}
	}
	for _, w := range ways {
		slices.Sort(w.millis)
		b.ReportMetric(Median(w.millis), w.name+"-p50-ms")
		b.ReportMetric(w.millis[len(w.millis)*99/100], w.name+"-p99-ms")
	}
}
