package archive

import (
	"context"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
)

// Publish shows a committed version to Paimon's readers. previous is the last that was
// published, or the zero Version. It can be repeated, by any node.
//
// A snapshot file that is already there with other content is no version of this dataset, as the
// catalog commits each number once. It is replaced if stillOwner, which is asked then, agrees.
func (d *Dataset) Publish(ctx context.Context, previous, v *Version, stillOwner func() error) error {
	first := previous.LastSchema() + 1
	if previous.Number() == 0 {
		first = 0
	}
	for id := first; id <= v.LastSchema(); id++ {
		schema, err := d.paimonSchema(id)
		if err == nil {
			err = d.Store.Put(ctx, d.own()+"schema/schema-"+strconv.Itoa(int(id)), schema.Encode())
		}
		if err != nil {
			return err
		}
	}
	name, content := d.snapshotPath(v.Number()), v.Encode()
	err := d.Store.PutIfAbsent(ctx, name, []byte(content))
	if errors.Is(err, store.ErrExists) {
		if err = stillOwner(); err == nil {
			err = d.ensure(ctx, name, content)
		}
	}
	if err == nil && previous.Number() == 0 {
		err = d.hint(ctx, "EARLIEST", v.Number())
	}
	if err != nil {
		return err
	}
	return d.hint(ctx, "LATEST", v.Number())
}

// hint tells Paimon's readers where its snapshots start or end.
func (p Place) hint(ctx context.Context, which string, number int64) error {
	return p.Store.Put(ctx, p.hintPath(which), strconv.AppendInt(nil, number, 10))
}

func (p Place) ensure(ctx context.Context, name, content string) error {
	found, err := p.Store.Get(ctx, name)
	if errors.Is(err, store.ErrNotFound) || err == nil && string(found) != content {
		return p.Store.Put(ctx, name, []byte(content))
	}
	return err
}

// PublishTags makes the branch's tag files be these, which are snapshots by name.
func (p Place) PublishTags(ctx context.Context, tags map[string]string) error {
	dir := p.own() + "tag"
	var dropped []string
	for object, err := range p.Store.List(ctx, dir) {
		if err != nil {
			return err
		} else if name, ok := strings.CutPrefix(path.Base(object.Name), "tag-"); ok && tags[name] == "" {
			dropped = append(dropped, object.Name)
		}
	}
	// They go first, since on some disks a name that differs only by case is the same file.
	if err := p.Store.Delete(ctx, dropped...); err != nil {
		return err
	}
	for name, content := range tags {
		if err := p.ensure(ctx, dir+"/tag-"+name, content); err != nil {
			return err
		}
	}
	return nil
}

// Unpublish removes the snapshot files before one.
func (p Place) Unpublish(ctx context.Context, earliest int64) error {
	var expired []string
	for object, err := range p.Store.List(ctx, p.own()+"snapshot") {
		if err != nil {
			return err
		} else if number, ok := snapshotNumber(object.Name); ok && number < earliest {
			expired = append(expired, object.Name)
		}
	}
	if len(expired) == 0 {
		return nil
	} else if err := p.hint(ctx, "EARLIEST", earliest); err != nil {
		return err
	}
	return p.Store.Delete(ctx, expired...)
}

// paimonSchema has only the options that say where rows lie. A reader would apply any that
// merge a second time.
func (d *Dataset) paimonSchema(id uint32) (*paimon.Schema, error) {
	past, err := d.Lineage.At(id)
	if err != nil {
		return nil, err
	}
	schema := past.Schema
	s := &paimon.Schema{
		ID: int64(id), Fields: schema.Fields(), HighestFieldID: schema.HighestID(), Time: time.Now(), Comment: d.Comment, Comments: d.Comments,
		Options: map[string]string{"partition.legacy-name": "false"},
	}
	t := d.Table
	if t == nil {
		plain := true
		evolve.Each(s.Fields, func(f *row.Field) { f.ID, plain = f.ID+len(placeFields), plain && row.QuoteName(f.Name) == f.Name })
		// Readers go by the files' suffix. Given this option, Java's also refuses names that Avro does.
		if plain {
			s.Options["file.format"] = "avro"
		}
		s.Fields, s.HighestFieldID, s.PartitionKeys = append(s.Fields, placeFields...), s.HighestFieldID+len(placeFields), []string{placeFields[0].Name}
		s.Options["bucket"], s.Options["bucket-key"] = "1", placeFields[1].Name
		return s, nil
	}
	namesThen := func(columns []int) (names []string) {
		for _, i := range columns {
			names = append(names, s.Fields[indexOfID(s.Fields, t.Fields[i].ID)].Name)
		}
		return names
	}
	s.PrimaryKeys, s.PartitionKeys = namesThen(t.PrimaryKey), namesThen(t.Partition)
	s.Options["file.format"], s.Options["bucket"] = "parquet", strconv.Itoa(d.totalBuckets())
	if t.Buckets > 0 && !slices.Equal(t.BucketKey, d.rowsShape().key) {
		s.Options["bucket-key"] = strings.Join(namesThen(t.BucketKey), ",")
	}
	// Under none, Paimon's readers follow the increments, and know that they lack before-images.
	if t.Producer != spec.None {
		s.Options["changelog-producer"] = "input"
	}
	return s, nil
}

// totalBuckets is Paimon's option bucket.
func (d *Dataset) totalBuckets() int {
	switch {
	case d.Table == nil:
		return 1
	case d.Table.Buckets == 0:
		return -1
	}
	return d.Table.Buckets
}
