package spec

import (
	"math"
	"strings"

	"github.com/tarnstore/tarn/bucket/merge"
)

// The options of a table.
const (
	optPrimaryKey     = "primary-key"
	optPartition      = "partition"
	optBucket         = "bucket"
	optBucketKey      = "bucket-key"
	optTargetRows     = "dynamic-bucket.target-row-num"
	optInitialBuckets = "dynamic-bucket.initial-buckets"
	optMaxBuckets     = "dynamic-bucket.max-buckets"

	optEngine             = "merge-engine"
	optDefaultFunction    = "fields.default-aggregate-function"
	optSequence           = "sequence.field"
	optSortOrder          = "sequence.field.sort-order"
	optTombstones         = "tombstone.retention"
	optRowKind            = "rowkind.field"
	optIgnoreDelete       = "ignore-delete"
	optIgnoreUpdateBefore = "ignore-update-before"
	optPartialRemove      = "partial-update.remove-record-on-delete"
	optGroupRemove        = "partial-update.remove-record-on-sequence-group"
	optAggregationRemove  = "aggregation.remove-record-on-delete"

	optProducer       = "changelog-producer"
	optChanges        = "changelog.retention"
	optRowDeduplicate = "changelog-producer.row-deduplicate"
	optIgnoreFields   = "changelog-producer.row-deduplicate-ignore-fields"
	optDeltaCommits   = "full-compaction.delta-commits"
	optCompactEvery   = "compaction.optimization-interval"

	optCacheMemory    = "lookup.cache-max-memory-size"
	optCacheDisk      = "lookup.cache-max-disk-size"
	optCacheRetention = "lookup.cache-file-retention"
	optFileSize       = "target-file-size"
)

// The options of a column c are fields.c.<suffix>.
const (
	fieldsPrefix = "fields."

	optGroup          = "sequence-group"
	optFunction       = "aggregate-function"
	optIgnoreRetract  = "ignore-retract"
	optDistinct       = "distinct"
	optDelimiter      = "list-agg-delimiter"
	optNestedKey      = "nested-key"
	optNestedSequence = "nested-sequence-field"
	optNullKeys       = "nested-key-null-strategy"
	optCountLimit     = "count-limit"
)

// The special values of bucket and dynamic-bucket.max-buckets.
const dynamic, uncapped = -1, -1

// Choices are in the order of the constants that they stand for, with the default first.
var (
	engineNames = []string{
		merge.Deduplicate.String(), merge.PartialUpdate.String(), merge.Aggregation.String(), merge.FirstRow.String(),
	}
	nullKeyNames = []string{"merge", "ignore", "error"}
)

// rule describes an option that Tarn acts on.
type rule struct {
	name string
	form form
	// fixed is why the option cannot change on a live table, or empty if it can.
	fixed string
}

const (
	placesRows = "the table's rows are already placed by it"
	mergedRows = "the table's rows were merged under it"
)

var tableRules = []rule{
	{optPrimaryKey, columnList(true), placesRows},
	{optPartition, columnList(true), placesRows},
	{optBucket, bucketCount, placesRows},
	{optBucketKey, columnList(false), placesRows},
	{optInitialBuckets, positive(bucketsMax), placesRows},
	{optTargetRows, positive(math.MaxInt64), ""},
	{optMaxBuckets, bucketsOr("no cap"), ""},

	{optEngine, oneOf(engineNames...), mergedRows},
	{optDefaultFunction, functionName, mergedRows},
	{optSequence, columnList(true), mergedRows},
	{optSortOrder, oneOf("ascending", "descending"), mergedRows},
	{optTombstones, parsable(parseRetention), ""},
	{optRowKind, columnList(true), ""},
	{optIgnoreDelete, boolean, ""},
	{optIgnoreUpdateBefore, boolean, ""},
	{optPartialRemove, boolean, ""},
	{optGroupRemove, columnList(true), ""},
	{optAggregationRemove, boolean, ""},

	{optProducer, oneOf(producerNames...), ""},
	{optChanges, parsable(ParsePeriod), ""},
	{optRowDeduplicate, boolean, ""},
	{optIgnoreFields, columnList(false), ""},
	{optDeltaCommits, positive(math.MaxInt32), ""},
	{optCompactEvery, parsable(parseInterval), ""},

	{optCacheMemory, parsable(parseSize), ""},
	{optCacheDisk, parsable(parseSizeOrUnlimited), ""},
	{optCacheRetention, parsable(parseRetention), ""},
	{optFileSize, parsable(parseFileSize), ""},
}

var columnRules = []rule{
	{optGroup, columnList(false), mergedRows},
	{optFunction, functionName, mergedRows},
	{optIgnoreRetract, boolean, ""},
	{optDistinct, boolean, mergedRows},
	{optDelimiter, text, mergedRows},
	{optNestedKey, columnList(true), mergedRows},
	{optNestedSequence, columnList(true), mergedRows},
	{optNullKeys, oneOf(nullKeyNames...), mergedRows},
	{optCountLimit, positive(math.MaxInt32), mergedRows},
}

// oldNames are Paimon's earlier spellings.
var oldNames = map[string]string{
	"deduplicate.ignore-delete":    optIgnoreDelete,
	"partial-update.ignore-delete": optIgnoreDelete,
	"first-row.ignore-delete":      optIgnoreDelete,
}

// DatasetOptions apply to streams and tables alike, and are the catalog's to read.
var DatasetOptions = []string{"replicas", "type", "compression", "archive.interval", "hot.retention", "version.retention", "schema.evolution", "kafka.format"}

func findRule(rules []rule, name string) (rule, bool) {
	for _, r := range rules {
		if r.name == name {
			return r, true
		}
	}
	return rule{}, false
}

func ruleNames(rules []rule) (names []string) {
	for _, r := range rules {
		names = append(names, r.name)
	}
	return names
}

// cutColumnOption splits the stored name of a column's or sequence group's option.
func cutColumnOption(name string) (subject, suffix string, ok bool) {
	rest, ok := strings.CutPrefix(name, fieldsPrefix)
	dot := strings.LastIndexByte(rest, '.')
	if !ok || dot < 0 {
		return "", "", false
	}
	return rest[:dot], rest[dot+1:], true
}

func columnOption(column, suffix string) string {
	return fieldsPrefix + joinNames([]string{column}) + "." + suffix
}
