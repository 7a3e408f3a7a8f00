package health

import (
	"strings"
	"testing"

	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

func TestAdviceFollowsTheFigures(t *testing.T) {
	plain, batched, packed, keyed := catalog.DefaultOptions(), catalog.DefaultOptions(), catalog.DefaultOptions(), catalog.DefaultOptions()
	batched.Type, packed.Compression, keyed.Key = catalog.HighThroughput, catalog.Zstd, []string{"k"}
	for name, c := range map[string]struct {
		options                        catalog.Options
		batches, expired, bytes, trial uint64
		want                           string
	}{
		"too few to tell": {plain, 5, 0, 1e9, 1, ""},
		"a calm stream":   {plain, 100, 0, 1e5, 5, ""},
		"many small":      {plain, 9000, 0, 9e5, 1, "'type' = 'high-throughput'"},
		"full batches":    {plain, 50, 0, 25e6, 1, "'type' = 'high-throughput'"},
		"waiting in vain": {batched, 100, 99, 1e4, 1, "'type' = 'low-latency'"},
		"waiting pays":    {batched, 400, 400, 1e7, 1, ""},
		"would compress":  {plain, 500, 0, 1e7, 4, "'compression' = 'zstd'"},
		"does not":        {packed, 500, 0, 1e7, 1, "'compression' = 'none'"},
		"outgrown":        {plain, 1000, 0, 12e7, 1, "'partitions' = '3'"},
		"outgrown, keyed": {keyed, 1000, 0, 12e7, 1, ""},
	} {
		stream := &catalog.Dataset{Definition: catalog.Definition{Database: "default", Name: "s", Options: c.options}, Shards: []raft.ShardID{3}}
		advice := Advise(stream, &peerpb.Traffic{
			Seconds: 10, Batches: c.batches, Expired: c.expired, RawBytes: c.bytes, StoredBytes: c.bytes, SampleRawBytes: c.trial, SamplePackedBytes: 1,
		})
		if len(advice) != min(len(c.want), 1) || !strings.Contains(strings.Join(advice, ""), c.want) {
			t.Errorf("%s: %q", name, advice)
		}
	}
}

func TestABucketFarPastItsSizeGetsAdvice(t *testing.T) {
	for buckets, remedy := range map[string]string{"2": "'bucket' = '6'", "-1": "target-row-num"} {
		schema, definition, _, err := spec.Define([]row.Field{{Name: "k", Type: row.Type{Kind: row.KindInt}}}, []string{"k"}, nil, []spec.Option{{Name: "bucket", Value: buckets}}, 2)
		table := &catalog.Dataset{Definition: catalog.Definition{Database: "default", Name: "t", Schema: schema, Table: &definition}}
		advice := strings.Join(AdviseBuckets(table, []int64{1e9, 5e9}), "")
		if err != nil || AdviseBuckets(table, []int64{3e9, 3e9}) != nil || !strings.Contains(advice, "bucket 1 holds 5.0 GB") || !strings.Contains(advice, remedy) {
			t.Error(advice, err)
		}
	}
}
