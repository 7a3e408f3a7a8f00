package catalog

import (
	"cmp"
	"slices"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/bucket/spec"
)

// Kind is "table" or "stream".
func (d *Definition) Kind() string {
	if d.Table != nil {
		return "table"
	}
	return "stream"
}

// ShardKind is "bucket" or "partition".
func (d *Definition) ShardKind() string {
	if d.Table != nil {
		return "bucket"
	}
	return "partition"
}

// Compile takes a table's definition.
func (d *Definition) Compile() (*spec.Table, *key.Layout, error) {
	t, err := spec.Compile(d.Schema, *d.Table)
	if err != nil {
		return nil, nil, err
	}
	layout, err := key.NewLayout(key.Layout{
		Fields: t.Fields, Primary: t.PrimaryKey, Partition: t.Partition, Hashed: t.BucketKey,
		Homes: cmp.Or(t.Buckets, t.InitialBuckets), Dynamic: t.Buckets == 0,
	})
	return t, layout, err
}

// Bucket takes a table's definition, and returns it as the bucket at a position needs it.
func (d *Definition) Bucket(position int) (t *bucket.Table, err error) {
	t = &bucket.Table{
		ID: uint64(d.ID), Revision: d.Revision, SchemaID: d.SchemaID, Lineage: d.Lineage(),
		Compress: d.Options.Compression == Zstd, Number: position, Open: d.Options.Partitions,
	}
	t.Table, t.Layout, err = d.Compile()
	return t, err
}

// StorageOption reports whether a table takes an option as a stream does, through Options.Set.
func StorageOption(name string) bool {
	return slices.Contains(spec.DatasetOptions, Fold(name))
}
