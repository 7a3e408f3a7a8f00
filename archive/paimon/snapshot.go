package paimon

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"

	"github.com/tarnstore/tarn/log/disk"
)

// CommitKind says what a snapshot did. Without a changelog, streaming readers follow only Append.
type CommitKind string

// The kinds of commit.
const (
	Append    CommitKind = "APPEND"
	Compact   CommitKind = "COMPACT"
	Overwrite CommitKind = "OVERWRITE"
)

// Snapshot is one version of a table, and also the content of a tag.
type Snapshot struct {
	ID       int64 `json:"id"`
	SchemaID int64 `json:"schemaId"`

	// The base list has the manifests from before this commit, and the delta list its own.
	BaseManifestList          string `json:"baseManifestList"`
	BaseManifestListSize      int64  `json:"baseManifestListSize,omitempty"`
	DeltaManifestList         string `json:"deltaManifestList"`
	DeltaManifestListSize     int64  `json:"deltaManifestListSize,omitempty"`
	ChangelogManifestList     string `json:"changelogManifestList,omitempty"`
	ChangelogManifestListSize int64  `json:"changelogManifestListSize,omitempty"`

	CommitUser       string     `json:"commitUser"`
	CommitIdentifier int64      `json:"commitIdentifier"`
	CommitKind       CommitKind `json:"commitKind"`
	TimeMillis       int64      `json:"timeMillis"`

	// These count the rows in files, tombstones and replaced rows included.
	TotalRecordCount     int64 `json:"totalRecordCount"`
	DeltaRecordCount     int64 `json:"deltaRecordCount"`
	ChangelogRecordCount int64 `json:"changelogRecordCount,omitempty"`

	Properties map[string]string `json:"properties"` // last, as the checksum is added to its end
}

type storedSnapshot struct {
	Version int `json:"version"`
	Snapshot
}

const (
	checksumProperty = "tarn.crc32c"
	checksumBytes    = len(`01234567"}}`)
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Encode returns the content of the snapshot's file. Equal snapshots give equal bytes.
func (s *Snapshot) Encode() []byte {
	stored := storedSnapshot{jsonVersion, *s}
	stored.Properties = map[string]string{}
	maps.Copy(stored.Properties, s.Properties)
	delete(stored.Properties, checksumProperty)
	data, _ := json.Marshal(stored) // it holds only strings and integers
	if data = data[:len(data)-len("}}")]; len(stored.Properties) > 0 {
		data = append(data, ',')
	}
	data = append(data, `"`+checksumProperty+`":"`...)
	return append(data, checksumEnding(data)...)
}

func checksumEnding(covered []byte) []byte {
	return fmt.Appendf(nil, `%08x"}}`, crc32.Checksum(covered, castagnoli))
}

// DecodeSnapshot verifies and reverses Encode.
func DecodeSnapshot(data []byte) (*Snapshot, error) {
	covered := max(0, len(data)-checksumBytes)
	if !bytes.Equal(data[covered:], checksumEnding(data[:covered])) {
		return nil, disk.Corruptf("the snapshot does not match its checksum, or Tarn did not write it")
	}
	var stored storedSnapshot
	// A newer form may not decode in full, but its version still does.
	err := json.Unmarshal(data, &stored)
	switch {
	case stored.Version > jsonVersion:
		return nil, fmt.Errorf("the snapshot has format version %d, and this build reads up to version %d; upgrade Tarn",
			stored.Version, jsonVersion)
	case err != nil:
		return nil, disk.Corruptf("the snapshot is malformed: %v", err)
	}
	if delete(stored.Properties, checksumProperty); len(stored.Properties) == 0 {
		stored.Properties = nil
	}
	return &stored.Snapshot, nil
}
