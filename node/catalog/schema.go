package catalog

import (
	"fmt"

	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
)

// SchemaAt returns any schema that the dataset has had. Their IDs run from 0 to SchemaID.
// It rebuilds the schema each time; a Lineage remembers.
func (d *Definition) SchemaAt(id uint32) (*row.Schema, error) {
	s, err := d.History.At(d.Schema, id)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", d.Kind(), d.FullName(), err)
	}
	return s, nil
}

// Lineage returns a new cache of the dataset's schemas, and of converters to the current one.
func (d *Definition) Lineage() *evolve.Lineage { return evolve.NewLineage(d.Schema, d.History) }

// NextSchema makes s current, under the next ID, in a shallow copy of a definition. It may
// be the same schema. The caller raises the revision.
func (d *Definition) NextSchema(s *row.Schema) {
	d.History, d.Schema, d.SchemaID = d.History.Extend(d.Schema, s), s, d.SchemaID+1
}
