package node_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/node/tarntest"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/pb"
)

// firstError is that of a streamed call's start, or of its first response.
func firstError[T any, S interface{ Recv() (T, error) }](call S, err error) error {
	if err == nil {
		_, err = call.Recv()
	}
	return err
}

func TestBadRequestsToABucketAreRefused(t *testing.T) {
	c, ctx := startPlain(t), t.Context()
	_, err := c.node.Client.Exec(ctx, "CREATE TABLE t (k INT PRIMARY KEY) WITH ('dynamic-bucket.initial-buckets' = '2')")
	table, lookupErr := c.LookupDataset(ctx, &pb.LookupDatasetRequest{Name: "t"})
	if err := errors.Join(err, lookupErr); err != nil {
		t.Fatal(err)
	}
	// Key 1 has its home in bucket 0.
	home, other := &pb.ShardRef{Cluster: table.Cluster, Shard: table.Partitions[0].Shard}, &pb.ShardRef{Cluster: table.Cluster, Shard: table.Partitions[1].Shard}
	second := func(_ any, err error) error { return err }
	within := func(r *pb.ColumnRange) error {
		return firstError(c.Scan(ctx, &pb.ScanRequest{Shard: home, What: &pb.ScanRequest_Within{Within: &pb.ColumnRanges{Ranges: []*pb.ColumnRange{r}}}}))
	}
	query := func(sql string) error {
		return firstError(c.Scan(ctx, &pb.ScanRequest{Shard: home, What: &pb.ScanRequest_Query{Query: &pb.Statement{Sql: sql}}}))
	}
	for want, err := range map[string]error{
		"start with its op":        second(c.produce(home, makeBatch([]byte{10, 2}, false, nil))),
		"keeps must rise":          second(c.produce(home, makeBatch([]byte{8, 2, 4, 2, 0}, false, nil))),
		"row 2 of 2":               second(c.produce(home, makeBatch([]byte{0, 2}, false, func(h *batch.Header) { h.Count = 2 }))),
		"left over":                second(c.produce(home, makeBatch([]byte{0, 2, 0}, false, nil))),
		"has schema 7":             second(c.produce(home, makeBatch([]byte{0, 2}, false, func(h *batch.Header) { h.Schema = 7 }))),
		"shorter than":             second(c.produce(home, nil)),
		"batch: key {\"k\":1}":     second(c.produce(other, makeBatch([]byte{0, 2}, false, nil))),
		"request: key {\"k\":1} d": second(c.Get(ctx, &pb.GetRequest{Shard: other, Keys: []byte{2}})),
		"malformed key":            second(c.Get(ctx, &pb.GetRequest{Shard: home, Keys: []byte{0x80}})),
		"has another home":         second(c.AssignKeys(ctx, &pb.AssignKeysRequest{Shard: other, Keys: []byte{2}})),
		"is a stream":              second(c.Get(ctx, &pb.GetRequest{Shard: c.shard})),
		"no such column":           within(&pb.ColumnRange{Column: 1}),
		"range of column 0":        within(&pb.ColumnRange{To: []byte{0x80}}),
		"only a SELECT":            query("DELETE FROM t"),
		"one statement":            query(""),
		"ID has 16":                firstError(c.Edit(ctx, &pb.EditRequest{Shard: home})),
		"an edit is":               firstError(c.Edit(ctx, &pb.EditRequest{Shard: home, Id: make([]byte, 16), Statement: &pb.Statement{Sql: "SELECT 1 FROM t"}})),
	} {
		if !pb.ErrorOf(err).GetNoEffect() || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if query("SHOW TABLES") == nil || query("SELECT 1") == nil || query("INSERT INTO t VALUES (1)") == nil {
		t.Error("a shard ran a statement that is not its business")
	}
	if ack, err := c.produce(home, makeBatch([]byte{0, 2}, false, nil)); err != nil || ack.Offset != 0 {
		t.Fatalf("a good batch: %v, %v", ack, err)
	}
}

func TestATableCanBeDroppedUnderItsUsers(t *testing.T) {
	t.Parallel()
	c, ctx := tarntest.Start(t).Client, t.Context()
	for range 5 {
		if _, err := c.Exec(ctx, `CREATE TABLE t (k INT PRIMARY KEY, n INT) WITH ('changelog-producer' = 'full-compaction', 'dynamic-bucket.target-row-num' = '20')`); err != nil {
			t.Fatal(err)
		}
		var users, started sync.WaitGroup
		for _, sql := range []string{"INSERT INTO t VALUES (%d, 0)", "UPDATE t SET n = %d", "SELECT sum(n) + %d FROM t", "COMPACT TABLE t -- %d"} {
			started.Add(1)
			users.Go(func() {
				going := sync.OnceFunc(started.Done)
				defer going()
				for n := 0; ; n++ {
					if _, err := c.Exec(ctx, fmt.Sprintf(sql, n)); errors.Is(err, client.ErrNotFound) {
						return
					} else if err != nil {
						t.Error(sql, err)
						return
					} else if n == 25 {
						going()
					}
				}
			})
		}
		started.Wait()
		if _, err := c.Exec(ctx, "DROP TABLE t"); err != nil {
			t.Error(err)
		}
		users.Wait()
	}
}
