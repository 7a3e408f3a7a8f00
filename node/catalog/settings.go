package catalog

import (
	"github.com/tarnstore/tarn/log/disk"
)

// EncodeSettings gives a definition as the shard at some position among the dataset's stores
// it. The revision, the dataset's ID and that position come first, as varints, so that they can
// be read without decoding the schema.
func (d *Definition) EncodeSettings(position int) []byte {
	return append(disk.AppendUints(nil, d.Revision, uint64(d.ID), uint64(position)), seal(definitionFormat, d)...)
}

// Settings is what EncodeSettings gave. It is all zero for a shard that has none yet.
type Settings struct {
	Revision uint64
	Dataset  DatasetID
	Position int
	sealed   []byte
}

// ReadSettings is quick.
func ReadSettings(settings []byte) Settings {
	f := disk.ReadFields(settings)
	return Settings{f.Uint(), DatasetID(f.Uint()), int(f.Uint()), f.Rest()}
}

// Definition decodes the rest.
func (s Settings) Definition() (*Definition, error) {
	d := new(Definition)
	return d, unseal(definitionFormat, s.sealed, d)
}
