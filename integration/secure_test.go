package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func startSecure(t testing.TB, flags ...string) *Cluster {
	c := &Cluster{TB: t, Secure: true}
	for range 3 {
		c.AddNode(slices.Clone(flags)...)
	}
	c.WaitHealthy()
	return c
}

func (c *Cluster) tokenFrom(sql string) string {
	return Decode[struct{ Token string }](c, c.Must("sql", sql))[0].Token
}

func (c *Cluster) expectFailure(want string, args ...string) {
	c.Helper()
	if o := c.Run("", args...); o.Code != 1 || !strings.Contains(o.Err, want) {
		c.Errorf("tarn %s: want %q, got %+v", args[0], want, o)
	}
}

func TestASecureClusterLetsInOnlyWhoHasItsTokens(t *testing.T) {
	t.Parallel()
	c, open := startSecure(t, "--log-level", "debug"), StartCluster(t, 1)
	first := c.Nodes[0]
	for _, name := range []string{"admin.token", "join.token", "authority"} {
		if info, err := os.Stat(filepath.Join(first.Dir, name)); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
	join := []string{"serve", "--data", t.TempDir(), "--listen", FreeAddress(t), "--join"}
	for want, flags := range map[string][]string{
		"refuses a node without its join token": {first.Address},
		"needs its join token":                  {first.Address, "--secure"},
		"join token is refused":                 {first.Address, "--join-token-file", c.File("other", strings.Repeat("a", 40))},
		"does not hold a join token":            {first.Address, "--join-token-file", filepath.Join(first.Dir, "admin.token")},
		"is open, and has no TLS":               {open.Nodes[0].Address, "--join-token-file", c.JoinToken},
	} {
		c.expectFailure(want, slices.Concat(join, flags)...)
	}
	open.expectFailure("needs TLS and a token", "status", "--server", first.Address)
	open.expectFailure("needs a token", "status", "--server", first.Address, "--ca", c.CA)
	open.expectFailure("give the cluster's ca.pem", "status", "--server", first.Address, "--token", c.Token)
	open.expectFailure("is open, and has no TLS", "status", "--token", c.Token)

	c.Must("sql", "CREATE STREAM s (n INT) WITH ('partitions' = '3'); INSERT INTO s VALUES (1)")
	token := c.tokenFrom("CREATE USER analyst; GRANT viewer ON s TO analyst")
	follower := c.Begin("read", "s", "--follow", "--token", token)
	follower.Lines.Scan()
	c.Must("sql", "REVOKE viewer ON s FROM analyst")
	for _, n := range c.Nodes {
		c.expectFailure("does not exist", "read", "s", "--token", token, "--server", n.Address)
	}
	if o := follower.End(); o.Code != 1 || !strings.Contains(o.Err, "revoked") {
		t.Errorf("%+v", o)
	}

	// Alone, a node that starts again knows what it knew, and no less.
	rotated := c.tokenFrom("ALTER USER analyst ROTATE TOKEN")
	for _, n := range c.Nodes {
		n.Kill()
	}
	last := c.Nodes[2]
	last.Flags = nil
	last.Start()
	c.Must("status", "--token", rotated)
	c.expectFailure("knows of no such token", "status", "--token", token, "--server", last.Address, "--timeout", "3s")
	first.Flags = append(first.Flags, "--new-admin-token")
	first.Start()
	former := c.Token
	c.TrustIn(first)
	c.Must("status", "--server", first.Address) // which waits for the token to be stored; the others cannot know of it before
	c.Must("sql", "ARCHIVE system.audit")
	if audited := c.Must("sql", "SELECT count(*) AS n FROM system.audit"); audited != "{\"n\":7}\n" {
		t.Error(audited)
	}
	c.expectFailure("not valid", "status", "--token", former, "--server", first.Address)

	joinToken, err := os.ReadFile(c.JoinToken)
	c.Check(err)
	kept := first.Log() + c.Nodes[1].Log() + last.Log()
	for _, dir := range []string{c.Archive, filepath.Join(first.Dir, "shards")} {
		_ = filepath.WalkDir(dir, func(path string, _ os.DirEntry, _ error) error {
			data, _ := os.ReadFile(path) // a directory, or a file that has gone, has nothing
			kept += string(data)
			return nil
		})
	}
	for _, secret := range []string{former, c.Token, token, rotated, strings.TrimSpace(string(joinToken))} {
		if strings.Contains(kept, secret[len(secret)-20:]) {
			t.Error("a token is in a log, the catalog or the archive")
		}
	}
}

func TestAnOpenClusterIsConvertedAndThenRecoveredWithItsUsers(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.Must("sql", `CREATE STREAM s (n INT); CREATE STREAM copies (n INT); INSERT INTO s VALUES (1);
		CREATE JOB j WITH ('checkpoint.interval' = '50ms') AS INSERT INTO copies SELECT * FROM s`)
	token := c.tokenFrom("CREATE USER analyst; GRANT viewer ON copies TO analyst")
	for _, n := range c.Nodes {
		n.Stop()
	}
	first, second := c.Nodes[0], c.Nodes[1]
	first.Flags = append(first.Flags, "--secure")
	first.Start()
	c.TrustIn(first)
	again := []string{"serve", "--data", second.Dir, "--listen", second.Address}
	c.expectFailure("refuses a node without its join token", again...)
	c.expectFailure("needs its join token", append(again, "--secure")...)
	c.expectFailure("join token is refused", append(again, "--join-token-file", c.File("other", strings.Repeat("a", 40)))...)
	for _, n := range c.Nodes[1:] {
		n.Flags = append(n.Flags, "--join-token-file", c.JoinToken)
		n.Start()
	}
	c.Must("sql", "INSERT INTO s VALUES (2)")
	c.Until("the job goes on", func() bool { return c.Must("sql", "--token", token, "SELECT sum(n) AS n FROM copies") == "{\"n\":3}\n" })
	if jobs := c.Must("sql", "SHOW JOBS"); !strings.Contains(jobs, `"owner":"admin"`) {
		t.Error(jobs)
	}
	// The first node is mended without a new admin, and a wrong token does it no harm.
	first.Stop()
	c.Check(os.Remove(filepath.Join(first.Dir, "authority")))
	c.expectFailure("join token is refused", "serve", "--data", first.Dir, "--listen", first.Address, "--join-token-file", c.File("other", strings.Repeat("a", 40)))
	first.Flags = append(first.Flags, "--join-token-file", filepath.Join(first.Dir, "join.token"))
	first.Start()
	c.Must("sql", "--server", first.Address, "ARCHIVE copies")
	for _, n := range c.Nodes {
		n.Kill()
	}
	c.expectFailure("cannot be made open again", append(again, "--insecure")...)

	recovered := &Cluster{TB: t, Secure: true}
	recovered.AddNode("--archive", c.Archive, "--recover")
	recovered.WaitHealthy()
	if rows := recovered.Must("read", "copies", "--token", token); rows != "{\"n\":1}\n{\"n\":2}\n" {
		t.Error(rows)
	}
	recovered.expectFailure("does not exist", "read", "s", "--token", token)
	recovered.expectFailure("not valid", "status", "--token", c.Token)
}

func TestWritesOverHTTPAreHeldThroughAnElection(t *testing.T) {
	t.Parallel()
	c := startSecure(t)
	c.Must("sql", "CREATE STREAM s (n INT)")
	leader := c.Leader("s", 0)
	asked := c.Nodes[(slices.Index(c.Nodes, leader)+1)%3]
	var written, until atomic.Int64
	var writers sync.WaitGroup
	until.Store(1 << 40)
	for range 4 {
		writers.Go(func() {
			for n := written.Add(1); ; n = written.Add(1) {
				if status, body, err := asked.Request(http.MethodPost, "/v1/datasets/s/rows", fmt.Sprintf(`{"n": %d}`, n)); status != http.StatusOK {
					t.Error(status, body, err)
					return
				} else if n >= until.Load() {
					return
				}
			}
		})
	}
	c.Until("some rows are written", func() bool { return written.Load() > 20 || t.Failed() })
	leader.Kill()
	until.Store(written.Load() + 20)
	writers.Wait()
	if got, want := c.Must("sql", "SELECT count(*) AS a, count(DISTINCT n) AS b FROM s"), fmt.Sprintf("{\"a\":%d,\"b\":%[1]d}\n", written.Load()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
