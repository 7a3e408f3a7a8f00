//go:build faults

package integration

import "testing"

func TestAThousandShardsOutliveANode(t *testing.T) {
	c := StartCluster(t, 3)
	producers := c.crowd(1000)
	c.Nodes[0].Kill()
	c.touch(producers)
	c.Nodes[0].Start()
	c.WaitHealthy()
	c.Nodes[1].Stop()
	c.touch(producers)
	for query, want := range map[string]int{"s4": 3 * 20 * shardsPerDataset, "t4": 20 * shardsPerDataset} {
		if got := Decode[struct{ N int }](c, c.Must("sql", "SELECT count(*) AS n FROM "+query))[0].N; got != want {
			t.Errorf("%s has %d rows, not %d", query, got, want)
		}
	}
}
