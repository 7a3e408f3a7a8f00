package client

import (
	"context"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
)

// leadersMax keeps the shards of dropped datasets from piling up. A leader that is forgotten costs one redirect.
const leadersMax = 1 << 16

// Dataset describes a stream or table, as it was when looked up.
type Dataset struct {
	Name       string
	Schema     *row.Schema
	Partitions int
	// Changelog is a table's changelog-producer, and empty for a stream. A table's partitions are its buckets.
	Changelog string
	// OpColumn is the column that a table's rowkind.field names, or empty.
	OpColumn string

	layout       *key.Layout // of a table
	id, revision uint64
	schemaID     uint32
	key          []int
	shards       []uint64
	groupShard   uint64
	linger       time.Duration
	batchBytes   int
	compress     bool
	kafkaFormat  string
	readOnly     *pb.Error
	intake       direct.Intake
}

func (s *Dataset) errNoBucket(bucket int) error {
	return errorf(ErrInternal, "a node named bucket %d of table %s, which has %d", bucket, s.Name, len(s.shards))
}

// Dataset looks up a stream or table by its name, [database.]name[@branch].
func (c *Client) Dataset(ctx context.Context, name string) (*Dataset, error) {
	if !utf8.ValidString(name) {
		return nil, errorf(ErrInvalid, "the name %q is not UTF-8", name)
	}
	return c.lookup(ctx, &pb.LookupDatasetRequest{Cluster: c.id.Load(), Name: name})
}

// lookupAgain waits for a node that knows of a revision. The schema stays that of s.
func (c *Client) lookupAgain(ctx context.Context, s *Dataset, revision uint64) (*Dataset, error) {
	return c.lookupIn(ctx, s.id, revision, s.schemaID)
}

func (c *Client) lookupIn(ctx context.Context, id, revision uint64, schemaID uint32) (*Dataset, error) {
	return c.lookup(ctx, &pb.LookupDatasetRequest{Cluster: c.id.Load(), Id: id, Revision: revision, SchemaId: &schemaID})
}

func (c *Client) lookup(ctx context.Context, request *pb.LookupDatasetRequest) (*Dataset, error) {
	var reply *pb.Dataset
	err := c.call(ctx, anyNode, func(a *attempt) (err error) {
		reply, err = a.conn.api.LookupDataset(a.ctx, request)
		return err
	})
	if err != nil {
		return nil, err
	}
	s := &Dataset{
		Name: reply.Name, Schema: new(row.Schema), Partitions: len(reply.Partitions),
		id: reply.Id, revision: reply.Revision, schemaID: reply.SchemaId, groupShard: reply.GroupShard,
		linger: time.Duration(reply.LingerMicros) * time.Microsecond, batchBytes: int(reply.BatchBytes), compress: reply.Compress, readOnly: reply.ReadOnly,
		kafkaFormat: reply.KafkaFormat,
	}
	if err := s.Schema.UnmarshalJSON([]byte(reply.Schema)); err != nil {
		return nil, errorf(ErrInternal, "the schema of stream %s: %v", s.Name, err)
	}
	s.key = positions(reply.Key)
	s.intake = direct.Intake{
		Key: s.key, Sequence: positions(reply.Table.GetSequence()), Engine: reply.Table.GetMergeEngine(), Metadata: reply.MetadataFrom, AddColumns: reply.AddColumns,
	}
	if reply.Table != nil {
		t := reply.Table
		if s.Changelog = t.ChangelogProducer; t.OpColumn != nil {
			s.OpColumn = s.Schema.Fields()[*t.OpColumn].Name
		}
		s.layout, err = key.NewLayout(key.Layout{
			Fields: s.Schema.Fields(), Primary: s.key, Partition: positions(t.Partition), Hashed: positions(t.BucketKey), Homes: int(t.Homes), Dynamic: t.Dynamic,
		})
		if err != nil {
			return nil, errorf(ErrInternal, "the key of table %s: %v", s.Name, err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.leaders) >= leadersMax {
		clear(c.leaders)
	}
	for _, p := range reply.Partitions {
		s.shards = append(s.shards, p.Shard)
		if p.Leader != "" && c.leaders[p.Shard] == "" {
			c.leaders[p.Shard] = p.Leader
		}
	}
	return s, nil
}

func positions(columns []uint32) (list []int) {
	for _, column := range columns {
		list = append(list, int(column))
	}
	return list
}

// refresher looks a stream up again when a node's answer shows that it was altered.
type refresher struct {
	client *Client
	ctx    context.Context
	stream *Dataset
	adopt  func(*Dataset)

	seen atomic.Uint64 // the highest revision that any node reported
	wake chan struct{}
}

func (c *Client) newRefresher(ctx context.Context, s *Dataset, adopt func(*Dataset)) *refresher {
	r := &refresher{client: c, ctx: ctx, stream: s, adopt: adopt, wake: make(chan struct{}, 1)}
	r.seen.Store(s.revision)
	return r
}

func (r *refresher) observe(revision uint64) {
	for seen := r.seen.Load(); revision > seen; seen = r.seen.Load() {
		if r.seen.CompareAndSwap(seen, revision) {
			signal(r.wake)
		}
	}
}

// run keeps trying, since the old settings go on working meanwhile.
func (r *refresher) run(known uint64) {
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-r.wake:
		}
		if s, err := r.client.lookupAgain(r.ctx, r.stream, r.seen.Load()); err == nil && s.revision > known {
			known = s.revision
			r.adopt(s)
		}
		if known < r.seen.Load() {
			sleep(r.ctx, time.Second)
			signal(r.wake)
		}
	}
}
