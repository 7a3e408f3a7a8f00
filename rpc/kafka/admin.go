package kafka

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/transfer"
)

const partitionsMax, replicasDefault = 1024, 3

// topicName is what both Kafka and Tarn allow: a stream, after a database and a dot if it has one.
var topicName = regexp.MustCompile(`^(?:(\w[\w-]{0,199})\.)?\w[\w-]{0,199}$`)

// run has a statement do the work, with the caller's rights, and so also be audited.
func (c *conn) run(validateOnly bool, format string, args ...any) (err error) {
	if !validateOnly {
		_, err = c.client.Exec(c.ctx, fmt.Sprintf(format, args...))
	}
	return err
}

func (t *Topic) subject() string {
	if t.Table {
		return "TABLE " + transfer.QuoteDataset(t.Name)
	}
	return "STREAM " + transfer.QuoteDataset(t.Name)
}

func (c *conn) createTopics(topics Topics, request *kmsg.CreateTopicsRequest, response *kmsg.CreateTopicsResponse) {
	for _, asked := range request.Topics {
		answer := kmsg.NewCreateTopicsResponseTopic()
		made, err := c.createTopic(topics, asked, request.ValidateOnly)
		if answer.ErrorCode, answer.ErrorMessage = explain(err, kerr.InvalidConfig); err == nil {
			if _, _, cluster := c.Node.Brokers(); made.ID != 0 {
				answer.TopicID = topicID(cluster, made.ID)
			}
			answer.NumPartitions, answer.ReplicationFactor = int32(len(made.Partitions)), int16(made.Replicas)
			for _, s := range settingsOf(made) {
				answer.Configs = append(answer.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: s.name, Value: &s.value, ReadOnly: s.fixed, Source: int8(s.source())})
			}
		}
		answer.Topic = asked.Topic
		response.Topics = append(response.Topics, answer)
	}
}

// createTopic makes a raw stream, and its database if that is missing.
func (c *conn) createTopic(topics Topics, asked kmsg.CreateTopicsRequestTopic, validateOnly bool) (*Topic, error) {
	name, partitions := topicName.FindStringSubmatch(asked.Topic), asked.NumPartitions
	t := &Topic{Name: asked.Topic, Raw: true, Replicas: int(asked.ReplicationFactor), Retention: -1}
	if partitions == -1 {
		partitions = 1
	}
	if t.Replicas == -1 {
		t.Replicas = replicasDefault
	}
	switch {
	case name == nil:
		return nil, refuse(kerr.InvalidTopicException, "a topic is a stream, or a database, a dot and a stream, each of up to 200 letters, digits, _ and -; %.300q is not", asked.Topic)
	case topics.Find(asked.Topic) != nil:
		return nil, refuse(kerr.TopicAlreadyExists, "%s already exists", asked.Topic)
	case len(asked.ReplicaAssignment) > 0:
		return nil, refuse(kerr.InvalidReplicaAssignment, "Tarn places replicas by itself")
	case partitions < 1 || partitions > partitionsMax:
		return nil, refuse(kerr.InvalidPartitions, "a topic has 1 to %d partitions", partitionsMax)
	case t.Replicas < 1 || t.Replicas > 7 || t.Replicas%2 == 0:
		return nil, refuse(kerr.InvalidReplicationFactor, "the replication factor must be 1, 3, 5 or 7, since a write needs a majority")
	}
	t.Partitions = make([]Partition, partitions)
	options := []string{"'kafka.format' = 'raw'", fmt.Sprintf("'partitions' = '%d'", partitions), fmt.Sprintf("'replicas' = '%d'", t.Replicas)}
	for _, config := range asked.Configs {
		more, err := t.set(config.Name, config.Value)
		if err != nil {
			return nil, err
		}
		options = append(options, more...)
	}
	create := fmt.Sprintf("CREATE %s WITH (%s)", t.subject(), strings.Join(options, ", "))
	err := c.run(validateOnly, "%s", create)
	if database := name[1]; database != "" && errorCode(err, kerr.InvalidConfig) == kerr.UnknownTopicOrPartition.Code {
		err = c.run(validateOnly, "CREATE DATABASE IF NOT EXISTS %s; %s", row.QuoteName(database), create)
	}
	if err != nil || validateOnly {
		return t, err
	}
	if made, err := c.lookUp(c.ctx, asked.Topic); err == nil { // the ID is optional
		t.ID = made.ID
	}
	return t, nil
}

func (c *conn) deleteTopics(topics Topics, request *kmsg.DeleteTopicsRequest, response *kmsg.DeleteTopicsResponse) {
	for _, name := range request.TopicNames {
		request.Topics = append(request.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	for _, asked := range request.Topics {
		answer := kmsg.DeleteTopicsResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID}
		t, err := c.findTopic(topics, asked.Topic, asked.TopicID)
		if err == nil {
			answer.Topic, err = cmp.Or(asked.Topic, &t.Name), c.run(false, "DROP %s", t.subject())
		}
		answer.ErrorCode, answer.ErrorMessage = explain(err, kerr.InvalidRequest)
		response.Topics = append(response.Topics, answer)
	}
}

func (c *conn) createPartitions(topics Topics, request *kmsg.CreatePartitionsRequest, response *kmsg.CreatePartitionsResponse) {
	for _, asked := range request.Topics {
		t, err := c.findTopic(topics, &asked.Topic, [16]byte{})
		switch {
		case err != nil:
		case len(asked.Assignment) > 0:
			err = refuse(kerr.InvalidReplicaAssignment, "Tarn places replicas by itself")
		case t.Table || t.Keyed:
			err = refuse(kerr.InvalidPartitions, "%s has a key, so its partitions cannot be raised", t.Name)
		case int(asked.Count) <= len(t.Partitions) || asked.Count > partitionsMax:
			err = refuse(kerr.InvalidPartitions, "%s has %d partitions, which can only rise, up to %d", t.Name, len(t.Partitions), partitionsMax)
		default:
			err = c.run(request.ValidateOnly, "ALTER %s SET ('partitions' = '%d')", t.subject(), asked.Count)
		}
		answer := kmsg.CreatePartitionsResponseTopic{Topic: asked.Topic}
		answer.ErrorCode, answer.ErrorMessage = explain(err, kerr.InvalidPartitions)
		response.Topics = append(response.Topics, answer)
	}
}
