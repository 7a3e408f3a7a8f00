package kafka

import (
	"encoding/base64"
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// topicID is the cluster's ID and the dataset's, so a topic that is made again has another.
func topicID(cluster, dataset uint64) (id [16]byte) {
	binary.BigEndian.PutUint64(id[:], cluster)
	binary.BigEndian.PutUint64(id[8:], dataset)
	return id
}

func clusterID(cluster uint64) string {
	id := topicID(cluster, 0)
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// findTopic takes a name, or else an ID.
func (c *conn) findTopic(topics Topics, name *string, id [16]byte) (*Topic, error) {
	if name != nil && (*name != "" || id == [16]byte{}) {
		if t := topics.Find(*name); t != nil {
			return t, nil
		}
		return nil, refuse(kerr.UnknownTopicOrPartition, "there is no stream or table %.300q", *name)
	}
	_, _, cluster := c.Node.Brokers()
	if t := topics.FindID(binary.BigEndian.Uint64(id[8:])); t != nil && topicID(cluster, t.ID) == id {
		return t, nil
	}
	return nil, refuse(kerr.UnknownTopicID, "no stream or table has that ID")
}

func (b Broker) rack() *string {
	if b.Zone == "" {
		return nil
	}
	return &b.Zone
}

// metadata creates no topic, whatever the client asks. It gives no leader epochs: a committed row is never taken back.
func (c *conn) metadata(topics Topics, request *kmsg.MetadataRequest, response *kmsg.MetadataResponse) {
	brokers, self, cluster := c.Node.Brokers()
	response.ClusterID, response.ControllerID = new(clusterID(cluster)), self.ID
	for _, b := range c.listed(brokers) {
		response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{NodeID: b.ID, Host: b.Host, Port: b.Port, Rack: b.rack()})
	}
	add := func(name *string, t *Topic) {
		answer := kmsg.NewMetadataResponseTopic()
		if answer.Topic = name; *name == t.Name { // clients take an ID to stand for one spelling
			answer.TopicID = topicID(cluster, t.ID)
		}
		for i, p := range t.Partitions {
			answer.Partitions = append(answer.Partitions, c.describePartition(int32(i), p, brokers))
		}
		response.Topics = append(response.Topics, answer)
	}
	if request.Topics == nil || request.Version == 0 && len(request.Topics) == 0 {
		for _, t := range topics.All() {
			add(&t.Name, t)
		}
	}
	// Each spelling of a name is answered once, and only a few of one dataset's, or a small request could have a vast answer.
	const spellingsMax = 4
	seen, spellings := map[string]bool{}, map[uint64]int{}
	for _, asked := range request.Topics {
		t, err := c.findTopic(topics, asked.Topic, asked.TopicID)
		if err == nil && (asked.Topic == nil || *asked.Topic == "") {
			asked.Topic = &t.Name
		}
		if err == nil && seen[*asked.Topic] {
			continue
		} else if err == nil && spellings[t.ID] < spellingsMax {
			seen[*asked.Topic] = true
			spellings[t.ID]++
			add(asked.Topic, t)
			continue
		}
		answer := kmsg.NewMetadataResponseTopic()
		if answer.Topic, answer.TopicID, answer.ErrorCode = asked.Topic, asked.TopicID, errorCode(err, kerr.InvalidRequest); err == nil {
			answer.ErrorCode = kerr.InvalidTopicException.Code
		}
		response.Topics = append(response.Topics, answer)
	}
}

// listed keeps the nodes that are down for librdkafka. That goes on using a group's coordinator once it
// has discarded the broker, so a transaction's offsets would hang. Other clients' admin calls wait for every listed broker.
func (c *conn) listed(up []Broker) []Broker {
	if !c.librdkafka {
		return up
	}
	return append(slices.Clone(up), slices.DeleteFunc(c.Node.Absent(), func(b Broker) bool { return slices.Contains(up, b) })...)
}

// describePartition has some broker stand in for a leader that is none.
func (c *conn) describePartition(number int32, p Partition, brokers []Broker) kmsg.MetadataResponseTopicPartition {
	answer := kmsg.MetadataResponseTopicPartition{Partition: number, LeaderEpoch: -1, Replicas: slices.Concat(p.Up, p.Down), ISR: p.Up, OfflineReplicas: p.Down}
	switch route := c.Node.Route(p.Shard); {
	case slices.ContainsFunc(brokers, func(b Broker) bool { return b.ID == route.Leader }):
		answer.Leader = route.Leader
	case route.Leader != 0 && !route.Broker:
		answer.Leader = brokers[p.Shard%uint64(len(brokers))].ID
	default:
		answer.Leader, answer.ErrorCode = -1, kerr.LeaderNotAvailable.Code
	}
	return answer
}

func (c *conn) describeCluster(request *kmsg.DescribeClusterRequest, response *kmsg.DescribeClusterResponse) {
	brokers, self, cluster := c.Node.Brokers()
	if response.ClusterID, response.ControllerID = clusterID(cluster), self.ID; request.EndpointType != 1 {
		response.ErrorCode, response.ErrorMessage = kerr.MismatchedEndpointType.Code, new("Tarn has brokers, and no controllers")
		return
	}
	for _, b := range brokers {
		response.Brokers = append(response.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: b.ID, Host: b.Host, Port: b.Port, Rack: b.rack()})
	}
}
