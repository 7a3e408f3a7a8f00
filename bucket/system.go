package bucket

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/raft"
)

// System is a bucket of the cluster's own: a table of bytes by bytes, whose reads are linearizable.
type System struct {
	leader *Leader
	table  *Table
}

// NewSystemTable returns the definition for a system shard.
func NewSystemTable(shard raft.ShardID) *Table {
	bytes := row.Type{Kind: row.KindBinary, NotNull: true}
	options := []spec.Option{{Name: "bucket", Value: "1"}, {Name: "lookup.cache-max-memory-size", Value: "8 mb"}}
	schema, definition, _, err := spec.Define([]row.Field{{Name: "key", Type: bytes}, {Name: "value", Type: bytes}}, []string{"key"}, nil, options, 1)
	t := &Table{ID: uint64(shard), Revision: 1, Open: 1}
	if err == nil {
		t.Lineage = evolve.NewLineage(schema, nil)
		t.Table, err = spec.Compile(schema, definition)
	}
	if err == nil {
		t.Layout, err = key.NewLayout(key.Layout{Fields: t.Fields, Primary: t.PrimaryKey, Hashed: t.BucketKey, Homes: 1})
	}
	if err != nil {
		panic(err) // the definition is a constant
	}
	return t
}

// LeadSystem is Lead for a table from NewSystemTable.
func LeadSystem(ctx context.Context, leader *raft.Leader, t *Table) (System, error) {
	l, err := Lead(ctx, leader, t)
	return System{l, t}, err
}

func (s System) split(encoded []byte) (key string, value []byte) {
	values, _ := cell.Split(nil, s.table.Fields, encoded)
	return string(cell.Bytes(values[0])), slices.Clone(cell.Bytes(values[1]))
}

// Get returns nil for an absent key.
func (s System) Get(ctx context.Context, key string) ([]byte, error) {
	encoded, err := s.table.Layout.Key.Schema.Append(nil, []any{[]byte(key)})
	if err != nil {
		return nil, err
	}
	answers, err := s.leader.Get(ctx, encoded)
	if err != nil || answers[0].Row == nil {
		return nil, err
	}
	_, value := s.split(answers[0].Row)
	return value, nil
}

// Put commits values together. An empty one deletes.
func (s System) Put(ctx context.Context, values map[string][]byte) (err error) {
	data := make([]byte, batch.HeaderSize)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		op := row.Insert
		if len(values[key]) == 0 {
			op = row.Delete
		}
		if data, err = s.table.Schema.Append(batch.AppendOp(data, op), []any{[]byte(key), append([]byte{}, values[key]...)}); err != nil {
			return err
		}
	}
	batch.Stamp(data, batch.Header{Count: uint32(len(values)), RawSize: uint32(len(data) - batch.HeaderSize)})
	pending, err := s.leader.Write(ctx, data, 0)
	if err == nil {
		_, err = pending.Wait(ctx)
	}
	return err
}

// Each visits every key, in order, as of one instant.
func (s System) Each(ctx context.Context, visit func(key string, value []byte) error) error {
	v, err := s.leader.View(ctx)
	if err != nil {
		return err
	}
	_, err = v.Walk(v.everything(), nil, func(_, encoded []byte) (bool, error) { return true, visit(s.split(encoded)) })
	return errors.Join(err, v.Close())
}

// Size returns the number of keys, and about how many bytes they take with their values.
func (s System) Size(ctx context.Context) (keys, bytes int64, err error) { return s.leader.Size(ctx) }
