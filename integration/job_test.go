package integration

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tarnstore/tarn/rpc/client"
)

type jobRow struct {
	Name, State, Node, Error string
	Lag                      *int
	Late                     int `json:"late_rows"`
}

func (c *Cluster) job(name string) jobRow {
	c.Helper()
	all := Decode[jobRow](c, c.Must("sql", "SHOW JOBS"))
	return all[slices.IndexFunc(all, func(j jobRow) bool { return j.Name == name })]
}

func (c *Cluster) awaitJob(name, state string) (j jobRow) {
	c.Helper()
	c.Until("job "+name+" is "+state, func() bool { j = c.job(name); return j.State == state && j.Lag != nil && *j.Lag == 0 })
	return j
}

const summing = `CREATE STREAM s (k INT, n BIGINT) WITH ('partitions' = '3'); CREATE STREAM copied (k INT, n BIGINT);
	CREATE TABLE sums (k INT PRIMARY KEY, n BIGINT) WITH ('merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum');
	CREATE TABLE counts (k INT PRIMARY KEY, n BIGINT);
	CREATE JOB j WITH ('checkpoint.interval' = '100ms') AS BEGIN
		INSERT INTO copied SELECT * FROM s;
		INSERT INTO sums SELECT * FROM s;
		INSERT INTO counts SELECT k, count(*) FROM s GROUP BY k;
	END`

func TestAJobOutlivesItsNodeFrozenOrKilled(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.Must("sql", summing+`; CREATE JOB a AS INSERT INTO copied SELECT * FROM s WHERE n = 0; CREATE JOB b AS INSERT INTO copied SELECT * FROM s WHERE n = 0`)
	c.Until("each node has a job", func() bool {
		return len(map[string]bool{c.job("j").Node: true, c.job("a").Node: true, c.job("b").Node: true}) == 3
	})
	producer, err := c.Connect(client.WithTimeout(patience)).NewProducer(t.Context(), "s")
	c.Check(err)
	stop, written := make(chan struct{}), make(chan int)
	go func() {
		rows := 0
		for ticks := time.Tick(time.Millisecond); ; rows++ {
			select {
			case <-stop:
				written <- rows
				return
			case <-ticks:
				_ = producer.Write(t.Context(), []any{rows % 5, 1}, nil) // Close reports a failure
			}
		}
	}()
	progress := func() {
		before := c.Partitions("copied")[0].End
		c.Until("the job goes on", func() bool { return c.Partitions("copied")[0].End > before })
	}
	holder := func() *Node { return c.nodeAt(func() string { return c.job("j").Node }) }

	progress()
	frozen := holder()
	frozen.Signal(syscall.SIGSTOP)
	all := c.Nodes
	c.Nodes = slices.DeleteFunc(slices.Clone(all), func(n *Node) bool { return n == frozen })
	holder()
	progress()
	c.Nodes = all
	frozen.Signal(syscall.SIGCONT)
	c.WaitHealthy()
	holder().Kill()
	holder()
	progress()

	close(stop)
	rows := <-written
	c.Check(producer.Close(t.Context()))
	c.awaitJob("j", "running")
	if got := c.Must("sql", "SELECT sum(n) AS n FROM copied; SELECT sum(n) AS n FROM sums; SELECT sum(n) AS n FROM counts"); got != strings.Repeat(fmt.Sprintf("{\"n\":%d}\n", rows), 3) {
		t.Errorf("%d rows were written, and the sinks have\n%s", rows, got)
	}
}

func TestAJobComesBackPausedFromTheArchive(t *testing.T) {
	t.Parallel()
	old := StartCluster(t, 1)
	old.Must("sql", summing+"; INSERT INTO s VALUES (1, 5); ARCHIVE s")
	old.Nodes[0].Kill()

	c := &Cluster{TB: t}
	c.AddNode("--archive", old.Archive, "--recover")
	c.WaitHealthy()
	if j := c.job("j"); j.State != "paused" || !strings.Contains(j.Error, "recovered from its archive") || !strings.Contains(j.Error, "counts") {
		t.Fatalf("%+v", j)
	}
	if status := c.Must("status"); !strings.Contains(status, "job j is paused") {
		t.Error(status)
	}
	c.Must("sql", "RESUME JOB j")
	if j, got := c.awaitJob("j", "running"), c.Must("get", "counts", "1"); j.Error != "" || got != "{\"k\":1,\"n\":1}\n" {
		t.Errorf("%+v, %s", j, got)
	}
}

// The sinks keep their fence and their last transaction, which the job no longer remembers.
func TestAJobThatLostItsCheckpointsGoesOnOnlyWhenToldAndIsNotFenced(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 3)
	c.Must("sql", summing+"; INSERT INTO s VALUES (1, 5); PAUSE JOB j; RESUME JOB j")
	c.awaitJob("j", "running")
	c.Must("sql", "INSERT INTO s VALUES (1, 1)")
	c.awaitJob("j", "running")
	c.Until("the first node has all that is stored", func() bool { return c.Status().Healthy })
	lost := c.Nodes[1:]
	for _, n := range lost {
		n.Kill()
	}
	c.Nodes = c.Nodes[:1]
	for _, n := range lost {
		c.Until("the node is removed", func() bool { return c.Run("", "node", "remove", n.Address, "--accept-data-loss").Code == 0 })
	}
	c.Until("the job says why it is paused", func() bool {
		j := c.job("j")
		return j.State == "paused" && strings.Contains(j.Error, "--accept-data-loss")
	})
	c.Must("sql", "INSERT INTO s VALUES (2, 7); RESUME JOB j")
	c.Until("its new output is stored", func() bool { return c.Run("", "get", "sums", "2").Out == "{\"k\":2,\"n\":7}\n" })
}
