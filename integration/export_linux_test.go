package integration

import "testing"

func TestParquetIsRefusedOnATerminal(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	screen, terminal := c.openTerminal()
	c.expect(c.runInto(terminal, "read", "s", "--format", "parquet"), 2, "tarn read s --format parquet > s.parquet")
	c.Check(screen.Close())
}
