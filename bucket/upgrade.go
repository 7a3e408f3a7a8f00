package bucket

import (
	"errors"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/log/row"
)

var errOutgrown = errors.New("in the table's present schema the row is over the limit of 8 MiB")

// versioned is a row with the ID of its schema.
type versioned struct {
	schema uint32
	row    []byte
}

// upgrade brings a record to the table's schema. Its row may be empty. It changes none of the
// bytes that the record had, and may leave the row over row.SizeMax.
func (t *Table) upgrade(r *record) error {
	if r.schema == t.SchemaID {
		return nil
	}
	past, err := t.Lineage.At(r.schema)
	if err != nil {
		return err
	} else if r.memory, err = t.Engine.Upgrade(r.memory, past); err != nil {
		return err
	}
	if len(r.row) > 0 && !past.Identity() {
		r.original = versioned{r.schema, r.row}
		r.row, _ = past.Append(make([]byte, 0, len(r.row)+len(t.Fields)), r.row)
	}
	r.schema = t.SchemaID
	return nil
}

// load decodes a record, in the table's schema.
func (t *Table) load(data []byte) (record, error) {
	r, err := decodeRecord(data)
	if err == nil && len(data) > 0 {
		err = t.upgrade(&r)
	}
	return r, err
}

// storable returns the row as it was stored, if it has outgrown the limit since.
func (r *record) storable() versioned {
	if len(r.row) > row.SizeMax && r.original.row != nil {
		return r.original
	}
	return versioned{r.schema, r.row}
}

// growth is how many more bytes the row has than Pebble holds.
func (r *record) growth() int {
	if r.visible() == nil || r.original.row == nil {
		return 0
	}
	return len(r.row) - len(r.original.row)
}

// encodeBefore gives the before-image of a record.
func encodeBefore(r *record) []byte {
	if r.visible() == nil {
		return []byte{0}
	}
	v := r.storable()
	return append(disk.AppendUints(make([]byte, 0, 5+len(v.row)), uint64(v.schema)), v.row...)
}

// loadBefore returns a record whose row is nil if the key had none.
func (t *Table) loadBefore(kept []byte) (r record, err error) {
	if len(kept) > 1 {
		f := disk.ReadFields(kept)
		r.schema, r.row = uint32(f.Uint()), f.Rest()
		err = t.upgrade(&r)
	}
	return r, err
}
