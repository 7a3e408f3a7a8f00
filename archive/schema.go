package archive

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
)

func (d *Dataset) publishSchemas(ctx context.Context, first, last uint32) error {
	if first > last {
		return nil
	}
	options, err := d.paimonOptions(last)
	for id := first; id <= last && err == nil; id++ {
		var schema *paimon.Schema
		if schema, err = d.paimonSchema(id, options); err == nil {
			err = d.Store.Put(ctx, d.schemaPath(id), schema.Encode())
		}
	}
	return err
}

func (d *Dataset) schemaPath(id uint32) string {
	return d.own() + "schema/schema-" + strconv.Itoa(int(id))
}

// hasSchemas reads only the last, since there may be hundreds.
func (d *Dataset) hasSchemas(ctx context.Context, last uint32) (bool, error) {
	listed := map[string]bool{}
	for object, err := range d.Store.List(ctx, d.own()+"schema") {
		if err != nil {
			return false, err
		}
		listed[object.Name] = object.Size > 0
	}
	for id := range last + 1 {
		if !listed[d.schemaPath(id)] {
			return false, nil
		}
	}
	content, err := d.Store.Get(ctx, d.schemaPath(last))
	return json.Valid(content), err
}

func (d *Dataset) paimonSchema(id uint32, options map[string]string) (*paimon.Schema, error) {
	past, err := d.Lineage.At(id)
	if err != nil {
		return nil, err
	}
	s := &paimon.Schema{
		ID: int64(id), Fields: past.Schema.Fields(), HighestFieldID: past.Schema.HighestID(),
		Comment: d.Comment, Comments: d.Comments, Options: options, Time: time.Now(),
	}
	if t := d.Table; t != nil {
		s.PrimaryKeys, s.PartitionKeys = d.namesIn(s.Fields, t.PrimaryKey), d.namesIn(s.Fields, t.Partition)
		return s, nil
	}
	evolve.Each(s.Fields, func(f *row.Field) { f.ID += len(placeFields) })
	s.Fields, s.HighestFieldID, s.PartitionKeys = append(s.Fields, placeFields...), s.HighestFieldID+len(placeFields), []string{placeFields[0].Name}
	return s, nil
}

// namesIn returns what another schema calls some of the table's key columns.
func (d *Dataset) namesIn(fields []row.Field, columns []int) (names []string) {
	for _, i := range columns {
		names = append(names, fields[indexOfID(fields, d.Table.Fields[i].ID)].Name)
	}
	return names
}

// paimonOptions are only those that say where rows lie. A reader would apply any that merge a
// second time. Readers use the latest options for old versions too, so they must suit every
// schema up to the last.
func (d *Dataset) paimonOptions(last uint32) (map[string]string, error) {
	options, t := map[string]string{"partition.legacy-name": "false", "bucket": strconv.Itoa(d.totalBuckets())}, d.Table
	if t == nil {
		options["bucket-key"] = placeFields[1].Name
		// Readers go by the files' suffix. Given this option, Java's also refuses names that Avro does.
		plain, err := d.always(last, hasPlainNames)
		if plain {
			options["file.format"] = "avro"
		}
		return options, err
	}
	options["file.format"] = "parquet"
	// Under none, Paimon's readers follow the increments, and know that they lack before-images.
	if t.Producer != spec.None {
		options["changelog-producer"] = "input"
	}
	if t.Buckets == 0 || slices.Equal(t.BucketKey, d.rowsShape().key) {
		return options, nil
	}
	names := d.namesIn(t.Fields, t.BucketKey)
	unchanged, err := d.always(last, func(fields []row.Field) bool { return slices.Equal(d.namesIn(fields, t.BucketKey), names) })
	if unchanged && !slices.ContainsFunc(names, spoilsList) {
		options["bucket-key"] = strings.Join(names, ",")
	} else {
		options["bucket"] = "-1" // so that a reader looks in every bucket, and not in the wrong one
	}
	return options, err
}

// always reports whether something holds for each schema up to the last.
func (d *Dataset) always(last uint32, holds func([]row.Field) bool) (bool, error) {
	for id := range last + 1 {
		if past, err := d.Lineage.At(id); err != nil || !holds(past.Fields) {
			return false, err
		}
	}
	return true, nil
}

func hasPlainNames(fields []row.Field) bool {
	plain := true
	evolve.Each(fields, func(f *row.Field) { plain = plain && row.QuoteName(f.Name) == f.Name })
	return plain
}

// spoilsList reports whether a reader would split or trim a name in an option's value.
func spoilsList(name string) bool {
	return strings.Contains(name, ",") || name != strings.TrimFunc(name, func(r rune) bool { return r <= ' ' || unicode.IsSpace(r) })
}

// totalBuckets is what a manifest says of each file's table.
func (d *Dataset) totalBuckets() int {
	switch {
	case d.Table == nil:
		return 1
	case d.Table.Buckets == 0:
		return -1
	}
	return d.Table.Buckets
}
