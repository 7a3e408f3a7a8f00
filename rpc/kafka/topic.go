package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/format"
	"github.com/tarnstore/tarn/rpc/kafka/records"
)

// topicsMax bounds those that a connection remembers.
const topicsMax = 1024

// topic is a dataset as of one revision. It does not change.
type topic struct {
	*direct.Relay
	fields []row.Field
	raw    *records.Raw // nil unless that is its format
	key    *row.Schema  // of the key's columns, if a record's key is their JSON
}

// topic looks a name up, unless the connection has that already and it still holds.
func (c *conn) topic(ctx context.Context, name string) (*topic, error) {
	if t := c.topics[name]; t != nil && !c.Node.Altered(t.ID, t.Revision) {
		return t, nil
	}
	return c.lookUp(ctx, name)
}

func (c *conn) lookUp(ctx context.Context, name string) (_ *topic, err error) {
	if delete(c.topics, name); len(c.topics) >= topicsMax {
		clear(c.topics)
	}
	t := new(topic)
	if t.Relay, err = c.relays.Lookup(ctx, name); err != nil {
		return nil, err
	}
	var key []row.Field
	t.fields = t.Schema.Fields()
	for _, i := range t.Key {
		key = append(key, t.fields[i])
	}
	if t.KafkaFormat == records.FormatRaw {
		t.raw, err = records.NewRaw(t.Schema)
	} else if len(key) > 1 || len(key) == 1 && key[0].Type.Kind != row.KindString && key[0].Type.Kind != row.KindBinary {
		t.key, err = row.NewSchema(key)
	}
	if err != nil {
		return nil, err
	}
	c.topics[name] = t
	return t, nil
}

// lookUpSame refuses a later dataset of the same name.
func (c *conn) lookUpSame(ctx context.Context, name string, before *topic) (*topic, error) {
	t, err := c.lookUp(ctx, name)
	if err == nil && t.ID != before.ID {
		err = refuse(kerr.UnknownTopicOrPartition, "%s was dropped", before.Name)
	}
	return t, err
}

// partition also takes one that has been added so lately that this node has yet to hear of it.
func (c *conn) partition(ctx context.Context, name string, number int32) (_ *topic, shard uint64, _ error) {
	t, err := c.topic(ctx, name)
	if err == nil && int(number) >= len(t.Shards) {
		t, err = c.lookUp(ctx, name)
	}
	if err != nil {
		return nil, 0, err
	} else if number < 0 || int(number) >= len(t.Shards) {
		return nil, 0, refuse(kerr.UnknownTopicOrPartition, "%s has no partition %d", t.Name, number)
	}
	return t, t.Shards[number], nil
}

// partitions is partition for one of a request's topics, and asks the catalog about it at most twice.
func (c *conn) partitions(ctx context.Context, name string) func(number int32) (*topic, uint64, error) {
	var failure error
	return func(number int32) (t *topic, shard uint64, err error) {
		if t = c.topics[name]; failure != nil && (t == nil || number < 0 || int(number) >= len(t.Shards)) {
			return nil, 0, failure
		} else if t, shard, err = c.partition(ctx, name, number); err != nil {
			failure = err
		}
		return t, shard, err
	}
}

func (t *topic) isTable() bool   { return t.Changelog != "" }
func (t *topic) hasEvents() bool { return t.KafkaFormat == records.FormatDebezium }

func (t *topic) target() format.Target {
	return format.Target{Schema: t.Schema, Changelog: t.Changelog, OpColumn: t.OpColumn, Intake: t.Intake}
}

// served refuses a shard that the client should ask another broker about.
func served(route Route) error {
	if !route.Here && (route.Leader == 0 || route.Broker) {
		return refuse(kerr.NotLeaderForPartition, "this node does not lead the partition")
	}
	return nil
}
