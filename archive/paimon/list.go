package paimon

import "github.com/tarnstore/tarn/log/row"

// Manifest is a line of a manifest list. Its ranges cover every entry, removals included.
type Manifest struct {
	Name                 string
	Size, Added, Removed int64
	PartitionStats       Stats
	SchemaID             int64

	MinBucket, MaxBucket, MinLevel, MaxLevel int
}

var manifestFields = []row.Field{
	required("_VERSION", row.KindInt),
	required("_FILE_NAME", row.KindString),
	required("_FILE_SIZE", row.KindBigInt),
	required("_NUM_ADDED_FILES", row.KindBigInt),
	required("_NUM_DELETED_FILES", row.KindBigInt),
	statsField("_PARTITION_STATS"),
	required("_SCHEMA_ID", row.KindBigInt),
	optional("_MIN_BUCKET", row.KindInt),
	optional("_MAX_BUCKET", row.KindInt),
	optional("_MIN_LEVEL", row.KindInt),
	optional("_MAX_LEVEL", row.KindInt),
	optional("_MIN_ROW_ID", row.KindBigInt),
	optional("_MAX_ROW_ID", row.KindBigInt),
}

func (m *Manifest) count(e *Entry) {
	if m.Added+m.Removed == 0 {
		m.MinBucket, m.MaxBucket, m.MinLevel, m.MaxLevel = e.Bucket, e.Bucket, e.File.Level, e.File.Level
	}
	m.MinBucket, m.MaxBucket = min(m.MinBucket, e.Bucket), max(m.MaxBucket, e.Bucket)
	m.MinLevel, m.MaxLevel = min(m.MinLevel, e.File.Level), max(m.MaxLevel, e.File.Level)
	if e.Removed {
		m.Removed++
	} else {
		m.Added++
	}
}

// EncodeManifestList returns the content of a manifest list. An empty one is a file too.
func EncodeManifestList(manifests []Manifest) ([]byte, error) {
	return encodeRecords(manifestFields, manifests, func(dst []byte, m *Manifest) []byte {
		dst = appendLongs(appendBytes(dst, m.Name), m.Size, m.Added, m.Removed)
		dst = appendLongs(appendStats(dst, &m.PartitionStats), m.SchemaID)
		dst = appendPresent(dst, int64(m.MinBucket), int64(m.MaxBucket), int64(m.MinLevel), int64(m.MaxLevel))
		return append(dst, markNull, markNull)
	})
}

// DecodeManifestList verifies and reverses EncodeManifestList.
func DecodeManifestList(file []byte) ([]Manifest, error) {
	return decodeRecords("manifest list", file, func(c *cursor) Manifest {
		m := Manifest{
			Name: c.string(), Size: c.long(), Added: c.long(), Removed: c.long(),
			PartitionStats: c.stats(), SchemaID: c.long(),
			MinBucket: int(c.present()), MaxBucket: int(c.present()), MinLevel: int(c.present()), MaxLevel: int(c.present()),
		}
		c.absent(2)
		return m
	})
}
