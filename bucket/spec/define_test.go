package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log/row"
)

const (
	partial    = "merge-engine=partial-update; "
	aggregated = "merge-engine=aggregation; "
	grouped    = partial + "fields.g.sequence-group=a,b; "
	nested     = aggregated + "fields.lines.aggregate-function=nested_update; "
)

// In each case the last option is the one at fault.
func TestRefusedOptions(t *testing.T) {
	for options, want := range map[string]string{
		"primary-key=idd":        `did you mean "Id"?`,
		"primary-key=id,ID":      "named twice",
		"primary-key=id,":        "name is missing",
		"primary-key=info":       "type STRUCT",
		"partition=lines":        "type ARRAY",
		"bucket=0":               "from 1 to the limit of 1024",
		"bucket=1025":            "limit of 1024",
		"bucket=-2":              "postponed",
		"bucket=1; BUCKET=2":     "given twice",
		"bucket-key=id":          "dynamic buckets",
		"bucket=2; bucket-key=a": "not in the primary key",
		"partition=pt; bucket=2": `lacks "pt"`,
		"primary-key=id,k; bucket=2; bucket-key=id, k":             "leave out the spaces",
		"primary-key=id,pt; partition=pt; bucket=2; bucket-key=pt": "partition column",
		"dynamic-bucket.target-row-num=0":                          "whole number",
		"dynamic-bucket.max-buckets=0":                             "-1 for no cap",

		"Merge-Engine=agregation":                                `did you mean "aggregation"?`,
		"ignore-delete=yes":                                      "true or false",
		"sequence.field=a,A":                                     "named twice",
		"sequence.field=lines":                                   "type ARRAY",
		"sequence.field=":                                        "name is missing",
		"merge-engine=first-row; sequence.field=a":               "first-row",
		"partition=pt; sequence.field=a":                         `lacks "pt"`,
		"sequence.field=a; fields.A.aggregate-function=max":      "function of its own",
		"rowkind.field=a":                                        "must be a STRING",
		"rowkind.field=note,pt":                                  "one column",
		"rowkind.field=nope":                                     "no column",
		"fields.nope.distinct=true":                              "no column",
		"fields.g,nope.sequence-group=a":                         "no column",
		"fields.info.n.aggregate-function=sum":                   `inside the STRUCT column "info"`,
		"fields.a.aggregate-function=rbm32":                      "sketch and bitmap",
		aggregated + "fields.id.aggregate-function=summ":         `did you mean "sum"?`,
		aggregated + "fields.default-aggregate-function=avg":     "the functions are sum,",
		aggregated + "fields.default-aggregate-function=sum":     `column "pt" is STRING; give`,
		aggregated + "fields.net.total.aggregate-function=count": `column "Net.Total" is DOUBLE`,
		aggregated + "fields.a.aggregate-function=listagg":       "takes STRING",
		aggregated + "fields.a.aggregate-function=bool_or":       "takes BOOLEAN",
		aggregated + "fields.info.aggregate-function=collect":    "takes an ARRAY",
		aggregated + "fields.lines.aggregate-function=merge_map": "takes a MAP",
		aggregated + "aggregation.remove-record-on-delete=true; fields.a.ignore-retract=true":                             "choose one",
		aggregated + "fields.note.aggregate-function=listagg; fields.note.distinct=true; fields.note.list-agg-delimiter=": "cannot be empty",
		nested + "fields.lines.nested-key=skew":                "no column",
		nested + "fields.lines.nested-sequence-field=n":        "needs 'fields.lines.nested-key'",
		nested + "fields.lines.nested-key-null-strategy=error": "needs 'fields.lines.nested-key'",
		nested + "fields.lines.count-limit=0":                  "whole number",

		partial + "fields.a.aggregate-function=sum":                                                "sequence-group",
		grouped + "fields.default-aggregate-function=last_value":                                   `column "k" to be in a sequence-group`,
		partial + "fields.g.sequence-group=a, b":                                                   "leave out the spaces",
		partial + "fields.g.sequence-group=a,a":                                                    "named twice",
		partial + "fields.g.sequence-group=id":                                                     "primary key",
		partial + "fields.id.sequence-group=a":                                                     "primary key",
		partial + "partition=pt; fields.pt.sequence-group=a":                                       "cannot be a version",
		grouped + "fields.h.sequence-group=b":                                                      "another sequence group",
		grouped + "fields.h.sequence-group=g":                                                      "another sequence group",
		grouped + "partial-update.remove-record-on-delete=true":                                    "cannot be used with a sequence-group",
		grouped + "partial-update.remove-record-on-sequence-group=a":                               "not the version",
		partial + "partial-update.remove-record-on-sequence-group=g":                               "not the version",
		grouped + "ignore-delete=true; partial-update.remove-record-on-sequence-group=g":           "choose one",
		partial + "partial-update.ignore-delete=true; partial-update.remove-record-on-delete=true": "choose one",

		"changelog-producer=lookups":                                 `did you mean "lookup"?`,
		"merge-engine=first-row; changelog-producer=full-compaction": "none or lookup",
		"changelog-producer=lookup; full-compaction.delta-commits=2": "cannot be paced",
		"compaction.optimization-interval=0s":                        "above zero",
		"tombstone.retention=1 week":                                 "'forever'",
		"tombstone.retention=999999999d":                             "too large",
		"lookup.cache-max-memory-size=-1":                            "'256 mb'",
		"target-file-size=big":                                       "'256 mb'",

		"merge_engine=x":                      `did you mean "merge-engine"?`,
		"engine=x":                            `did you mean "merge-engine"?`,
		"replica=3":                           `did you mean "replicas"?`,
		"compaction.optimisation-interval=1":  `did you mean "compaction.optimization-interval"?`,
		"lookup.cache-max-memory-sise=1":      `did you mean "lookup.cache-max-memory-size"?`,
		"fields.a.agregate-function=sum":      `did you mean "fields.a.aggregate-function"?`,
		"field.a.aggregate-function=sum":      `did you mean "fields.a.aggregate-function"?`,
		"a.aggregate-function=sum":            `did you mean "fields.a.aggregate-function"?`,
		"fields.a.function=sum":               "one of sequence-group, aggregate-function",
		"fields.a.default-value=1":            "not supported",
		"primary-key.nullable=true":           "always NOT NULL",
		"cross-partition-upsert.index-ttl=1":  "never forgotten",
		"deletion-vectors.enabled=true":       "not supported",
		"record-level.expire-time=1d":         "never expire",
		"partition.expiration-time=1d":        "never expire",
		"retention=1d":                        "'changelog.retention'",
		"changelog.retention=7":               "needs a unit",
		"target-file-size=128":                "at least 1 kb",
		"tag.automatic-creation=process-time": "CREATE TAG",
		"partitions=4":                        "spread by 'bucket'",
	} {
		_, _, _, err := create(options)
		given := parseOptions(options)
		if e, ok := errors.AsType[*OptionError](err); !ok || e.Name != given[len(given)-1].Name || !strings.Contains(e.Error(), want) {
			t.Errorf("%s: got %v, want %q", options, err, want)
		}
	}
}

func TestRefusedKeys(t *testing.T) {
	for _, c := range []struct{ key, partition, options, want string }{
		{"", "", "", "CREATE STREAM"},
		{"nope", "", "", "PRIMARY KEY: there is no column"},
		{"id", "pt pt", "", "PARTITIONED BY: column \"pt\" is named twice"},
		{"pt", "pt k", "", "only partition columns"},
		{"id", "", "primary-key=id", "also has a PRIMARY KEY clause"},
		{"id", "pt", "partition=pt", "also has a PARTITIONED BY clause"},
	} {
		_, _, _, err := Define(testFields(), strings.Fields(c.key), strings.Fields(c.partition), parseOptions(c.options), 1)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestNotices(t *testing.T) {
	for options, want := range map[string]string{
		grouped + "fields.a.aggregate-function=sum; fields.a.ignore-retract=true": "",
		nested + "fields.lines.nested-key=sku; fields.lines.count-limit=5":        "",
		partial + "fields.default-aggregate-function=last_non_null_value":         "",
		"write-buffer-size=1gb":                                                         "tunes Apache Paimon",
		"dynamic-bucket.assigner-parallelism=2":                                         "tunes Apache Paimon",
		"fields.a.stats-mode=none":                                                      "tunes Apache Paimon",
		"lookup.cache-max-disk-size=unlimited; target-file-size=1kb":                    "",
		"lookup.cache-file-retention=1h; changelog.retention=forever":                   "",
		"snapshot.time-retained=1h":                                                     "'version.retention'",
		"changelog.num-retained.max=5":                                                  "'changelog.retention'",
		"file.format=orc":                                                               "Parquet",
		"bucket=2; dynamic-bucket.max-buckets=1":                                        "with fixed buckets",
		"dynamic-bucket.initial-buckets=4; dynamic-bucket.max-buckets=2":                "lowered to 2",
		"fields.a.aggregate-function=unheard_of":                                        "'deduplicate'",
		aggregated + "fields.g.sequence-group=a":                                        "'aggregation'",
		aggregated + "fields.id.aggregate-function=listagg":                             "never aggregates",
		aggregated + "fields.a.distinct=true":                                           "collect and listagg",
		aggregated + "ignore-delete=true; aggregation.remove-record-on-delete=true":     "drops every -D",
		grouped + "fields.a.ignore-retract=true":                                        "that has a function",
		grouped + "partition=b":                                                         `partition column "b"`,
		"tombstone.retention=1d":                                                        "without 'sequence.field'",
		"changelog-producer.row-deduplicate=true":                                       "'none'",
		"changelog-producer=input; full-compaction.delta-commits=3":                     "'input'",
		"changelog-producer=lookup; changelog-producer.row-deduplicate-ignore-fields=a": "without 'changelog-producer.row-deduplicate'",
		"changelog-producer=lookup; changelog-producer.row-deduplicate=true; changelog-producer.row-deduplicate-ignore-fields=a, b": "leave out the spaces",
	} {
		_, _, notices, err := create(options)
		if err != nil || len(notices) != min(1, len(want)) || !strings.Contains(strings.Join(notices, ""), want) {
			t.Errorf("%s: got %q and %v, want %q", options, notices, err, want)
		}
	}
}

func TestDefinitionIsStoredInOneSpelling(t *testing.T) {
	fields := testFields()
	schema, d, _, err := Define(fields, nil, []string{"PT"}, parseOptions("PRIMARY-KEY= pt , ID,`X,Y`; Merge-Engine=AGGREGATION; "+
		"first-row.ignore-delete=TRUE; FIELDS.net.total.Aggregate-Function=First_Not_Null_Value; "+
		"fields.LINES.nested-key=sku, N; fields.note.list-agg-delimiter= Or ; lookup.cache-max-memory-size=64 MB"), 3)
	const want = `{"primary_key":["pt","Id","x,y"],"partition":["pt"],"options":{"dynamic-bucket.initial-buckets":"3",` +
		`"fields.Net.Total.aggregate-function":"first_non_null_value","fields.lines.nested-key":"Sku,n",` +
		`"fields.note.list-agg-delimiter":" Or ","ignore-delete":"true","lookup.cache-max-memory-size":"64 mb","merge-engine":"aggregation"}}`
	if got := string(must(json.Marshal(must(d, err)))); got != want {
		t.Errorf("got %s", got)
	}
	if got := schema.Fields(); !got[0].Type.NotNull || got[1].Type.NotNull || fields[0].Type.NotNull {
		t.Error("only the key columns should become NOT NULL, and only in the schema")
	}
}

func TestCompiledValues(t *testing.T) {
	const week = 7 * 24 * time.Hour
	placement := func(t *Table) string {
		return fmt.Sprint(t.PrimaryKey, t.Partition, t.BucketKey, t.CrossPartition, t.Buckets, t.InitialBuckets, t.MaxBuckets, t.TargetRows)
	}
	for options, want := range map[string]string{
		"": "[0] [] [0] false 0 3 0 2000000",
		"partition=pt; dynamic-bucket.max-buckets=2; dynamic-bucket.target-row-num=5": "[0] [2] [0] true 0 2 2 5",
		"primary-key=k,pt,id; partition=pt; bucket=8":                                 "[1 2 0] [2] [1 0] false 8 8 0 2000000",
		"primary-key=id,k,a; bucket=8; bucket-key=a,id":                               "[0 1 3] [] [3 0] false 8 8 0 2000000",
	} {
		if got := placement(compiled(t, options)); got != want {
			t.Errorf("%s: got %s, want %s", options, got, want)
		}
	}
	for options, want := range map[string]string{
		"": fmt.Sprint("deduplicate none 0 1m0s ", week, 256<<20),
		"changelog-producer=Full-Compaction; full-compaction.delta-commits=4; tombstone.retention=0s":                  fmt.Sprint("deduplicate full-compaction 4 0s 0s ", 256<<20),
		partial + "compaction.optimization-interval=2 h; lookup.cache-max-memory-size=1g; tombstone.retention=forever": fmt.Sprint("partial-update none 0 2h0m0s ", time.Duration(math.MaxInt64), 1<<30),
	} {
		c := compiled(t, options)
		if got := fmt.Sprint(c.Engine.Kind(), c.Producer, c.DeltaCommits, c.CompactEvery, c.TombstoneRetention, c.CacheBytes); got != want {
			t.Errorf("%s: got %s, want %s", options, got, want)
		}
	}
}

func TestRedundant(t *testing.T) {
	const lookup = "changelog-producer=lookup; changelog-producer.row-deduplicate="
	encode := func(schema *row.Schema, values string) []byte {
		return must(schema.AppendJSON(nil, []byte(`{"Id":1,`+values+`}`)))
	}
	for _, c := range []struct {
		options, before, after string
		want                   bool
	}{
		{lookup + "false", `"a":1`, `"a":1`, false},
		{lookup + "true", `"a":1`, `"a":1`, true},
		{lookup + "true", `"a":1`, `"a":null`, false},
		{lookup + "true", `"Net.Total":"NaN"`, `"Net.Total":"NaN"`, true},
		{lookup + "true", `"Net.Total":0`, `"Net.Total":-0`, false},
		{lookup + "true", `"lines":[{"n":1}]`, `"lines":[{"n":2}]`, false},
		{lookup + "true; changelog-producer.row-deduplicate-ignore-fields=A,nope", `"a":1`, `"a":1000`, true},
		{lookup + "true; changelog-producer.row-deduplicate-ignore-fields=a, b", `"b":1`, `"b":2`, false},
	} {
		table := compiled(t, c.options)
		if got := table.Redundant(encode(table.Schema, c.before), encode(table.Schema, c.after)); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestArchiveOptions(t *testing.T) {
	for options, want := range map[string]string{
		"": fmt.Sprint(200<<20, math.MaxInt64, time.Hour, 7*24*time.Hour),
		"target-file-size=1 kb; lookup.cache-max-disk-size=2mb; lookup.cache-file-retention=5min; changelog.retention=0s": "1024 2097152 5m0s 0s",
	} {
		schema, d, _, err := create(options)
		if err != nil {
			t.Fatal(err)
		}
		c, err := Compile(schema, d)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(c.FileBytes, c.CacheDiskBytes, c.CacheRetention, d.ChangelogRetention()); got != want {
			t.Errorf("%s: got %s, want %s", options, got, want)
		}
	}
}
