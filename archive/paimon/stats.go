package paimon

import (
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/log/row"
)

// Stats bound each column of some rows. The zero Stats says nothing of any column.
//
// A column with a null count and no bounds holds only nulls. One that cannot be bounded has no
// count either.
type Stats struct {
	Min, Max   []byte // stored rows
	NullCounts []*int64
}

func (s Stats) zero() bool { return len(s.Min) == 0 && len(s.Max) == 0 && len(s.NullCounts) == 0 }

// Bounds returns values that no value of each column lies below and above, or nil where there
// are none. The fields are those that the stats were made with.
func (s Stats) Bounds(fields []row.Field) (low, high [][]byte, err error) {
	if s.zero() {
		return make([][]byte, len(fields)), make([][]byte, len(fields)), nil
	}
	if len(s.NullCounts) != len(fields) {
		return nil, nil, disk.Corruptf("statistics cover %d columns, and their schema has %d", len(s.NullCounts), len(fields))
	}
	if low, err = DecodeRow(fields, s.Min); err != nil {
		return nil, nil, err
	}
	if high, err = DecodeRow(fields, s.Max); err != nil {
		return nil, nil, err
	}
	return low, high, nil
}

// StatsBuilder works out the Stats of rows.
type StatsBuilder struct {
	fields  []row.Field
	columns []extent
}

// NewStatsBuilder starts with no rows. It keeps fields.
func NewStatsBuilder(fields []row.Field) *StatsBuilder {
	b := &StatsBuilder{fields: fields, columns: make([]extent, len(fields))}
	b.Reset()
	return b
}

// Reset forgets all rows.
func (b *StatsBuilder) Reset() {
	for i := range b.columns {
		b.columns[i].reset(&b.fields[i].Type)
	}
}

// Add takes a row, as one value for each field. It copies what it keeps.
func (b *StatsBuilder) Add(values [][]byte) {
	for i := range b.columns {
		if c := &b.columns[i]; values[i] == nil {
			c.nulls++
		} else if !c.unbounded {
			c.add(values[i])
		}
	}
}

// Stats describes the rows so far. It shares no memory with the builder.
func (b *StatsBuilder) Stats() Stats {
	n := len(b.columns)
	if n == 0 {
		return Stats{}
	}
	low, high, nulls, counts := make([][]byte, n), make([][]byte, n), make([]int64, n), make([]*int64, n)
	for i := range b.columns {
		var known bool
		if low[i], high[i], known = b.columns[i].bounds(); known {
			nulls[i], counts[i] = b.columns[i].nulls, &nulls[i]
		}
	}
	return Stats{Min: AppendRow(nil, b.fields, low), Max: AppendRow(nil, b.fields, high), NullCounts: counts}
}
