package bucket

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
)

// evolving is a test cluster whose table (k INT, v INT, items ARRAY<TINYINT NOT NULL>) changes.
type evolving struct {
	*testCluster
	definition spec.Definition
	history    evolve.History
}

func newEvolving(t *testing.T, options ...spec.Option) *evolving {
	c := &evolving{testCluster: newCluster(t, "", 1)}
	integer := row.Type{Kind: row.KindInt}
	items := row.Type{Kind: row.KindArray, Elem: &row.Type{Kind: row.KindTinyInt, NotNull: true}}
	schema, d, _, err := spec.Define([]row.Field{{Name: "k", Type: integer}, {Name: "v", Type: integer}, {Name: "items", Type: items}}, []string{"k"}, nil, options, 1)
	c.check(err)
	c.install(schema, d)
	return c
}

func (c *evolving) install(schema *row.Schema, d spec.Definition) {
	t := &Table{ID: 1, Revision: c.table.Revision + 1, Open: 1, SchemaID: uint32(len(c.history)), Lineage: evolve.NewLineage(schema, c.history)}
	var err error
	t.Table, err = spec.Compile(schema, d)
	c.check(err)
	t.Layout, err = key.NewLayout(key.Layout{Fields: t.Fields, Primary: t.PrimaryKey, Hashed: t.BucketKey, Homes: 1, Dynamic: true})
	c.check(err)
	c.table, c.definition = t, d
}

// widen makes the items DOUBLE, and puts a new column first.
func (c *evolving) widen() {
	fields, id := c.table.Schema.Fields(), c.table.Schema.HighestID()+1
	fields[len(fields)-1].Type.Elem.Kind = row.KindDouble
	schema, err := row.NewSchemaWithIDs(slices.Insert(fields, 0, row.Field{ID: id, Name: fmt.Sprint("new", id), Type: row.Type{Kind: row.KindInt}}), id)
	c.check(err)
	d, _, err := spec.Evolve(c.table.Schema, schema, c.definition)
	c.check(err)
	c.history = c.history.Extend(c.table.Schema, schema)
	c.install(schema, d)
}

// put writes in the first schema.
func (c *evolving) put(k, v, items int) error {
	first, err := c.table.SchemaAt(0)
	c.check(err)
	data, err := first.Append(batch.AppendOp(make([]byte, batch.HeaderSize), row.Insert), []any{k, v, make([]int8, items)})
	c.check(err)
	batch.Stamp(data, batch.Header{Count: 1, RawSize: uint32(len(data) - batch.HeaderSize)})
	return c.send(data)
}

func (c *evolving) show(schema *row.Schema, encoded []byte) string {
	r, _, err := schema.Next(encoded)
	c.check(err)
	var got struct{ K, V int }
	c.check(r.Scan(&got))
	return fmt.Sprintf("%d=%d", got.K, got.V)
}

func (c *evolving) expect(what string, got []string, want string) {
	c.Helper()
	if strings.Join(got, " ") != want {
		c.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

// walked returns the current rows, or those that the changelog accounts for.
func (c *evolving) walked(logged bool) (rows []string) {
	v, err := c.leader().View(c.Context())
	c.check(err)
	visit := func(_, encoded []byte) (bool, error) {
		if encoded != nil {
			rows = append(rows, c.show(c.table.Schema, encoded))
		}
		return true, nil
	}
	if logged {
		_, err = v.WalkLogged(nil, visit)
	} else {
		_, err = v.Walk(c.everything(), nil, visit)
	}
	c.check(errors.Join(err, v.Close()))
	return rows
}

// changes gives each with the ID of its schema.
func (c *evolving) changes() (changes []string) {
	for shard := c.leader().bucket.shard; ; {
		run, err := shard.Read(log.Offset(len(changes)), 1<<20)
		if c.check(err); len(run.Entries) == 0 {
			return changes
		}
		for _, e := range run.Entries {
			batches, _, err := readEntry(e.Payload)
			c.check(err)
			for _, data := range batches {
				h, rows, err := batch.Open(data, new([]byte))
				c.check(err)
				schema, err := c.table.SchemaAt(h.Schema)
				for c.check(err); len(rows) > 0; {
					op, r, rest, err := batch.NextChange(schema, rows)
					c.check(err)
					changes, rows = append(changes, fmt.Sprintf("%s%s@%d", op, c.show(schema, r.Bytes()), h.Schema)), rest
				}
			}
		}
	}
}

func (c *evolving) deleting(schema uint32) *Edit {
	return &Edit{Kind: Delete, ID: []byte("id"), Started: log.Micros(time.Now().UnixMicro()), Schema: schema, Filter: c.everything(), Match: func(dst, _ []byte) ([]byte, bool, error) { return dst, true, nil }}
}

func (c *evolving) expectEmpty() {
	c.Helper()
	if rows, bytes, err := c.leader().Size(c.Context()); rows != 0 || bytes != 0 || err != nil {
		c.Fatalf("the bucket counts %d rows of %d bytes, with the error %v", rows, bytes, err)
	}
}

func TestAnOpenPeriodAndTheCountsOutlastChangesOfSchema(t *testing.T) {
	c := newEvolving(t, spec.Option{Name: "changelog-producer", Value: "full-compaction"})
	c.check(errors.Join(c.put(1, 10, 5), c.put(2, 20, 5), c.leader().EndPeriod(c.Context()), c.put(1, 11, 5)))
	c.widen()
	c.check(errors.Join(c.put(2, 20, 5), c.put(3, 30, 5)))
	c.widen()
	c.expect("the logged rows", c.walked(true), "1=10 2=20")
	c.expect("the rows", c.walked(false), "1=11 2=20 3=30")
	c.check(c.leader().EndPeriod(c.Context()))
	c.expect("the changes", c.changes(), "+I1=10@0 +I2=20@0 -U1=10@2 +U1=11@2 -U2=20@2 +U2=20@2 +I3=30@2")

	if _, err := c.leader().Edit(c.Context(), c.deleting(1)); !errors.Is(err, ErrSchemaChanged) {
		t.Fatalf("an edit for a past schema gave %v", err)
	}
	_, err := c.leader().Edit(c.Context(), c.deleting(2))
	c.check(err)
	c.expectEmpty()
}

func TestARowThatOutgrowsTheLimitCanBeReadReplacedAndDeleted(t *testing.T) {
	for _, producer := range []string{"lookup", "full-compaction"} {
		t.Run(producer, func(t *testing.T) {
			const items = batch.SizeMax/8 + 1
			c := newEvolving(t, spec.Option{Name: "changelog-producer", Value: producer}, spec.Option{Name: "sequence.field", Value: "v"})
			c.check(errors.Join(c.put(1, 1, items), c.put(2, 1, items), c.leader().EndPeriod(c.Context())))
			c.widen()
			c.expect("the rows", c.walked(false), "1=1 2=1")
			if err := c.put(3, 1, items); !errors.Is(err, errOutgrown) {
				t.Fatalf("writing another such row gave %v", err)
			}
			c.check(errors.Join(c.put(1, 2, 1), c.leader().EndPeriod(c.Context())))
			_, err := c.leader().Edit(c.Context(), c.deleting(1))
			c.check(errors.Join(err, c.put(2, 0, 1), c.leader().EndPeriod(c.Context()))) // the tombstone hides it
			c.expect("the changes", c.changes(), "+I1=1@0 +I2=1@0 -U1=1@0 +U1=2@1 -D1=2@1 -D2=1@0")
			c.expectEmpty()
		})
	}
}
