package spec

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"strings"
	"testing"
)

func TestAlter(t *testing.T) {
	const full = "changelog-producer=full-compaction; full-compaction.delta-commits=2"
	for _, c := range []struct{ table, set, reset, refusal string }{
		{"", "changelog-producer=lookup; changelog-producer.row-deduplicate=true", "", ""},
		{"", "ignore-delete=true; rowkind.field=note; lookup.cache-max-memory-size=1mb", "", ""},
		{"", "dynamic-bucket.max-buckets=3; dynamic-bucket.target-row-num=9", "", ""},
		{"", "merge-engine=DEDUPLICATE; bucket=-1; primary-key=ID; dynamic-bucket.initial-buckets=3", "partition sequence.field", ""},
		{"bucket=2", "bucket-key=id", "", ""},
		{aggregated, "fields.a.aggregate-function=last_non_null_value; fields.a.ignore-retract=true", "", ""},
		{grouped, "partial-update.remove-record-on-sequence-group=g", "", ""},
		{full, "changelog-producer=lookup", "full-compaction.delta-commits", ""},
		{"deduplicate.ignore-delete=true", "", "ignore-delete", ""},

		{full, "changelog-producer=lookup", "", "'full-compaction.delta-commits': the lookup producer"},
		{"", "dynamic-bucket.max-buckets=2", "", "cannot be below"},
		{"", "Bucket=4", "", "'Bucket': it cannot change, since the table's rows are already placed"},
		{"", "dynamic-bucket.initial-buckets=4", "", "cannot change"},
		{"", "", "dynamic-bucket.initial-buckets", "cannot change"},
		{"", "primary-key=id,k", "", "cannot change"},
		{"", "", "primary-key", "cannot change"},
		{"", "partition=pt", "", "cannot change"},
		{"primary-key=id,k; bucket=2", "bucket-key=k,id", "", "cannot change"},
		{"", "ignore-delete=true; merge-engine=first-row", "", "'merge-engine': it cannot change, since the table's rows were merged"},
		{"", "sequence.field=a", "", "cannot change"},
		{"sequence.field=a", "sequence.field.sort-order=descending", "", "cannot change"},
		{aggregated, "fields.a.aggregate-function=sum", "", "cannot change"},
		{grouped, "fields.g.sequence-group=a", "", "cannot change"},
		{grouped, "", "fields.G.sequence-group", "cannot change"},
		{nested, "fields.lines.nested-key=n", "", "cannot change"},
		{"", "", "ignore-delet", `did you mean "ignore-delete"?`},
		{"", "ignore-delete=true", "ignore-delete", "both set and reset"},
	} {
		schema, d, _, err := create(c.table)
		before := maps.Clone(must(d, err).Options)
		altered, _, err := alter(schema, d, parseOptions(c.set), strings.Fields(c.reset))
		if !maps.Equal(before, d.Options) {
			t.Errorf("%+v changed the definition that it was given", c)
		}
		if c.refusal != "" || err != nil {
			if _, ok := errors.AsType[*OptionError](err); !ok || c.refusal == "" || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%+v: got %v", c, err)
			}
			continue
		}
		for _, o := range parseOptions(c.set) {
			if o.Name != optPrimaryKey && !strings.EqualFold(altered.Options[o.Name], o.Value) {
				t.Errorf("%+v: %s is %q", c, o.Name, altered.Options[o.Name])
			}
		}
		for _, name := range strings.Fields(c.reset) {
			if altered.has(name) {
				t.Errorf("%+v: %s is still set", c, name)
			}
		}
	}
}

func TestAlterGivesOnlyNewNotices(t *testing.T) {
	schema, d, _, err := create("write-only=true; changelog-producer=lookup; changelog-producer.row-deduplicate=true")
	_, notices, err := alter(schema, must(d, err), nil, []string{"changelog-producer"})
	if err != nil || len(notices) != 1 || !strings.Contains(notices[0], "row-deduplicate") {
		t.Errorf("got %q and %v", notices, err)
	}
}

// Whatever is accepted survives being stored, and setting it again changes nothing.
func FuzzOptions(f *testing.F) {
	for _, options := range []string{
		grouped + "fields.h,`x,y`.sequence-group=net.total; fields.a.aggregate-function=sum; sequence.field=k, note",
		nested + "fields.lines.nested-key=sku,n; fields.x,y.aggregate-function=max; tombstone.retention=7 d",
		"primary-key=id,`x,y`; bucket=4; bucket-key=`x,y`; lookup.cache-max-memory-size=64mb; snapshot.time-retained=1h",
	} {
		f.Add(options)
	}
	f.Fuzz(func(t *testing.T, options string) {
		schema, d, _, err := create(options)
		if err != nil {
			return
		}
		var stored Definition
		must(0, json.Unmarshal(must(json.Marshal(d)), &stored))
		again, _, err := alter(schema, stored, parseOptions(options), nil)
		if err != nil && d.has(optMaxBuckets) {
			return // it may have lowered initial-buckets
		}
		if err != nil || !reflect.DeepEqual(again, d) {
			t.Fatalf("%+v became %+v, with error %v", d, again, err)
		}
	})
}
