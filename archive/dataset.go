package archive

import (
	"slices"
	"strconv"
	"time"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
)

// The directories under a dataset's, and the starts of the names in them.
const (
	manifestDir = "manifest/"
	sideDir     = "tarn/"

	dataFile       = "data"
	changelogFile  = "changelog"
	changesFile    = "changes"
	stateFile      = "state"
	producersFile  = "producers"
	definitionFile = "definition"
)

// Place is where one branch of a dataset is kept.
type Place struct {
	Store          store.Store
	Database, Name string
	Branch         string // empty for main
	// OnDamage, if set, hears of each file that a read finds missing or damaged.
	OnDamage func(name string)
}

// root is shared by all branches.
func (p Place) root() string { return p.Database + ".db/" + p.Name + "/" }

// own has the branch's schemas, snapshots and tags.
func (p Place) own() string {
	if p.Branch == "" {
		return p.root()
	}
	return p.root() + "branch/branch-" + p.Branch + "/"
}

// Location is that of the Paimon table.
func (p Place) Location() string { return p.Store.URL(p.Database + ".db/" + p.Name) }

func (p Place) snapshotPath(number int64) string {
	return p.own() + "snapshot/snapshot-" + strconv.FormatInt(number, 10)
}

// Dataset is a branch under one definition. Rows are read and written in its Schema.
type Dataset struct {
	Place
	Cache *Cache
	// Only a writer needs these.
	Epoch uint64 // of the cluster's claim on the store
	Now   func() time.Time

	ID       uint64
	SchemaID uint32
	Schema   *row.Schema
	Lineage  *evolve.Lineage
	Table    *bucket.Table // nil for a stream

	Comment  string
	Comments map[string]string // by column
}

// placeFields end each row of a log's files.
var placeFields = []row.Field{
	{ID: 0, Name: "_partition", Type: row.Type{Kind: row.KindInt, NotNull: true}},
	{ID: 1, Name: "_offset", Type: row.Type{Kind: row.KindBigInt, NotNull: true}},
	{ID: 2, Name: "_timestamp", Type: row.Type{Kind: row.KindTimestampLTZ, Precision: 6, NotNull: true}},
}

func (d *Dataset) partitionFields() []row.Field {
	if d.Table == nil {
		return placeFields[:1]
	}
	return pick(nil, d.Table.Fields, d.Table.Partition)
}

func pick[T any](dst, all []T, positions []int) []T {
	for _, i := range positions {
		dst = append(dst, all[i])
	}
	return dst
}

// isSide reports whether files of a kind are hidden from Paimon.
func isSide(kind string) bool { return kind != dataFile && kind != changelogFile }

// path is where a listed file lies.
func (d *Dataset) path(e *paimon.Entry) (string, error) {
	if isSide(kindOf(e.File.Name)) {
		return d.root() + sideDir + strconv.Itoa(e.Bucket) + "/" + e.File.Name, nil
	}
	values, err := d.partitionOf(e)
	if err != nil {
		return "", err
	}
	return d.root() + paimon.PartitionPath(d.partitionFields(), values) + "bucket-" + strconv.Itoa(e.Bucket) + "/" + e.File.Name, nil
}

func (d *Dataset) partitionOf(e *paimon.Entry) ([][]byte, error) {
	fields := d.partitionFields()
	if len(fields) == 0 {
		return nil, nil
	}
	return paimon.DecodeRow(fields, e.Partition)
}

// shardOf is the position of the shard that a listed file is of.
func (d *Dataset) shardOf(e *paimon.Entry) (int, error) {
	if d.Table != nil || isSide(kindOf(e.File.Name)) {
		return e.Bucket, nil
	}
	values, err := d.partitionOf(e)
	if err != nil {
		return 0, err
	}
	return int(cell.Long(values[0])), nil
}

func (d *Dataset) fieldsAt(id int64) ([]row.Field, error) {
	past, err := d.Lineage.At(uint32(id))
	if err != nil {
		return nil, err
	}
	return past.Fields, nil
}

func indexOfID(fields []row.Field, id int) int {
	return slices.IndexFunc(fields, func(f row.Field) bool { return f.ID == id })
}
