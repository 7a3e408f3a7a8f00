package integration

import (
	"slices"
	"strings"
	"testing"
)

func (c *Cluster) serveOnce(flags ...string) Outcome {
	c.Helper()
	return c.Run("", slices.Concat([]string{"serve", "--data", c.TempDir(), "--listen", FreeAddress(c)}, flags)...)
}

func TestMistakesInTheArchivesFlags(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	member := c.Nodes[0].Address
	c.expect(c.serveOnce("--recover", "--join", member), 2, "cannot go with --join")
	c.expect(c.serveOnce("--archive", ""), 2, "--archive is empty")
	c.expect(c.serveOnce("--archive", "gs://bucket"), 2, "s3://BUCKET/PREFIX")
	c.expect(c.serveOnce("--s3-endpoint", "127.0.0.1:9000"), 2, "http://HOST")
	o := c.serveOnce("--archive", "s3://key:hush@bucket")
	if c.expect(o, 2, "must not hold credentials"); strings.Contains(o.Err, "hush") {
		t.Errorf("the error repeats the secret: %s", o.Err)
	}
	c.expect(c.serveOnce("--archive", c.Archive), 1, "another cluster", "--recover")
	c.expect(c.serveOnce("--archive", t.TempDir(), "--recover"), 1, "holds no Tarn archive")
	c.expect(c.serveOnce("--archive", t.TempDir(), "--join", member), 1, c.Archive, "ALTER CLUSTER SET ('archive' = ")
	c.WaitHealthy()
}
