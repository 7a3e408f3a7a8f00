package spec

import (
	"maps"
	"reflect"
	"slices"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/log/row"
)

// Alter returns a copy of d with some options set, and others returned to their defaults.
// The notices are about the options that it names, and any that lose their effect by it.
func Alter(schema *row.Schema, d Definition, set []Option, reset []string) (_ Definition, notices []string, err error) {
	old, err := compile(schema, d)
	if err != nil {
		return Definition{}, nil, err
	}
	changes, err := readChanges(schema, set, reset)
	if err != nil {
		return Definition{}, nil, err
	}
	altered, err := old.alter(changes)
	if err != nil {
		return Definition{}, nil, changes.respell(err)
	}
	for _, n := range altered.notices {
		if _, named := changes.known[n.option]; named || !slices.Contains(old.notices, n) {
			notices = append(notices, n.String())
		}
	}
	return altered.Definition, notices, nil
}

// readChanges returns the options that are reset as known, but without a value.
func readChanges(schema *row.Schema, set []Option, reset []string) (given, error) {
	g, err := readOptions(schema, set)
	if err != nil {
		return g, err
	}
	fields := schema.Fields()
	for _, name := range reset {
		k, err := readName(fields, name)
		if err != nil {
			return g, &OptionError{Name: name, Err: err}
		}
		if _, both := g.values[k.name]; both {
			return g, refuse(name, "it is both set and reset")
		}
		g.spellings[k.name], g.known[k.name] = name, k
	}
	return g, nil
}

func (c *compiler) alter(changes given) (*compiler, error) {
	d := Definition{PrimaryKey: slices.Clone(c.PrimaryKey), Partition: slices.Clone(c.Partition), Options: maps.Clone(c.Options)}
	keys := map[string][]string{optPrimaryKey: c.PrimaryKey, optPartition: c.Partition}
	// The fixed options go first and one at a time, so that a refusal names the right one.
	for _, name := range changes.names() {
		reason := changes.known[name].fixed
		if reason == "" {
			continue
		}
		var harmless bool
		if columns, isKey := keys[name]; isKey {
			harmless = changes.values[name] == joinNames(columns)
		} else {
			harmless = !changes.apply(name, d) || c.storesAlike(d)
		}
		if !harmless {
			return nil, refuse(name, "it cannot change, since %s; create a new table, and copy the rows with INSERT INTO … SELECT", reason)
		}
	}
	for name, k := range changes.known {
		if k.fixed == "" {
			changes.apply(name, d)
		}
	}
	return compile(c.table.Schema, d)
}

// apply sets or resets one option in d, and reports whether that changed d.
func (g given) apply(name string, d Definition) bool {
	old, had := d.Options[name]
	value, set := g.values[name]
	if delete(d.Options, name); set {
		d.Options[name] = value
	}
	return had != set || old != value
}

// storesAlike reports whether d places and merges rows as the compiled definition does, as it
// will if it only spells out a default.
func (c *compiler) storesAlike(d Definition) bool {
	other, err := compile(c.table.Schema, d)
	return err == nil && reflect.DeepEqual(c.storage(), other.storage())
}

// storage is what the fixed options decide.
type storage struct {
	buckets, initialBuckets int
	bucketKey               []int
	config                  merge.Config
}

func (c *compiler) storage() storage {
	return storage{c.table.Buckets, c.table.InitialBuckets, c.table.BucketKey, c.config}
}
