package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/archive/store/storetest"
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

func TestAlterClusterMovesTheArchive(t *testing.T) {
	t.Parallel()
	server, c := storetest.FakeS3(t), &Cluster{TB: t}
	first := c.AddNode("--s3-endpoint", server.Endpoint)
	c.AddNode()
	c.WaitHealthy()
	c.fill("'partitions' = '2'", 100)
	alter := func(options string, values ...any) Outcome {
		return c.Run("", "sql", "--server", first.Address, "ALTER CLUSTER SET ("+fmt.Sprintf(options, values...)+")")
	}
	dir, bucket := filepath.Join(t.TempDir(), "moved"), server.Location()
	c.expect(alter("'archiv' = '%s'", dir), 1, `did you mean "archive"`)
	c.expect(alter("'archive' = '%s', 'archive' = '%[1]s'", dir), 1, "twice")
	c.expect(alter("'s3-endpoint' = '%s'", server.Endpoint), 1, "goes with 'archive'")
	c.expect(alter("'archive' = '%s', 's3-endpoint' = '%s'", dir, server.Endpoint), 1, "is a directory")
	c.expect(alter("'archive' = '%s/below'", c.Archive), 1, "stays where it is", "overlap")

	c.expect(alter("'archive' = '%s'", dir), 0, "now at "+dir, c.Archive)
	c.expect(alter("'archive' = '%s'", dir), 0, "already at")
	c.expect(alter("'archive' = '%s'", bucket), 0, "now at "+bucket)
	c.expect(c.serveOnce("--archive", dir, "--recover"), 1, "was moved to "+bucket)

	first.Stop()
	first.Start()
	c.Until("the stale flag is pointed out", func() bool { return strings.Contains(first.Log(), "not where this node's --archive") })
	c.AddNode()
	c.WaitHealthy()
	c.expectNumbers(100)
}
