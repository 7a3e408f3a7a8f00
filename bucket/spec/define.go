package spec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/tarnstore/tarn/log/row"
)

// Definition is all that defines a table beside its schema. It is stored as JSON in the
// catalog and in each bucket's log.
type Definition struct {
	PrimaryKey []string          `json:"primary_key"`
	Partition  []string          `json:"partition,omitempty"`
	Options    map[string]string `json:"options,omitempty"`
}

// Option is an option as a statement gives it.
type Option struct{ Name, Value string }

// OptionError is an error for which one option is at fault.
type OptionError struct {
	Name string // as the statement gave it, if it did
	Err  error
}

func (e *OptionError) Error() string { return fmt.Sprintf("option '%.200s': %v", e.Name, e.Err) }
func (e *OptionError) Unwrap() error { return e.Err }

func refuse(name, format string, args ...any) error {
	return &OptionError{Name: name, Err: fmt.Errorf(format, args...)}
}

// Define checks a CREATE TABLE, and returns its schema with the key columns made NOT NULL.
// primaryKey and partition are the clauses; options may give them instead. nodes is the
// default number of dynamic buckets to start with.
func Define(fields []row.Field, primaryKey, partition []string, options []Option, nodes int) (schema *row.Schema, d Definition, notices []string, err error) {
	if schema, err = row.NewSchema(fields); err != nil {
		return nil, Definition{}, nil, err
	}
	given, err := readOptions(schema, options)
	if err != nil {
		return nil, Definition{}, nil, err
	}
	c, err := define(schema, primaryKey, partition, given.values, nodes)
	if err != nil {
		return nil, Definition{}, nil, given.respell(err)
	}
	for _, n := range c.notices {
		notices = append(notices, n.String())
	}
	return c.table.Schema, c.Definition, notices, nil
}

func define(schema *row.Schema, primaryKey, partition []string, options map[string]string, nodes int) (*compiler, error) {
	fields := schema.Fields()
	key, err := takeKey(fields, optPrimaryKey, "PRIMARY KEY", primaryKey, options)
	if err != nil {
		return nil, err
	}
	partitionKey, err := takeKey(fields, optPartition, "PARTITIONED BY", partition, options)
	if err != nil {
		return nil, err
	}
	for _, i := range key {
		fields[i].Type.NotNull = true
	}
	if schema, err = row.NewSchema(fields); err != nil {
		return nil, err
	}
	d := Definition{PrimaryKey: namesOf(fields, key), Partition: namesOf(fields, partitionKey), Options: options}
	lowered := settleInitialBuckets(d, nodes)
	c, err := compile(schema, d)
	if err == nil && lowered {
		c.note(optInitialBuckets, "is lowered to %s, the value of '%s'", options[optInitialBuckets], optMaxBuckets)
	}
	return c, err
}

// takeKey finds the columns of a clause, or of the option that stands for it, which it removes.
func takeKey(fields []row.Field, option, clause string, names []string, options map[string]string) ([]int, error) {
	list, asOption := options[option]
	delete(options, option)
	if !asOption {
		return keyColumns(fields, clause, names)
	}
	if len(names) > 0 {
		return nil, refuse(option, "the statement also has a %s clause; give only one of the two", clause)
	}
	if list == "" {
		return nil, nil
	}
	columns, err := keyColumns(fields, clause, splitNames(list))
	if err != nil {
		return nil, &OptionError{Name: option, Err: errors.Unwrap(err)}
	}
	return columns, nil
}

func keyColumns(fields []row.Field, clause string, names []string) ([]int, error) {
	columns, err := findColumns(fields, names)
	if err == nil {
		err = checkScalar(fields, columns)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", clause, err)
	}
	return columns, nil
}

// settleInitialBuckets records how many buckets a dynamic table starts with, since keys hash
// among those for good. It reports whether that is fewer than were asked for.
func settleInitialBuckets(d Definition, nodes int) (lowered bool) {
	if d.number(optBucket, dynamic) != dynamic {
		return false
	}
	asked := d.number(optInitialBuckets, 0)
	initial := d.number(optInitialBuckets, int64(min(max(nodes, 1), bucketsMax)))
	if limit := d.number(optMaxBuckets, uncapped); limit != uncapped {
		initial = min(initial, limit)
	}
	d.Options[optInitialBuckets] = strconv.FormatInt(initial, 10)
	return initial < asked
}

// These read options whose values have been checked.

func (d Definition) has(name string) bool {
	_, ok := d.Options[name]
	return ok
}

func (d Definition) enabled(name string) bool { return d.Options[name] == "true" }

func (d Definition) number(name string, otherwise int64) int64 {
	return parsedOr(d, name, otherwise, func(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) })
}

// choice returns the position of an option's value among its choices. The first is the default.
func (d Definition) choice(name string, choices []string) int {
	return max(0, slices.Index(choices, d.Options[name]))
}

func parsedOr[T any](d Definition, name string, otherwise T, parse func(string) (T, error)) T {
	if value, err := parse(d.Options[name]); err == nil {
		return value
	}
	return otherwise
}
