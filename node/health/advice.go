package health

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/node/catalog"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const (
	// Less traffic than this says nothing about the settings.
	batchesMin = 20
	secondsMin = 1

	// Each batch costs a sync on every replica, so this many in one partition are a burden.
	busyBatchesPerSecond = 200
	// Below this, waiting gathers too few rows to pay for the delay.
	tinyBatchBytes = 1 << 10

	compressFromBytesPerSecond = 100e3
	worthCompressing           = 2.0
	notWorthCompressing        = 1.1

	bucketBytesAdvised = 2_000_000_000
)

// Advise says, in sentences, which settings would suit a stream's recent writes better.
func Advise(stream *catalog.Dataset, t *peerpb.Traffic) []string {
	if t.GetBatches() < batchesMin || t.GetSeconds() < secondsMin {
		return nil
	}
	var advice []string
	suggest := func(option, value, format string, args ...any) {
		advice = append(advice, fmt.Sprintf("%s: %s; consider ALTER %s %s SET ('%s' = '%s')",
			stream.FullName(), fmt.Sprintf(format, args...), strings.ToUpper(stream.Kind()), stream.QuotedName(), option, value))
	}
	o, partitions := stream.Options, float64(len(stream.Shards))
	_, limit := o.Batching()
	average, rate, batchRate := float64(t.RawBytes)/float64(t.Batches), float64(t.RawBytes)/t.Seconds, float64(t.Batches)/t.Seconds
	switch expired := float64(t.Expired) / float64(t.Batches); {
	case o.Type == catalog.LowLatency && average > 0.8*float64(limit):
		suggest("type", catalog.HighThroughput, "batches average %.0f KiB, against a limit of %d KiB", average/1024, limit>>10)
	case o.Type == catalog.LowLatency && batchRate/partitions > busyBatchesPerSecond:
		suggest("type", catalog.HighThroughput, "writers send %.0f batches a second, of %.0f bytes on average, and each costs a sync", batchRate, average)
	case o.Type == catalog.HighThroughput && expired > 0.9 && average < tinyBatchBytes:
		suggest("type", catalog.LowLatency, "%.0f%% of batches expire with only %.0f bytes on average, so waiting gains little", 100*expired, average)
	}
	ratio, trial := float64(t.RawBytes)/float64(t.StoredBytes), float64(t.SampleRawBytes)/float64(max(t.SamplePackedBytes, 1))
	switch {
	case o.Compression == catalog.NoCompression && rate > compressFromBytesPerSecond && trial >= worthCompressing:
		suggest("compression", catalog.Zstd, "samples of its batches compress %.1f times", trial)
	case o.Compression == catalog.Zstd && ratio < notWorthCompressing && average >= tinyBatchBytes:
		suggest("compression", catalog.NoCompression, "its batches compress only %.2f times", ratio)
	}
	if needed := min(math.Ceil(rate/catalog.PartitionBytesPerSecond), catalog.PartitionsMax); needed > partitions && len(o.Key) == 0 && stream.Table == nil {
		suggest("partitions", fmt.Sprint(needed), "it takes %.0f MB/s, and its partitions are planned for %.0f", rate/1e6, partitions*catalog.PartitionBytesPerSecond/1e6)
	}
	return advice
}

// AdviseBuckets says what to do about buckets, whose sizes are given, that are far past the advised size.
func AdviseBuckets(table *catalog.Dataset, sizes []int64) []string {
	t, _, err := table.Compile()
	largest := slices.Max(sizes)
	if err != nil || largest < 2*bucketBytesAdvised {
		return nil
	}
	remedy := fmt.Sprintf("copy it, with INSERT … SELECT, into a table with 'bucket' = '%d' or with dynamic buckets",
		min(catalog.PartitionsMax, int64(len(sizes))*(largest/bucketBytesAdvised+1)))
	if t.Buckets == 0 {
		remedy = "lower 'dynamic-bucket.target-row-num', so that new keys go to new buckets sooner"
	}
	return []string{fmt.Sprintf("%s: bucket %d holds %.1f GB, and about 2 GB is advised, since a bucket is written, copied and rebuilt as one; %s",
		table.FullName(), slices.Index(sizes, largest), float64(largest)/1e9, remedy)}
}
