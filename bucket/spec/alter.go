package spec

import (
	"maps"
	"reflect"
	"slices"
	"sort"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/log/row"
)

// AlterAdded returns a copy of d with some options set, and others returned to their defaults.
// The notices are about the options that it names, and any that lose their effect by it.
//
// The columns whose IDs are added may also get another function, or join a sequence group;
// remerged names those that do. They should have no values yet; any that one has is
// kept as its merged value so far. The table must then get a new schema ID, so that what its
// keys remember of those columns is upgraded.
func AlterAdded(schema *row.Schema, d Definition, set []Option, reset []string, added func(id int) bool) (_ Definition, notices, remerged []string, err error) {
	old, err := compile(schema, d)
	if err != nil {
		return Definition{}, nil, nil, err
	}
	changes, err := readChanges(schema, set, reset)
	if err != nil {
		return Definition{}, nil, nil, err
	}
	altered, err := old.alter(changes, added)
	if err != nil {
		return Definition{}, nil, nil, changes.respell(err)
	}
	for _, n := range altered.notices {
		if _, named := changes.known[n.option]; named || !slices.Contains(old.notices, n) {
			notices = append(notices, n.String())
		}
	}
	for i, f := range old.fields {
		if added(f.ID) && !reflect.DeepEqual(old.mergingOf(i), altered.mergingOf(i)) {
			remerged = append(remerged, f.Name)
		}
	}
	return altered.Definition, notices, remerged, nil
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

func (c *compiler) alter(changes given, added func(id int) bool) (*compiler, error) {
	keys := map[string][]string{optPrimaryKey: c.PrimaryKey, optPartition: c.Partition}
	var fixed, free []string
	for _, name := range changes.names() {
		switch columns, isKey := keys[name]; {
		case isKey && changes.values[name] != joinNames(columns):
			return nil, changes.refuseFixed(name)
		case isKey:
		case changes.known[name].fixed != "":
			fixed = append(fixed, name)
		default:
			free = append(free, name)
		}
	}
	if len(fixed) > 0 && !c.storesAlike(changes.apply(c.Definition, fixed), added) {
		culprit := sort.Search(len(fixed), func(i int) bool { return !c.storesAlike(changes.apply(c.Definition, fixed[:i+1]), added) })
		return nil, changes.refuseFixed(fixed[culprit])
	}
	return compile(c.table.Schema, changes.apply(c.Definition, slices.Concat(fixed, free)))
}

func (g given) refuseFixed(name string) error {
	return refuse(name, "it cannot change, since %s; create a new table, and copy the rows with INSERT INTO … SELECT", g.known[name].fixed)
}

// apply returns a copy of d with the named options set or reset.
func (g given) apply(d Definition, names []string) Definition {
	d = Definition{PrimaryKey: slices.Clone(d.PrimaryKey), Partition: slices.Clone(d.Partition), Options: maps.Clone(d.Options)}
	for _, name := range names {
		if value, set := g.values[name]; set {
			d.Options[name] = value
		} else {
			delete(d.Options, name)
		}
	}
	return d
}

// storesAlike reports whether d places and merges rows as the compiled definition does, as it
// will if it only spells out a default. Added columns may differ, and may form new groups.
func (c *compiler) storesAlike(d Definition, added func(id int) bool) bool {
	other, err := compile(c.table.Schema, d)
	if err != nil || len(other.config.Groups) < len(c.config.Groups) {
		return false
	}
	for i, f := range c.fields {
		if !added(f.ID) && !reflect.DeepEqual(c.mergingOf(i), other.mergingOf(i)) {
			return false
		}
	}
	return c.checkRanks(other) == nil && reflect.DeepEqual(c.storage(), other.storage())
}

// storage is what the fixed options decide for the whole table.
type storage struct {
	buckets, initialBuckets int
	bucketKey               []int
	config                  merge.Config
}

func (c *compiler) storage() storage {
	config := c.config
	config.Groups, config.Aggregates = nil, nil
	return storage{c.table.Buckets, c.table.InitialBuckets, c.table.BucketKey, config}
}

// merging is what they decide for one column.
type merging struct {
	aggregate merge.Aggregate
	memberOf  []int // groups
	versionOf []int
}

func (c *compiler) mergingOf(i int) (m merging) {
	if len(c.config.Aggregates) > 0 {
		m.aggregate = c.config.Aggregates[i]
		m.aggregate.IgnoreRetract = false // which is free to change
	}
	for g, group := range c.config.Groups {
		if slices.Contains(group.Members, i) {
			m.memberOf = append(m.memberOf, g)
		} else if slices.Contains(group.Version, i) {
			m.versionOf = append(m.versionOf, g)
		}
	}
	return m
}
