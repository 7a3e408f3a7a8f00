package archive

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

const (
	ledgerProperty = "tarn.ledger"
	ledgerVersion  = 1
)

var definitionFormat = disk.Format{Name: "an archived definition", Magic: "TARD", Version: 1}

// Version is one snapshot. The zero Version comes before the first, and is empty.
type Version struct {
	snapshot paimon.Snapshot
	ledger   ledger
}

// ledger is what a snapshot holds for Tarn alone.
type ledger struct {
	Format  int    `json:"format"`
	Dataset uint64 `json:"dataset"`
	Round   string `json:"round"`
	Epoch   uint64 `json:"epoch"` // of the claim on the store that it was made under
	// Revived are the versions that took up files again which earlier ones had let go.
	Revived []int64 `json:"revived,omitempty"`

	Definition         string `json:"definition"`
	DefinitionChecksum uint32 `json:"definition_crc32c"`
	SideList           string `json:"side_list,omitempty"`

	Shards []Reach `json:"shards"`
}

// Reach is what a version holds of one shard: the offsets from Start up to End.
type Reach struct {
	Start  log.Offset `json:"start,omitempty"`
	End    log.Offset `json:"end,omitempty"`
	Oldest log.Micros `json:"oldest,omitempty"` // when the row at Start arrived, if there is one
	Time   log.Micros `json:"time,omitempty"`   // nothing that it holds arrived later
	Rows   int64      `json:"rows,omitempty"`   // a bucket's current ones
	// Lost means that the shard's files are gone. Its next round takes whatever its leader still has.
	Lost bool `json:"lost,omitempty"`
}

// ParseVersion takes the content of a snapshot file. Nothing gives the zero Version.
func ParseVersion(content string) (*Version, error) {
	if content == "" {
		return new(Version), nil
	}
	return decodeVersion([]byte(content))
}

func decodeVersion(data []byte) (*Version, error) {
	snapshot, err := paimon.DecodeSnapshot(data)
	if err != nil {
		return nil, err
	}
	v := &Version{snapshot: *snapshot}
	err = json.Unmarshal([]byte(snapshot.Properties[ledgerProperty]), &v.ledger)
	if v.ledger.Format > ledgerVersion {
		return nil, disk.Newer("an archived version", uint32(v.ledger.Format), ledgerVersion)
	}
	return v, err
}

// Encode returns the content of the version's snapshot file.
func (v *Version) Encode() string {
	encoded, err := json.Marshal(v.ledger)
	if err != nil {
		panic(err) // this type always encodes
	}
	snapshot := v.snapshot
	snapshot.Properties = map[string]string{ledgerProperty: string(encoded)}
	return string(snapshot.Encode())
}

// Number counts from 1.
func (v *Version) Number() int64 { return v.snapshot.ID }

// Owner is the ID of the dataset that has the version.
func (v *Version) Owner() uint64 { return v.ledger.Dataset }

// Epoch is that of the Dataset that made the version.
func (v *Version) Epoch() uint64 { return v.ledger.Epoch }

// Revived returns the versions, up to this one, that have files which the one before each lacks,
// and which it did not write.
func (v *Version) Revived() []int64 { return v.ledger.Revived }

// Time is when the version was made. It rises with the number.
func (v *Version) Time() time.Time { return time.UnixMilli(v.snapshot.TimeMillis).UTC() }

// Kind is Paimon's name for what made the version.
func (v *Version) Kind() string { return strings.ToLower(string(v.snapshot.CommitKind)) }

// LastSchema is the ID of the dataset's schema at this version.
func (v *Version) LastSchema() uint32 { return uint32(v.snapshot.SchemaID) }

// Shards is how many the dataset had.
func (v *Version) Shards() int { return len(v.ledger.Shards) }

// Reach is zero for a shard that came later.
func (v *Version) Reach(position int) Reach {
	if position >= len(v.ledger.Shards) {
		return Reach{}
	}
	return v.ledger.Shards[position]
}

// Rows is how many a table, or else a stream, had at this version.
func (v *Version) Rows(table bool) (rows int64) {
	for _, reach := range v.ledger.Shards {
		if table {
			rows += reach.Rows
		} else {
			rows += int64(reach.End - reach.Start)
		}
	}
	return rows
}

// Fork returns the version as the first of a new branch. Its changes are history there.
func (v *Version) Fork(dataset uint64) *Version {
	fork := *v
	fork.ledger.Dataset = dataset
	fork.snapshot.ChangelogManifestList, fork.snapshot.ChangelogManifestListSize, fork.snapshot.ChangelogRecordCount = "", 0, 0
	return &fork
}

// ReadVersion reads the snapshot file of one of a dataset's versions.
func (p Place) ReadVersion(ctx context.Context, dataset uint64, number int64) (*Version, error) {
	return load(ctx, p, p.snapshotPath(number), func(data []byte) (*Version, error) {
		v, err := decodeVersion(data)
		if err == nil && (v.Number() != number || v.ledger.Dataset != dataset) {
			err = fmt.Errorf("it holds version %d of dataset %d, and not version %d of dataset %d", v.Number(), v.ledger.Dataset, number, dataset)
		}
		return v, err
	})
}

// ReadDefinition returns what Commit was given for a version.
func (p Place) ReadDefinition(ctx context.Context, v *Version) ([]byte, error) {
	return load(ctx, p, p.root()+sideDir+v.ledger.Definition, definitionFormat.Unseal)
}

func snapshotNumber(name string) (int64, bool) {
	digits, ok := strings.CutPrefix(path.Base(name), "snapshot-")
	number, err := strconv.ParseInt(digits, 10, 64)
	return number, ok && err == nil
}
