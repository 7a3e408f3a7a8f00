package spec

import "strings"

// This file lists the options that people bring from Paimon or from streams, and that a table
// does not act on. A pattern that ends in * matches any name that starts like it.

const (
	versionsKept = "versions are kept for 'version.retention'"
	changesKept  = "changes are kept for 'changelog.retention'"
	noExpiry     = "rows never expire by themselves; remove them with DELETE or ALTER TABLE … DROP PARTITION"
	readsOptions = "a table's options do not choose what is read; say that in the query, or with the reader's starting position"
)

// refused are options that would change results if they were ignored.
var refused = []struct{ pattern, reason string }{
	{"primary-key.nullable", "it is not supported: the columns of a primary key are always NOT NULL"},
	{"cross-partition-upsert.index-ttl", "it is not supported: a key is never forgotten, so that it cannot appear in two partitions"},
	{"deletion-vectors.*", "deletion vectors are not supported; rows are merged as they are written, so reads need none"},
	{"record-level.*", "it is not supported: " + noExpiry},
	{"partition.expiration-*", "it is not supported: " + noExpiry},
	{"partition.timestamp-*", "it serves partition expiry, which is not supported: " + noExpiry},
	{"sequence.auto-padding", "it is not supported; to break ties, name several columns in 'sequence.field'"},
	{"bucket-function.type", "it is not supported: fixed buckets always use Paimon's default hash"},
	{"upsert-key", "it is not supported; use 'primary-key'"},
	{"row-tracking.enabled", "it is not supported on a table with a primary key"},
	{"data-evolution.enabled", "it is not supported on a table with a primary key"},
	{"postpone.*", "postponed buckets are not supported"},
	{"path", "Tarn chooses where a table is stored"},
	{"scan.mode", readsOptions},
	{"scan.snapshot-id", readsOptions},
	{"scan.timestamp*", readsOptions},
	{"scan.tag-name", readsOptions},
	{"incremental-between*", readsOptions},
	{"consumer-id", "a reader names its group when it subscribes"},
	{"tag.*", "tags are not made or removed by themselves; use ALTER TABLE … CREATE TAG, and DROP TAG"},

	{"partitions", "it is a stream's option; a table is spread by 'bucket', or by 'dynamic-bucket.initial-buckets'"},
	{"throughput", "it is a stream's option; a table is spread by 'bucket', or by 'dynamic-bucket.initial-buckets'"},
	{"key", "it is a stream's option; a table has a PRIMARY KEY, and may place rows by part of it with 'bucket-key'"},
	{"retention", "it is a stream's option; a table keeps a row until it is deleted, and its changes for 'changelog.retention'"},
}

// tuning are options for Paimon's own files, writers and readers, which change no result.
var tuning = []string{
	"write-buffer-*", "write-only", "write-max-writers-to-spill", "write-manifest-cache", "write.*", "async-file-write",
	"num-sorted-run.*", "num-levels", "sort-spill-*", "sort-engine", "sort-compaction.*", "local-sort.*",
	"local-merge-buffer-size", "spill-compression*", "page-size", "cache-page-size",
	"compaction.*", "commit.*", "precommit-compact", "force-lookup", "lookup-wait", "lookup-compact*", "lookup.*",
	"changelog-producer.lookup-wait", "changelog-producer.compaction-interval",
	"changelog.num-retained.*", "changelog.time-retained", "changelog.precommit-compact*", "changelog-file.*",
	"file.*", "file-index.*", "file-reader-async-threshold", "file-operation.*", "data-file.*", "delete-file.*",
	"orc.*", "parquet.*", "avro.*", "manifest.*", "metadata.stats-*", "snapshot.*",
	"sink.*", "source.*", "read.batch-size", "continuous.discovery-interval", "consumer.*",
	"scan.parallelism", "scan.infer-parallelism*", "scan.manifest.parallelism", "scan.max-splits-per-task",
	"dynamic-bucket.assigner-parallelism", "cross-partition-upsert.bootstrap-parallelism", "rocksdb.*",
	"metastore.*", "partition.default-name", "partition.legacy-name",
}

// replaced are the tuning options whose job Tarn does in its own way.
var replaced = []struct{ pattern, reason string }{
	{"snapshot.time-retained", versionsKept},
	{"snapshot.num-retained.*", versionsKept},
	{"snapshot.expire.*", versionsKept},
	{"changelog.time-retained", changesKept},
	{"changelog.num-retained.*", changesKept},
	{"file.format*", "tables are always archived as Parquet"},
}

// whyIdle says why a tuning option has no effect.
func whyIdle(name string) string {
	for _, r := range replaced {
		if matches(r.pattern, name) {
			return r.reason
		}
	}
	return "it tunes Apache Paimon's own files and jobs"
}

func matches(pattern, name string) bool {
	if prefix, open := strings.CutSuffix(pattern, "*"); open {
		return strings.HasPrefix(name, prefix)
	}
	return name == pattern
}
