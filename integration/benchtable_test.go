package integration

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// The two tables take turns, so that both meet the same machine.
func BenchmarkKeyLookupInSQL(b *testing.B) {
	c := StartCluster(b, 3)
	sizes, connection := []int{1_000_000, 10_000_000}, c.Connect()
	for i, size := range sizes {
		c.Must("bench", "get", "--for", "1ms", "--keys", fmt.Sprint(size), "--keep", fmt.Sprint("t", i))
	}
	millis := make([][]float64, len(sizes))
	for range 3000 {
		for i, size := range sizes {
			asked := time.Now()
			results, err := connection.Exec(b.Context(), fmt.Sprintf("SELECT * FROM t%d WHERE id = %d", i, rand.N(size)))
			if c.Check(err); len(results[0].Rows) != 1 {
				b.Fatalf("%d rows", len(results[0].Rows))
			}
			millis[i] = append(millis[i], time.Since(asked).Seconds()*1000)
		}
	}
	b.ReportMetric(Median(millis[0]), "1M-p50-ms")
	b.ReportMetric(Median(millis[1]), "10M-p50-ms")
	b.ReportMetric(Median(millis[1])/Median(millis[0]), "10M/1M")
}
