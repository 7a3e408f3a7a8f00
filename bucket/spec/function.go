package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
)

// functionSuffixes are the column options that choose a function and set it up.
var functionSuffixes = []string{
	optFunction, optIgnoreRetract, optDistinct, optDelimiter, optNestedKey, optNestedSequence, optNullKeys, optCountLimit,
}

// functionName lets an unknown name through, since only an engine that aggregates refuses it.
func functionName(value string, _ []row.Field) (string, error) {
	switch value = fold(value); value {
	case "first_not_null_value":
		return string(merge.FirstNonNullValue), nil
	case "rbm32", "rbm64", "hll_sketch", "theta_sketch":
		return "", errors.New("the sketch and bitmap functions of Paimon are not supported")
	case "nested_partial_update", "merge_map_with_keytime":
		return "", errors.New("that function of Paimon is not supported")
	}
	return text(value, nil)
}

func (c *compiler) checkFunctionKnown(option string) error {
	var names []string
	for _, f := range merge.Functions() {
		names = append(names, string(f))
	}
	name := c.Options[option]
	if !c.has(option) || slices.Contains(names, name) {
		return nil
	}
	hint := suggest.Hint(name, names)
	if hint == "" {
		hint = "; the functions are " + strings.Join(names, ", ")
	}
	return refuse(option, "there is no function %.100q%s", name, hint)
}

func (c *compiler) functions() error {
	if c.config.Kind != merge.PartialUpdate && c.config.Kind != merge.Aggregation {
		c.idle(c.underEngine(), optDefaultFunction)
		for i := range c.fields {
			c.idleOnColumn(i, c.underEngine(), functionSuffixes...)
		}
		return nil
	}
	if err := c.checkFunctionKnown(optDefaultFunction); err != nil {
		return err
	}
	c.config.Aggregates = make([]merge.Aggregate, len(c.fields))
	for i := range c.fields {
		if err := c.checkColumnOptions(i); err != nil {
			return err
		}
		if slices.Contains(c.config.Keys, i) || c.isVersion(i) {
			c.idleOnColumn(i, "on a key, partition or version column, which never aggregates", functionSuffixes...)
			continue
		}
		if err := c.chooseFunction(i); err != nil {
			return err
		}
		if err := c.setUpFunction(i); err != nil {
			return err
		}
	}
	return nil
}

func (c *compiler) optionOf(i int, suffix string) string {
	return columnOption(c.fields[i].Name, suffix)
}

func (c *compiler) idleOnColumn(i int, circumstance string, suffixes ...string) {
	for _, suffix := range suffixes {
		c.idle(circumstance, c.optionOf(i, suffix))
	}
}

// checkColumnOptions refuses what is wrong whichever function the column ends up with.
func (c *compiler) checkColumnOptions(i int) error {
	for _, suffix := range []string{optNestedSequence, optNullKeys} {
		if option := c.optionOf(i, suffix); c.has(option) && !c.has(c.optionOf(i, optNestedKey)) {
			return refuse(option, "it needs '%s'", c.optionOf(i, optNestedKey))
		}
	}
	if option := c.optionOf(i, optIgnoreRetract); c.enabled(option) && c.config.Kind == merge.Aggregation && c.config.RemoveOnDelete {
		return refuse(option, "it keeps a value through a -D, while '%s' removes the row; choose one of the two", optAggregationRemove)
	}
	return c.checkFunctionKnown(c.optionOf(i, optFunction))
}

func (c *compiler) chooseFunction(i int) error {
	field, option, remedy := &c.fields[i], c.optionOf(i, optFunction), ""
	if !c.has(option) {
		option, remedy = optDefaultFunction, fmt.Sprintf("; give the column another function with '%s'", option)
	}
	function := merge.Function(c.Options[option])
	switch {
	case c.config.Kind == merge.Aggregation && slices.Contains(c.config.Sequence, i):
		function = merge.LastValue
	case c.isMember(i):
	case function == "":
		function = merge.LastNonNullValue
	case c.config.Kind == merge.PartialUpdate && function != merge.LastNonNullValue:
		return refuse(option, "under partial-update, %s needs column %q to be in a sequence-group; "+
			"add it to one, or use '%s' = 'aggregation'", function, field.Name, optEngine)
	}
	if ok, types := function.Takes(&field.Type); function != "" && !ok {
		return refuse(option, "%s takes %s, but column %q is %.100s%s", function, types, field.Name, field.Type, remedy)
	}
	c.config.Aggregates[i].Function = function
	return nil
}

func (c *compiler) setUpFunction(i int) error {
	a := &c.config.Aggregates[i]
	if a.Function == "" || c.config.Kind == merge.PartialUpdate && !c.isMember(i) {
		c.idleOnColumn(i, "except on a member of a sequence group that has a function", optIgnoreRetract)
	} else {
		a.IgnoreRetract = c.enabled(c.optionOf(i, optIgnoreRetract))
	}
	if a.Function == merge.Collect || a.Function == merge.ListAgg {
		a.Distinct = c.enabled(c.optionOf(i, optDistinct))
	} else {
		c.idleOnColumn(i, "except with collect and listagg", optDistinct)
	}
	if a.Function != merge.ListAgg {
		c.idleOnColumn(i, "except with listagg", optDelimiter)
	} else if option := c.optionOf(i, optDelimiter); !c.has(option) {
		a.Delimiter = ","
	} else if a.Delimiter = c.Options[option]; a.Delimiter == "" && a.Distinct {
		return refuse(option, "it cannot be empty with '%s', which tells values apart by it", c.optionOf(i, optDistinct))
	}
	if a.Function != merge.NestedUpdate {
		c.idleOnColumn(i, "except with nested_update", optNestedKey, optNestedSequence, optNullKeys, optCountLimit)
		return nil
	}
	return c.setUpNestedUpdate(i, a)
}

func (c *compiler) setUpNestedUpdate(i int, a *merge.Aggregate) (err error) {
	a.NullKeys = merge.NullKeys(c.choice(c.optionOf(i, optNullKeys), nullKeyNames))
	a.CountLimit = int(c.number(c.optionOf(i, optCountLimit), 0))
	fields := elementFields(&c.fields[i].Type)
	if a.NestedKey, err = c.columns(c.optionOf(i, optNestedKey), fields); err != nil {
		return err
	}
	a.NestedSequence, err = c.columns(c.optionOf(i, optNestedSequence), fields)
	return err
}
