package node_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/rpc/pb"
)

// These tests stand in for a node that planned a statement just before its dataset changed.

func (c plainClient) exec(sql string) string {
	c.Helper()
	var out strings.Builder
	if err := printResults(c.T, &out, c.node.Client, sql); err != nil {
		c.Fatal(err)
	}
	return strings.TrimSpace(out.String())
}

func (c plainClient) firstShard(name string) *pb.ShardRef {
	c.Helper()
	d, err := c.LookupDataset(c.Context(), &pb.LookupDatasetRequest{Name: name})
	if err != nil {
		c.Fatal(err)
	}
	return &pb.ShardRef{Cluster: d.Cluster, Shard: d.Partitions[0].Shard}
}

// shipped runs a query of the first schema.
func (c plainClient) shipped(shard *pb.ShardRef) (rows []byte, err error) {
	const sql = "SELECT * FROM d WHERE p = 1 AND k >= 2"
	call, err := c.Scan(c.Context(), &pb.ScanRequest{Shard: shard, What: &pb.ScanRequest_Query{Query: &pb.Statement{Sql: sql}}})
	for err == nil {
		var response *pb.ScanResponse
		response, err = call.Recv()
		rows = append(rows, response.GetRows()...)
	}
	if err == io.EOF {
		return rows, nil
	}
	return rows, err
}

func (c plainClient) expectCode(err error, code pb.Code, text string) {
	c.Helper()
	if pb.ErrorOf(err).GetCode() != code || !strings.Contains(err.Error(), text) {
		c.Fatalf("want %v with %q, got %v", code, text, err)
	}
}

func TestAQueryOfAPastSchemaShipsTheSameRowsOrIsAborted(t *testing.T) {
	for kind, definition := range map[string]string{"STREAM": ")", "TABLE": ", PRIMARY KEY (p, k)) PARTITIONED BY (p)"} {
		t.Run(kind, func(t *testing.T) {
			c := startPlain(t)
			c.exec(fmt.Sprintf("CREATE %s d (p INT, k INT, a INT, b STRING%s; INSERT INTO d VALUES (1, 1, 10, 'x'), (1, 2, 20, 'y'), (2, 1, 30, 'z')", kind, definition))
			shard := c.firstShard("d")
			want, err := c.shipped(shard)
			c.exec("ALTER " + kind + " d RENAME a TO c, RENAME b TO a, ALTER c TYPE DOUBLE, ADD b INT FIRST; INSERT INTO d VALUES (0, 1, 0, 5, 'w')")
			if got, later := c.shipped(shard); err != nil || later != nil || len(want) == 0 || !bytes.Equal(got, want) {
				t.Fatalf("got %x, %v; want %x, %v", got, later, want, err)
			}
			c.exec("INSERT INTO d VALUES (0, 1, 3, 0.5, 'w')")
			_, err = c.shipped(shard)
			c.expectCode(err, pb.Code_CODE_ABORTED, `column "a" was dropped or widened`)

			c.exec("DROP " + kind + " d; CREATE " + kind + " d (p INT, k INT, a INT" + definition + "; ALTER " + kind + " d DROP a; INSERT INTO d VALUES (1, 2)")
			_, err = c.shipped(c.firstShard("d"))
			c.expectCode(err, pb.Code_CODE_ABORTED, `column "a" was dropped)`)
		})
	}
}

func TestAnEditOfAPastSchemaMeansTheColumnsOfThatOne(t *testing.T) {
	c := startPlain(t)
	c.exec(`CREATE TABLE t (k INT PRIMARY KEY, a INT, b INT, gone INT); INSERT INTO t VALUES (1, 10, 20, 0);
		ALTER TABLE t RENAME a TO c, RENAME b TO a, ADD b STRING FIRST, DROP gone, ADD gone INT, ALTER c TYPE BIGINT; UPDATE t SET b = 'kept'`)
	edit := func(sql string) error {
		call, err := c.Edit(c.Context(), &pb.EditRequest{Shard: c.firstShard("t"), Id: make([]byte, 16), Statement: &pb.Statement{Sql: sql}})
		for err == nil {
			_, err = call.Recv()
		}
		return err
	}
	c.expectCode(edit("UPDATE t SET gone = 1"), pb.Code_CODE_ABORTED, "run it again")
	if err, want := edit("UPDATE t SET a = a + b"), `{"b":"kept","k":1,"c":30,"a":20,"gone":null}`; err != io.EOF || c.exec("SELECT * FROM t") != want {
		t.Fatalf("got %s, %v; want %s", c.exec("SELECT * FROM t"), err, want)
	}
}

func TestEverySchemaIsDescribedAndChecked(t *testing.T) {
	c := startPlain(t)
	c.exec("ALTER STREAM s ADD n INT")
	past, err := c.LookupDataset(t.Context(), &pb.LookupDatasetRequest{Name: "s", SchemaId: new(uint32(0))})
	if err != nil || past.Schema != c.stream.Schema || past.AvroSchema != c.stream.AvroSchema || past.SchemaId != 0 {
		t.Fatal(past, err)
	}
	_, err = c.LookupDataset(t.Context(), &pb.LookupDatasetRequest{Name: "s", SchemaId: new(uint32(2))})
	c.expectCode(err, pb.Code_CODE_INVALID, "schema 2")
	_, err = c.produce(c.shard, makeBatch([]byte{0, 0}, false, nil))
	c.expectCode(err, pb.Code_CODE_INVALID, "left over")
	if _, err = c.produce(c.shard, makeBatch([]byte{0, 0}, false, func(h *batch.Header) { h.Schema = 1 })); err != nil {
		t.Fatal(err)
	}
}
