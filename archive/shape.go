package archive

import (
	"slices"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// The field IDs that Paimon gives the columns before a table's own.
const (
	keyFieldIDs = 1073741823
	sequenceID  = 2147483646
	kindID      = 2147483645
)

var (
	sequenceField = row.Field{ID: sequenceID, Name: "_SEQUENCE_NUMBER", Type: row.Type{Kind: row.KindBigInt, NotNull: true}}
	kindField     = row.Field{ID: kindID, Name: "_VALUE_KIND", Type: row.Type{Kind: row.KindTinyInt, NotNull: true}}

	stateFields = []row.Field{
		{ID: 0, Name: "key", Type: row.Type{Kind: row.KindBinary, NotNull: true}},
		{ID: 1, Name: "value", Type: row.Type{Kind: row.KindBinary}},
	}
	stateShape = &shape{kind: stateFile, fields: stateFields, key: []int{0}, fieldsAt: func(int64) ([]row.Field, error) { return stateFields, nil }}
)

// shape describes rows that are kept in files by key: a table's, or the rest of a bucket's state.
type shape struct {
	kind     string
	fields   []row.Field
	key      []int // the primary key less the partition columns
	fieldsAt func(schema int64) ([]row.Field, error)
}

func (d *Dataset) rowsShape() *shape {
	t := d.Table
	key := slices.DeleteFunc(slices.Clone(t.PrimaryKey), func(i int) bool { return slices.Contains(t.Partition, i) })
	return &shape{kind: dataFile, fields: t.Fields, key: key, fieldsAt: d.fieldsAt}
}

// fileFields are the columns of a file.
func (s *shape) fileFields() []row.Field {
	keys := pick(nil, s.fields, s.key)
	for i := range keys {
		keys[i].ID, keys[i].Name = keyFieldIDs+keys[i].ID, "_KEY_"+keys[i].Name
	}
	return slices.Concat(keys, []row.Field{sequenceField, kindField}, s.fields)
}

// appendOrder appends bytes that sort as the rows of a file do.
func (s *shape) appendOrder(dst []byte, values [][]byte) []byte {
	for _, i := range s.key {
		dst = cell.AppendOrdered(dst, &s.fields[i].Type, values[i])
	}
	return dst
}
