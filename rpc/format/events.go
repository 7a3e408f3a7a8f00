package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/convert"
	"github.com/tarnstore/tarn/rpc/format/internal/debezium"
	"github.com/tarnstore/tarn/rpc/format/internal/guess"
	"github.com/tarnstore/tarn/rpc/format/internal/jsontext"
)

func (j *jsonRecords) observeEvent(g *guess.Row) error {
	e, err := debezium.Parse(j.Raw)
	var schema debezium.Schema
	if err == nil {
		schema, err = j.schemas.Of(&e)
	}
	if err != nil { // it is found when the event is read
		return nil
	}
	for _, f := range schema.Fields {
		column, err := g.Column(f.Name)
		if err != nil {
			return err
		}
		column.Declare(f.Type)
	}
	if schema.Fields != nil {
		return nil
	}
	g.Notify("the events have no schema, so a new column of decimals is taken for text, and one of dates or times for numbers; define such columns first")
	return observeObject(g, debezium.WithoutPlaceholders(cmp.Or(e.After, e.Before)))
}

// eventDecoder turns Debezium's events into changes.
type eventDecoder struct {
	target        *target
	before, after members
	schemas       *debezium.Schemas
	paths         []string // of each column's METADATA FROM
	// retracts is set for a table that needs the old row of an update.
	retracts bool

	event  debezium.Event
	source *convert.Source
	table  [3]string // the first event's database, schema and table
	mixed  bool
}

func newEventDecoder(t *target, schemas *debezium.Schemas) *eventDecoder {
	d := &eventDecoder{target: t, before: newMembers(t), after: newMembers(t), schemas: schemas}
	d.retracts = t.Engine == "aggregation" || t.Engine == "deduplicate" && t.Changelog == "input"
	for _, f := range t.Schema.Fields() {
		d.paths = append(d.paths, t.Metadata[uint32(f.ID)])
	}
	return d
}

func (d *eventDecoder) decode(text string) (err error) {
	if d.event, err = debezium.Parse(text); err != nil || d.event.Op == debezium.Idle {
		return err
	}
	schema, err := d.schemas.Of(&d.event)
	if d.source = schema.Source; err != nil {
		return err
	}
	d.noteTable()
	// An old row may have columns that the dataset has not come to know, and never needs.
	if err := cmp.Or(d.before.take(cmp.Or(d.event.Before, "{}"), false), d.after.take(cmp.Or(d.event.After, "{}"), true)); err != nil {
		return err
	}
	switch op := d.event.Op; {
	case !d.target.isTable():
		return d.record()
	case op == debezium.Truncate:
		return d.truncate()
	case op == debezium.Delete:
		return d.retract(row.Delete)
	case op == debezium.Update:
		return d.update()
	}
	return d.upsert(row.Insert)
}

func (d *eventDecoder) noteTable() {
	table := d.event.At("source.table")
	if table == "" || d.mixed {
		return
	}
	name := [3]string{d.event.At("source.db"), d.event.At("source.schema"), table}
	if d.table[2] == "" {
		d.table = [3]string{strings.Clone(name[0]), strings.Clone(name[1]), strings.Clone(table)}
	} else if d.mixed = name != d.table; d.mixed {
		d.target.file.notef("the events are from more than one table: %.200s and %.200s", spellTable(d.table), spellTable(name))
	}
}

func spellTable(name [3]string) string {
	return strings.ReplaceAll(strings.Join(slices.DeleteFunc(name[:], absent), "."), `"`, "")
}

// record is for a stream, which can keep an update or a delete only as a row that says so.
func (d *eventDecoder) record() error {
	image := &d.after
	if op := d.event.Op; op != debezium.Read && op != debezium.Create && !slices.Contains(d.paths, "op") {
		return fmt.Errorf("the event's op is %q, and a stream only takes new rows; write to a table, or add a column METADATA FROM 'op'", string(op))
	} else if op == debezium.Delete {
		image = &d.before
	}
	r, _, err := d.encode(image, nil)
	d.target.changes = append(d.target.changes, Change{Row: r})
	return err
}

// encode returns the columns that have the placeholder. Those are null or zero, as are those that are optional and missing.
func (d *eventDecoder) encode(image *members, optional func(column int) bool) (_ row.Row, kept []int, err error) {
	t := d.target
	dst := t.buffer
	for i, column := range t.Columns {
		value, from := image.values[i], d.source.Part(image.names[i])
		if d.paths[i] != "" {
			value, from = d.event.At(d.paths[i]), metadataSource(d.paths[i])
		}
		unavailable := debezium.Unavailable(value)
		if value = cmp.Or(value, jsontext.Null); unavailable {
			value, kept = jsontext.Null, append(kept, i)
		}
		if column.Type.NotNull && value == jsontext.Null && (unavailable && t.isTable() || optional != nil && optional(i)) {
			dst = cell.Zero(dst, &column.Type)
		} else if dst, err = column.AppendJSON(dst, value, from); err != nil {
			return row.Row{}, nil, err
		}
	}
	r, err := t.adopt(dst)
	return r, kept, err
}

func metadataSource(path string) *convert.Source {
	if at := strings.LastIndexByte(path, '_'); at >= 0 && slices.Contains([]string{"ms", "us", "ns"}, path[at+1:]) {
		return &convert.Source{Meaning: convert.Epoch, Unit: path[at+1:]}
	}
	return &convert.Source{}
}

func absent(value string) bool {
	return value == "" || value == jsontext.Null || debezium.Unavailable(value)
}

// lacking returns a column of the key that an image has no value for, or -1.
func (d *eventDecoder) lacking(image *members) int {
	for _, i := range d.target.Key {
		if d.paths[i] == "" && absent(image.values[i]) {
			return i
		}
	}
	return -1
}

// checkPlace refuses an event that could not be put in its place, among the rows or in time.
func (d *eventDecoder) checkPlace(image *members, name string) error {
	t := d.target
	if i := d.lacking(image); i >= 0 {
		return fmt.Errorf("the event names no row: its %q has no value for the key column %q", name, t.Columns[i].Name)
	}
	for _, i := range t.Sequence {
		if d.paths[i] == "" && image == &d.before && !d.wholeBefore(zeros...) {
			return fmt.Errorf("the event's old row is only a key, so it has no %q, the table's sequence.field; "+
				"use a column METADATA FROM 'source.lsn', or REPLICA IDENTITY FULL", t.Columns[i].Name)
		}
	}
	return d.checkSequence()
}

func (d *eventDecoder) checkSequence() error {
	for _, i := range d.target.Sequence {
		if d.paths[i] != "" && absent(d.event.At(d.paths[i])) {
			return fmt.Errorf("the event has no %s for %q, the table's sequence.field", d.paths[i], d.target.Columns[i].Name)
		}
	}
	return nil
}

// zeros are what the key of a deleted row has beside it, where null is not allowed.
var zeros = []string{`""`, "0", "0.0", "false", `"AA=="`, "[]", "{}"}

// wholeBefore tells an old row from a key with nulls, or with some other fillers.
func (d *eventDecoder) wholeBefore(fillers ...string) bool {
	for i, value := range d.before.values {
		if d.notKey(i) && !absent(value) && !slices.Contains(fillers, value) {
			return true
		}
	}
	return false
}

func (d *eventDecoder) notKey(column int) bool { return !slices.Contains(d.target.Key, column) }

func (d *eventDecoder) retract(op row.Op) error {
	if err := d.checkPlace(&d.before, "before"); err != nil {
		return err
	}
	r, _, err := d.encode(&d.before, d.notKey)
	d.target.changes = append(d.target.changes, Change{Op: op, Row: r})
	return err
}

func (d *eventDecoder) upsert(op row.Op) error {
	if err := d.checkPlace(&d.after, "after"); err != nil {
		return err
	}
	r, kept, err := d.encode(&d.after, nil)
	d.target.changes = append(d.target.changes, Change{Op: op, Row: r, Kept: kept})
	return err
}

func (d *eventDecoder) update() error {
	t := d.target
	for i, value := range d.after.values {
		if debezium.Unavailable(value) && !d.notKey(i) && !absent(d.before.values[i]) {
			d.after.values[i] = d.before.values[i]
		}
	}
	if err := d.upsert(row.UpdateAfter); err != nil {
		return err
	}
	known := d.lacking(&d.before) < 0
	if t.Engine == "aggregation" && (!known || !d.wholeBefore()) {
		return errors.New("the update does not have its whole old row, which an aggregation must retract; give the source table REPLICA IDENTITY FULL")
	} else if !known {
		return nil
	}
	moved, err := d.keyDiffers()
	if err != nil || !moved && (!d.retracts || !d.wholeBefore()) {
		return err
	}
	op := row.UpdateBefore
	if moved {
		op, t.changes[0].Op = row.Delete, row.Insert
	}
	err = d.retract(op)
	slices.Reverse(t.changes)
	if err == nil && moved && len(t.changes[1].Kept) > 0 && t.Engine != "aggregation" {
		t.changes = slices.Insert(t.changes, 0, Change{Action: Carry, Row: t.changes[1].Row, Kept: t.changes[1].Kept, From: t.changes[0].Row})
	}
	return err
}

func (d *eventDecoder) keyDiffers() (bool, error) {
	for _, i := range d.target.Key {
		if d.paths[i] != "" || d.before.values[i] == d.after.values[i] {
			continue
		}
		column, from := d.target.Columns[i], d.source.Part(d.after.names[i])
		before, err := column.AppendJSON(nil, d.before.values[i], from)
		after, _ := column.AppendJSON(nil, d.after.values[i], from) // upsert has read it
		if err != nil || !bytes.Equal(before, after) {
			return true, err
		}
	}
	return false, nil
}

func (d *eventDecoder) truncate() error {
	if d.mixed {
		return errors.New("the event truncates one source table, and the input has events of several")
	} else if err := d.checkSequence(); err != nil {
		return err
	}
	change := Change{Action: Truncate, Op: row.Delete}
	for i, path := range d.paths {
		if path == "" || !d.notKey(i) {
			change.Kept = append(change.Kept, i)
		}
	}
	clear(d.after.values)
	var err error
	change.Row, _, err = d.encode(&d.after, func(int) bool { return true })
	d.target.changes = append(d.target.changes, change)
	return err
}
