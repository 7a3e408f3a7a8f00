package spec

import (
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/log/row"
)

func (c *compiler) engine() error {
	c.config.Kind = merge.Kind(c.choice(optEngine, engineNames))
	columns, err := c.columns(optRowKind, c.fields)
	switch {
	case columns == nil:
		return err
	case len(columns) > 1:
		return refuse(optRowKind, "it takes one column, not %d", len(columns))
	}
	if f := c.fields[columns[0]]; f.Type.Kind != row.KindString {
		return refuse(optRowKind, "column %q has the type %s, and must be a STRING to hold +I, -U, +U or -D", f.Name, f.Type.Kind)
	}
	c.config.RowKind = &columns[0]
	return nil
}

func (c *compiler) underEngine() string {
	return fmt.Sprintf("with '%s' = '%s'", optEngine, c.config.Kind)
}

func (c *compiler) sequence() error {
	c.table.TombstoneRetention = parsedOr(c.Definition, optTombstones, defaultTombstones, parseRetention)
	columns, err := c.columns(optSequence, c.fields)
	switch {
	case columns == nil:
		c.idle(fmt.Sprintf("without '%s'", optSequence), optSortOrder, optTombstones)
		return err
	case c.config.Kind == merge.FirstRow:
		return refuse(optSequence, "a first-row table keeps the row that arrives first; to keep the one with the least value, "+
			"use deduplicate with '%s' = 'descending'", optSortOrder)
	case c.table.CrossPartition:
		return refuse(optSequence, "it needs a primary key that contains every partition column, and this one lacks %q", c.partitionOutsideKey())
	}
	if err := checkScalar(c.fields, columns); err != nil {
		return &OptionError{Name: optSequence, Err: err}
	}
	for _, name := range namesOf(c.fields, columns) {
		if option := columnOption(name, optFunction); c.has(option) {
			return refuse(option, "column %q is in '%s', so it cannot have a function of its own", name, optSequence)
		}
	}
	c.config.Sequence, c.config.Descending = columns, c.Options[optSortOrder] == "descending"
	return nil
}

// groups reads the sequence groups, in the order of their versions' field IDs, the highest first.
// Stored state refers to a group by that order, which neither a new name nor a group of added
// columns disturbs.
func (c *compiler) groups() error {
	for _, option := range c.names {
		version, suffix, _ := cutColumnOption(option)
		if suffix != optGroup {
			continue
		}
		if c.config.Kind != merge.PartialUpdate {
			c.idle(c.underEngine(), option)
		} else if err := c.group(option, splitNames(version)); err != nil {
			return err
		}
	}
	order := func(g merge.Group) []int {
		ids := []int{0}
		for _, i := range g.Version {
			ids = append(ids, c.fields[i].ID)
		}
		ids[0] = slices.Max(ids)
		return ids
	}
	slices.SortFunc(c.config.Groups, func(a, b merge.Group) int { return slices.Compare(order(a), order(b)) })
	return nil
}

func (c *compiler) group(option string, versionNames []string) error {
	version, err := findColumns(c.fields, versionNames)
	if err != nil {
		return &OptionError{Name: option, Err: err}
	}
	members, err := c.columns(option, c.fields)
	if err != nil {
		return err
	}
	members = without(members, version)
	for _, i := range slices.Concat(version, members) {
		name, member := c.fields[i].Name, slices.Contains(members, i)
		switch {
		case slices.Contains(c.table.PrimaryKey, i):
			return refuse(option, "column %q is in the primary key, so it cannot be in a sequence group", name)
		case c.isMember(i) || member && c.isVersion(i):
			return refuse(option, "column %q is already in another sequence group", name)
		case !slices.Contains(c.table.Partition, i):
		case member:
			c.note(option, "has no effect on the partition column %q", name)
		default:
			return refuse(option, "column %q is a partition column, which keeps its first value, so it cannot be a version", name)
		}
	}
	c.config.Groups = append(c.config.Groups, merge.Group{Version: version, Members: without(members, c.table.Partition)})
	return nil
}

func (c *compiler) isMember(i int) bool {
	return slices.ContainsFunc(c.config.Groups, func(g merge.Group) bool { return slices.Contains(g.Members, i) })
}

func (c *compiler) isVersion(i int) bool {
	return slices.ContainsFunc(c.config.Groups, func(g merge.Group) bool { return slices.Contains(g.Version, i) })
}

func (c *compiler) deletes() error {
	c.config.IgnoreDelete, c.config.IgnoreUpdateBefore = c.enabled(optIgnoreDelete), c.enabled(optIgnoreUpdateBefore)
	if c.config.Kind != merge.Aggregation {
		c.idle(c.underEngine(), optAggregationRemove)
	} else if c.config.RemoveOnDelete = c.enabled(optAggregationRemove); c.config.RemoveOnDelete && c.config.IgnoreDelete {
		c.idle(fmt.Sprintf("with '%s', which drops every -D first", optIgnoreDelete), optAggregationRemove)
	}
	if c.config.Kind != merge.PartialUpdate {
		c.idle(c.underEngine(), optPartialRemove, optGroupRemove)
		return nil
	}

	const contradiction = "it has -D remove rows, while '%s' drops every -D; choose one of the two"
	switch c.config.RemoveOnDelete = c.enabled(optPartialRemove); {
	case c.config.IgnoreDelete && c.config.RemoveOnDelete:
		return refuse(optPartialRemove, contradiction, optIgnoreDelete)
	case c.config.IgnoreDelete && c.has(optGroupRemove):
		return refuse(optGroupRemove, contradiction, optIgnoreDelete)
	case c.config.RemoveOnDelete && len(c.config.Groups) > 0:
		return refuse(optPartialRemove, "it cannot be used with a sequence-group; use '%s'", optGroupRemove)
	}
	return c.removingGroups()
}

func (c *compiler) removingGroups() error {
	columns, err := c.columns(optGroupRemove, c.fields)
	for _, i := range columns {
		if !c.isVersion(i) {
			return refuse(optGroupRemove, "column %q is not the version of a sequence group, as g is in 'fields.g.%s'", c.fields[i].Name, optGroup)
		}
		for g := range c.config.Groups {
			group := &c.config.Groups[g]
			group.Removes = group.Removes || slices.Contains(group.Version, i)
		}
	}
	return err
}
