package spec

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/log/row"
)

const (
	defaultTargetRows     = 2_000_000
	defaultCacheBytes     = 256 << 20
	defaultFileBytes      = 200 << 20
	defaultTombstones     = 7 * 24 * time.Hour
	defaultCompactEvery   = time.Minute
	defaultCacheRetention = time.Hour
	defaultChanges        = 7 * 24 * time.Hour
)

// compiler checks a definition's options against each other while it builds the Table.
type compiler struct {
	Definition
	names   []string // of the options, sorted
	fields  []row.Field
	table   *Table
	config  merge.Config
	notices []notice
}

type notice struct{ option, text string }

func (n notice) String() string { return fmt.Sprintf("option '%s' %s", n.option, n.text) }

// Compile returns the Table that a stored definition describes.
func Compile(schema *row.Schema, d Definition) (*Table, error) {
	c, err := compile(schema, d)
	if err != nil {
		return nil, err
	}
	return c.table, nil
}

// ChangelogRetention is how long the table's changes are kept, or math.MaxInt64 for ever.
// It needs no Compile, and does not allocate.
func (d Definition) ChangelogRetention() time.Duration {
	if !d.has(optChanges) {
		return defaultChanges
	}
	return parsedOr(d, optChanges, math.MaxInt64, ParsePeriod)
}

func compile(schema *row.Schema, d Definition) (*compiler, error) {
	var options []Option
	for _, name := range slices.Sorted(maps.Keys(d.Options)) {
		options = append(options, Option{name, d.Options[name]})
	}
	g, err := readOptions(schema, options)
	if err != nil {
		return nil, err
	}
	d.Options = g.values
	c := &compiler{Definition: d, names: g.names(), fields: schema.Fields()}
	c.table = &Table{
		Schema: schema, Fields: c.fields,
		CacheBytes:     parsedOr(d, optCacheMemory, defaultCacheBytes, parseSize),
		CacheDiskBytes: parsedOr(d, optCacheDisk, math.MaxInt64, parseSizeOrUnlimited),
		CacheRetention: parsedOr(d, optCacheRetention, defaultCacheRetention, parseRetention),
		FileBytes:      parsedOr(d, optFileSize, defaultFileBytes, parseFileSize),
	}
	for _, step := range []func() error{c.keys, c.buckets, c.engine, c.sequence, c.groups, c.deletes, c.functions, c.changelog} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	for _, name := range c.names {
		if g.known[name].tuning {
			c.idle("here: "+whyIdle(name), name)
		}
	}
	c.table.Engine, err = merge.New(schema, c.config)
	return c, err
}

func (c *compiler) note(option, format string, args ...any) {
	c.notices = append(c.notices, notice{option, fmt.Sprintf(format, args...)})
}

// idle notes that those of the options that are set have no effect.
func (c *compiler) idle(circumstance string, options ...string) {
	for _, option := range options {
		if c.has(option) {
			c.note(option, "has no effect %s", circumstance)
		}
	}
}

// columns returns those that an option lists, or none if it is not set.
func (c *compiler) columns(option string, fields []row.Field) ([]int, error) {
	if !c.has(option) {
		return nil, nil
	}
	columns, err := findColumns(fields, splitNames(c.Options[option]))
	if err != nil {
		return nil, &OptionError{Name: option, Err: err}
	}
	return columns, nil
}

func (c *compiler) keys() (err error) {
	t := c.table
	if len(c.PrimaryKey) == 0 {
		return errors.New("a table needs a primary key: add PRIMARY KEY (…), or use CREATE STREAM for rows that are only appended")
	}
	if t.PrimaryKey, err = keyColumns(c.fields, "PRIMARY KEY", c.PrimaryKey); err != nil {
		return err
	}
	if t.Partition, err = keyColumns(c.fields, "PARTITIONED BY", c.Partition); err != nil {
		return err
	}
	if t.BucketKey = without(t.PrimaryKey, t.Partition); len(t.BucketKey) == 0 {
		return fmt.Errorf("the primary key (%s) has only partition columns, so each partition could hold just one row; "+
			"add a column to the key, or partition by fewer", strings.Join(c.PrimaryKey, ", "))
	}
	outside := without(t.Partition, t.PrimaryKey)
	t.CrossPartition, c.config.Keys = len(outside) > 0, slices.Concat(t.PrimaryKey, outside)
	return nil
}

// partitionOutsideKey names a partition column that the key of a cross-partition table lacks.
func (c *compiler) partitionOutsideKey() string {
	return c.fields[without(c.table.Partition, c.table.PrimaryKey)[0]].Name
}

func (c *compiler) buckets() error {
	t := c.table
	t.TargetRows = c.number(optTargetRows, defaultTargetRows)
	if count := int(c.number(optBucket, dynamic)); count != dynamic {
		t.Buckets, t.InitialBuckets = count, count
		return c.fixedBuckets()
	}
	if c.has(optBucketKey) {
		return refuse(optBucketKey, "dynamic buckets place rows by the whole primary key; set '%s' to a number of buckets to use it", optBucket)
	}
	t.InitialBuckets, t.MaxBuckets = int(c.number(optInitialBuckets, 1)), int(max(0, c.number(optMaxBuckets, uncapped)))
	if t.MaxBuckets > 0 && t.MaxBuckets < t.InitialBuckets {
		return refuse(optMaxBuckets, "it cannot be below '%s', which is %d", optInitialBuckets, t.InitialBuckets)
	}
	return nil
}

func (c *compiler) fixedBuckets() error {
	t := c.table
	if t.CrossPartition {
		return refuse(optBucket, "with fixed buckets the primary key must contain every partition column, and it lacks %q; "+
			"add that to the key, or use dynamic buckets ('bucket' = '-1')", c.partitionOutsideKey())
	}
	c.idle("with fixed buckets", optTargetRows, optInitialBuckets, optMaxBuckets)
	columns, err := c.columns(optBucketKey, c.fields)
	for _, i := range columns {
		if slices.Contains(t.Partition, i) {
			return refuse(optBucketKey, "column %q is a partition column, and buckets divide each partition", c.fields[i].Name)
		} else if !slices.Contains(t.PrimaryKey, i) {
			return refuse(optBucketKey, "column %q is not in the primary key, so one key could land in two buckets", c.fields[i].Name)
		}
	}
	if columns != nil {
		t.BucketKey = columns
	}
	return err
}
