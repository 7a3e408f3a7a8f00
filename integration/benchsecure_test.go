package integration

import (
	"strings"
	"testing"
)

// An open and a secure cluster take turns at each work of tarn bench.
func BenchmarkWhatTLSCosts(b *testing.B) {
	clusters := []*Cluster{StartCluster(b, 3), startSecure(b)}
	for _, work := range []string{"write --size 1024", "write --size 100", "latency", "read --size 1024", "upsert", "get"} {
		var open, ratios []float64
		for turn := range 3 {
			var rates [2]float64
			for _, i := range []int{turn % 2, 1 - turn%2} {
				rates[i] = clusters[i].bench(append(strings.Fields(work), "--for", "3s")...).Rate
			}
			open, ratios = append(open, rates[0]), append(ratios, rates[1]/rates[0])
		}
		b.Logf("%s: open %.0f a second; secure %.2f of that, of %.2f", work, Median(open), Median(ratios), ratios)
	}
}
