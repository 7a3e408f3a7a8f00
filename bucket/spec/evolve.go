package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
)

// listOptions are the table's own options whose values name columns.
var listOptions = []string{optBucketKey, optSequence, optRowKind, optGroupRemove, optIgnoreFields}

// Evolve carries a definition over to a schema that holds every row of its own. Options follow
// a renamed column, and a dropped one takes its own options with it. It refuses a change that
// would alter a stored key or rank, or leave an option without its column.
func Evolve(from, to *row.Schema, d Definition) (_ Definition, notices []string, err error) {
	old, err := compile(from, d)
	if err != nil {
		return Definition{}, nil, err
	}
	fields := to.Fields()
	if err := old.checkKeys(fields); err != nil {
		return Definition{}, nil, err
	}
	next := Definition{
		PrimaryKey: namesOf(fields, evolve.Positions(old.fields, fields, old.table.PrimaryKey)),
		Partition:  slices.Clone(d.Partition), Options: map[string]string{},
	}
	for _, name := range old.names {
		o, kept, err := carryOption(Option{name, old.Options[name]}, old.fields, fields)
		if err != nil {
			return Definition{}, nil, err
		} else if kept {
			next.Options[o.Name] = o.Value
		}
	}
	notices = old.exemptFromDefault(next, fields)
	c, err := compile(to, next)
	if err == nil {
		err = old.checkRanks(c)
	}
	if err != nil {
		return Definition{}, nil, err
	}
	return c.Definition, notices, nil
}

func (c *compiler) checkKeys(fields []row.Field) error {
	for _, i := range c.config.Keys {
		f, role := c.fields[i], "in the primary key"
		partitions := slices.Contains(c.table.Partition, i)
		if partitions {
			role = "a partition column"
		}
		switch at := evolve.Position(fields, f.ID); {
		case at < 0:
			return fmt.Errorf("column %q cannot be dropped: it is %s", f.Name, role)
		case fields[at].Type.String() != f.Type.String():
			return fmt.Errorf("the type of column %q cannot change: it is %s, and %s", f.Name, role, placesRows)
		case partitions && fields[at].Name != f.Name:
			return fmt.Errorf("column %q cannot be renamed: it is %s, and the archive's directories carry its name", f.Name, role)
		}
	}
	return nil
}

// carryOption gives a stored option the names that its columns have among other fields.
func carryOption(o Option, from, to []row.Field) (_ Option, kept bool, err error) {
	subject, suffix, ofColumn := cutColumnOption(o.Name)
	if !ofColumn {
		if slices.Contains(listOptions, o.Name) {
			o.Value, err = carryNames(o.Name, o.Value, from, to)
		}
		return o, true, err
	}
	column := position(from, splitNames(subject)[0])
	switch at := evolve.Position(to, from[column].ID); {
	case suffix == optGroup:
		o.Value, err = carryNames(o.Name, o.Value, from, to)
	case at < 0:
		return o, false, nil
	case suffix == optNestedKey || suffix == optNestedSequence:
		o.Value, err = carryNames(o.Name, o.Value, elementFields(&from[column].Type), elementFields(&to[at].Type))
	}
	if err == nil {
		subject, err = carryNames(o.Name, subject, from, to)
	}
	return Option{fieldsPrefix + subject + "." + suffix, o.Value}, true, err
}

// carryNames leaves a name that is no column's as it is.
func carryNames(option, list string, from, to []row.Field) (string, error) {
	names := splitOutsideQuotes(list)
	for n, name := range names {
		i := position(from, unquote(name))
		if i < 0 {
			continue
		}
		at := evolve.Position(to, from[i].ID)
		if at < 0 {
			return "", fmt.Errorf("column %q cannot be dropped: option '%.200s' uses it", from[i].Name, option)
		}
		names[n] = joinNames([]string{to[at].Name})
	}
	return strings.Join(names, ","), nil
}

// exemptFromDefault gives a function to each new column that the default one does not fit, as
// no option can name a column before it exists.
func (c *compiler) exemptFromDefault(next Definition, fields []row.Field) (notices []string) {
	function := merge.Function(c.Options[optDefaultFunction])
	if function == "" || len(c.config.Aggregates) == 0 {
		return nil
	}
	worksUngrouped := c.config.Kind == merge.Aggregation || function == merge.LastNonNullValue
	for _, f := range fields {
		fits, _ := function.Takes(&f.Type)
		if isNew := evolve.Position(c.fields, f.ID) < 0; !isNew || fits && worksUngrouped {
			continue
		}
		option := columnOption(f.Name, optFunction)
		next.Options[option] = string(merge.LastNonNullValue)
		text := fmt.Sprintf("is set to %s, since the default function, %s, cannot work on that column", merge.LastNonNullValue, function)
		notices = append(notices, notice{option, text}.String())
	}
	return notices
}

// checkRanks refuses a table in which the ranks that c has stored would mean something else.
func (c *compiler) checkRanks(next *compiler) error {
	ordering := slices.Clone(c.config.Sequence)
	for g, group := range c.config.Groups {
		if g >= len(next.config.Groups) || !slices.Equal(evolve.Positions(c.fields, next.fields, group.Version), next.config.Groups[g].Version) {
			return fmt.Errorf("the sequence group of %s would change, and %s", joinNames(namesOf(c.fields, group.Version)), mergedRows)
		}
		ordering = append(ordering, group.Version...)
	}
	for _, i := range ordering {
		if f, at := c.fields[i], evolve.Position(next.fields, c.fields[i].ID); at < 0 || !evolve.SameOrder(f.Type, next.fields[at].Type) {
			return fmt.Errorf("column %q orders the table's records, and the values that keys remember of it would not compare with those of the new type", f.Name)
		}
	}
	return nil
}

// Adopt gives d the options that another branch has for the columns that d has just taken from
// it. It refuses unless d can then go on merging that branch's rows.
func Adopt(schema *row.Schema, d Definition, branchSchema *row.Schema, branch Definition, taken func(id int) bool) (Definition, error) {
	theirs, err := compile(branchSchema, branch)
	if err != nil {
		return Definition{}, err
	}
	fields := schema.Fields()
	var set []Option
	for _, name := range slices.Sorted(maps.Keys(theirs.Options)) {
		subject, suffix, ofColumn := cutColumnOption(name)
		if suffix == optGroup {
			subject += "," + theirs.Options[name]
		}
		if !ofColumn || !slices.ContainsFunc(splitNames(subject), func(column string) bool {
			i := position(theirs.fields, column)
			return i >= 0 && taken(theirs.fields[i].ID)
		}) {
			continue
		}
		o, _, err := carryOption(Option{name, theirs.Options[name]}, theirs.fields, fields)
		if err != nil {
			return Definition{}, err
		}
		set = append(set, o)
	}
	if d, _, _, err = AlterAdded(schema, d, set, nil, taken); err != nil {
		return Definition{}, err
	}
	ours, err := compile(schema, d)
	if err != nil {
		return Definition{}, err
	}
	return d, theirs.checkFunctions(ours)
}

// checkFunctions refuses a table that merges some column of c in another way.
func (c *compiler) checkFunctions(next *compiler) error {
	for i, a := range c.config.Aggregates {
		at := evolve.Position(next.fields, c.fields[i].ID)
		if at >= 0 && (at >= len(next.config.Aggregates) || a.Function != next.config.Aggregates[at].Function || c.isMember(i) != next.isMember(at)) {
			return fmt.Errorf("column %q is merged in one way on this branch, and in another on that one", c.fields[i].Name)
		}
	}
	return c.checkRanks(next)
}
