package spec

import (
	"fmt"
	"time"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// bucketsMax bounds a table's shards.
const bucketsMax = 1024

// Producer is how a table's changelog is made.
type Producer uint8

// The changelog producers.
const (
	None Producer = iota
	Input
	Lookup
	FullCompaction
)

var producerNames = []string{"none", "input", "lookup", "full-compaction"}

// String returns the value of the option changelog-producer.
func (p Producer) String() string {
	if p > FullCompaction {
		return fmt.Sprintf("Producer(%d)", uint8(p))
	}
	return producerNames[p]
}

// Table is a compiled Definition, with columns given by position. It must not be changed,
// and is safe for concurrent use.
type Table struct {
	Schema *row.Schema
	Fields []row.Field

	PrimaryKey, Partition []int
	// BucketKey is the option bucket-key, or else the key less the partition columns.
	BucketKey []int
	// CrossPartition is set if the key lacks a partition column.
	CrossPartition bool

	Buckets        int // the fixed count, or 0 for dynamic buckets
	InitialBuckets int // how many the table starts with: Buckets, if that is set
	MaxBuckets     int // 0 for no cap
	TargetRows     int64

	Engine *merge.Engine

	Producer     Producer
	DeltaCommits int           // 0 if not set
	CompactEvery time.Duration // 0 if only DeltaCommits is set

	TombstoneRetention time.Duration // math.MaxInt64 for ever
	CacheBytes         int64

	FileBytes      int64         // the size at which a file in the archive is closed
	CacheDiskBytes int64         // of archived files kept on a node; math.MaxInt64 for no limit
	CacheRetention time.Duration // of such a file; math.MaxInt64 for ever

	compared []bool // by column, for Redundant; nil unless row-deduplicate is in effect
}

// Redundant reports whether an update from one encoded row to another is left out of the
// changelog: row-deduplicate is on, and the rows differ at most in the ignored fields.
func (t *Table) Redundant(before, after []byte) bool {
	for i, compared := range t.compared {
		var old, updated []byte
		typ := &t.Fields[i].Type
		old, before = cell.Cut(typ, before)
		updated, after = cell.Cut(typ, after)
		if compared && cell.Compare(typ, old, updated) != 0 {
			return false
		}
	}
	return t.compared != nil
}
