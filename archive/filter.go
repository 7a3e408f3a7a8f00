package archive

import (
	"slices"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
)

// Filter rules out files, and parts of them, by their statistics.
type Filter struct {
	schemaID int64
	limited  []limit
}

// limit is the values of a column that a wanted row can have. Null is not among them.
type limit struct {
	row.Field
	ranges []key.Range
}

// NewFilter takes limits on the columns of a schema.
func NewFilter(schemaID uint32, schema *row.Schema, limits key.Limits) *Filter {
	f := &Filter{schemaID: int64(schemaID)}
	for i, field := range schema.Fields() {
		if ranges, limited := limits(i); limited {
			f.limited = append(f.limited, limit{field, ranges})
		}
	}
	return f
}

// only keeps the limits on some columns.
func (f *Filter) only(columns []row.Field) *Filter {
	return &Filter{f.schemaID, slices.DeleteFunc(slices.Clone(f.limited), func(l limit) bool { return indexOfID(columns, l.ID) < 0 })}
}

// admitsFile takes the columns that a file was written with, which start the fields of its statistics.
func (f *Filter) admitsFile(columns, measured []row.Field, file *paimon.DataFile) bool {
	if len(f.limited) == 0 || file.SchemaID > f.schemaID {
		return true
	}
	low, high, err := file.ValueStats.Bounds(measured)
	return err != nil || f.admits(columns, func(i int) ([]byte, []byte) { return low[i], high[i] })
}

func (f *Filter) admits(columns []row.Field, bounds func(column int) (low, high []byte)) bool {
	for i := range f.limited {
		l := &f.limited[i]
		column := indexOfID(columns, l.ID)
		if column < 0 {
			return false // it was added since, and is null throughout
		}
		low, high := bounds(column)
		if low == nil || high == nil {
			continue
		}
		low, high = evolve.Value(nil, &columns[column].Type, &l.Type, low), evolve.Value(nil, &columns[column].Type, &l.Type, high)
		overlaps := func(r key.Range) bool {
			return !before(&l.Type, r.High, low, r.HighOpen) && !before(&l.Type, high, r.Low, r.LowOpen)
		}
		if !slices.ContainsFunc(l.ranges, overlaps) {
			return false
		}
	}
	return true
}

// before reports whether what ends at one bound lies wholly below what starts at another.
func before(t *row.Type, end, start []byte, open bool) bool {
	if end == nil || start == nil {
		return false
	}
	order := cell.Compare(t, end, start)
	return order < 0 || order == 0 && open
}
