package paimon

import (
	"bytes"
	"fmt"
	"time"

	"github.com/tarnstore/tarn/log/row"
)

// DataFile describes a file of rows.
type DataFile struct {
	Name       string // without a directory
	Size, Rows int64
	// The first and last keys, as stored rows. Nil is the empty row, which append tables have.
	MinKey, MaxKey       []byte
	KeyStats, ValueStats Stats

	MinSequence, MaxSequence int64
	SchemaID                 int64
	Level                    int
	Created                  time.Time // kept to the millisecond
	// Deletes counts the rows that retract a key. If it is wrongly 0, readers return them as rows.
	Deletes   int64
	Compacted bool // it rewrites other files
}

// Entry adds a file to a table, or removes the one of the same partition, bucket, level and name.
//
// To Paimon's readers a removal cancels every addition of its file, even a later one. So a
// snapshot that brings a file back must list no manifest that removes it.
type Entry struct {
	Removed              bool
	Partition            []byte // a stored row; nil is the empty row
	Bucket, TotalBuckets int
	File                 DataFile
}

var (
	nameType = row.Type{Kind: row.KindString, NotNull: true}

	// Java's reader depends on this order.
	entryFields = []row.Field{
		required("_VERSION", row.KindInt),
		required("_KIND", row.KindInt),
		required("_PARTITION", row.KindBinary),
		required("_BUCKET", row.KindInt),
		required("_TOTAL_BUCKETS", row.KindInt),
		required("_FILE", row.KindStruct,
			required("_FILE_NAME", row.KindString),
			required("_FILE_SIZE", row.KindBigInt),
			required("_ROW_COUNT", row.KindBigInt),
			required("_MIN_KEY", row.KindBinary),
			required("_MAX_KEY", row.KindBinary),
			statsField("_KEY_STATS"),
			statsField("_VALUE_STATS"),
			required("_MIN_SEQUENCE_NUMBER", row.KindBigInt),
			required("_MAX_SEQUENCE_NUMBER", row.KindBigInt),
			required("_SCHEMA_ID", row.KindBigInt),
			required("_LEVEL", row.KindInt),
			arrayOf(required("_EXTRA_FILES", row.KindArray), nameType),
			row.Field{Name: "_CREATION_TIME", Type: row.Type{Kind: row.KindTimestamp, Precision: 3}},
			optional("_DELETE_ROW_COUNT", row.KindBigInt),
			optional("_EMBEDDED_FILE_INDEX", row.KindBinary),
			optional("_FILE_SOURCE", row.KindInt),
			arrayOf(optional("_VALUE_STATS_COLS", row.KindArray), nameType),
			optional("_EXTERNAL_PATH", row.KindString),
			optional("_FIRST_ROW_ID", row.KindBigInt),
			arrayOf(optional("_WRITE_COLS", row.KindArray), nameType)),
	}
)

// EncodeManifest returns the content of a manifest, and its line for a manifest list.
// partition is the table's partition columns.
func EncodeManifest(name string, schemaID int64, partition []row.Field, entries []Entry) ([]byte, Manifest, error) {
	m := Manifest{Name: name, SchemaID: schemaID}
	stats := NewStatsBuilder(partition)
	var values [][]byte
	for i := range entries {
		e := &entries[i]
		if i == 0 || !bytes.Equal(e.Partition, entries[i-1].Partition) {
			var err error
			if values, err = DecodeRow(partition, e.Partition); err != nil {
				return nil, Manifest{}, fmt.Errorf("the partition of %s: %w", e.File.Name, err)
			}
		}
		stats.Add(values)
		m.count(e)
	}
	file, err := encodeRecords(entryFields, entries, appendEntryRecord)
	if err != nil {
		return nil, Manifest{}, err
	}
	m.Size, m.PartitionStats = int64(len(file)), stats.Stats()
	return file, m, nil
}

func appendEntryRecord(dst []byte, e *Entry) []byte {
	f := &e.File
	dst = appendBytes(appendLongs(dst, bit(e.Removed)), orEmptyRow(e.Partition))
	dst = appendLongs(dst, int64(e.Bucket), int64(e.TotalBuckets))
	dst = appendLongs(appendBytes(dst, f.Name), f.Size, f.Rows)
	dst = appendBytes(appendBytes(dst, orEmptyRow(f.MinKey)), orEmptyRow(f.MaxKey))
	dst = appendStats(appendStats(dst, &f.KeyStats), &f.ValueStats)
	dst = appendLongs(dst, f.MinSequence, f.MaxSequence, f.SchemaID, int64(f.Level))
	dst = append(dst, 0) // no extra files
	dst = append(appendPresent(dst, f.Created.UnixMilli(), f.Deletes), markNull)
	dst = appendPresent(dst, bit(f.Compacted))
	if f.ValueStats.zero() {
		dst = append(dst, markPresent, 0) // the stats cover an empty list of columns
	} else {
		dst = append(dst, markNull) // they cover all
	}
	return append(dst, markNull, markNull, markNull)
}

func bit(flag bool) int64 {
	if flag {
		return 1
	}
	return 0
}

// DecodeManifest verifies and reverses EncodeManifest. The entries share no memory with file.
func DecodeManifest(file []byte) ([]Entry, error) {
	return decodeRecords("manifest", file, func(c *cursor) Entry {
		e := Entry{Removed: c.flag(), Partition: c.row(), Bucket: int(c.long()), TotalBuckets: int(c.long())}
		e.File = DataFile{
			Name: c.string(), Size: c.long(), Rows: c.long(),
			MinKey: c.row(), MaxKey: c.row(), KeyStats: c.stats(), ValueStats: c.stats(),
			MinSequence: c.long(), MaxSequence: c.long(), SchemaID: c.long(), Level: int(c.long()),
		}
		c.absent(1)
		e.File.Created, e.File.Deletes = time.UnixMilli(c.present()).UTC(), c.present()
		c.absent(1)
		e.File.Compacted = c.present() == 1
		if c.flag() {
			c.absent(1)
		}
		c.absent(3)
		return e
	})
}
