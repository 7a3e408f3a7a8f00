package kafka

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// api is a kind of request that is served, in some versions.
type api struct {
	oldest, newest int16
	// handle's error ends the connection.
	handle func(*conn, *request) (reply, error)
	// anonymous ones are taken before a client has signed in.
	anonymous bool
}

// The newest versions are the last before those that need what Tarn lacks: topics by ID in reads and
// writes, the search for the greatest time, an epoch for each transaction, and assignment by the broker.
var apis = map[kmsg.Key]*api{}

func init() {
	maps.Copy(apis, map[kmsg.Key]*api{
		kmsg.ApiVersions:      {newest: 4, handle: (*conn).apiVersions, anonymous: true},
		kmsg.SASLHandshake:    {newest: 1, handle: simply((*conn).handshake), anonymous: true},
		kmsg.SASLAuthenticate: {newest: 2, handle: simply((*conn).authenticate), anonymous: true},

		// Versions 0 to 2 are refused. Kafka too still lists them, or librdkafka would not compress.
		kmsg.Produce:     {newest: 11, handle: (*conn).produce},
		kmsg.Fetch:       {oldest: 4, newest: 12, handle: (*conn).fetch},
		kmsg.ListOffsets: {oldest: 1, newest: 6, handle: simply((*conn).listOffsets)},

		kmsg.Metadata:                {newest: 12, handle: surveying((*conn).metadata)},
		kmsg.DescribeCluster:         {newest: 1, handle: simply((*conn).describeCluster)},
		kmsg.FindCoordinator:         {newest: 4, handle: simply((*conn).findCoordinator)},
		kmsg.CreateTopics:            {newest: 7, handle: surveying((*conn).createTopics)},
		kmsg.DeleteTopics:            {newest: 6, handle: surveying((*conn).deleteTopics)},
		kmsg.CreatePartitions:        {newest: 3, handle: surveying((*conn).createPartitions)},
		kmsg.DescribeConfigs:         {newest: 4, handle: surveying((*conn).describeConfigs)},
		kmsg.IncrementalAlterConfigs: {newest: 1, handle: surveying((*conn).alterConfigs)},

		kmsg.JoinGroup:      {newest: 9, handle: (*conn).coordinate},
		kmsg.SyncGroup:      {newest: 5, handle: (*conn).coordinate},
		kmsg.Heartbeat:      {newest: 4, handle: (*conn).coordinate},
		kmsg.LeaveGroup:     {newest: 5, handle: (*conn).coordinate},
		kmsg.OffsetCommit:   {oldest: 2, newest: 8, handle: (*conn).coordinate},
		kmsg.OffsetFetch:    {oldest: 1, newest: 7, handle: (*conn).coordinate},
		kmsg.OffsetDelete:   {handle: (*conn).coordinate},
		kmsg.DescribeGroups: {newest: 5, handle: (*conn).coordinate},
		kmsg.DeleteGroups:   {newest: 2, handle: (*conn).coordinate},
		kmsg.ListGroups:     {newest: 5, handle: (*conn).listGroups},

		kmsg.InitProducerID:     {newest: 4, handle: (*conn).initProducer},
		kmsg.AddPartitionsToTxn: {newest: 3, handle: (*conn).coordinate},
		kmsg.AddOffsetsToTxn:    {newest: 3, handle: (*conn).coordinate},
		kmsg.TxnOffsetCommit:    {newest: 3, handle: (*conn).coordinate},
		kmsg.EndTxn:             {newest: 3, handle: (*conn).coordinate},
	})
}

// simply is for a handler that fills in its answer before it returns.
func simply[Request kmsg.Request, Response kmsg.Response](fill func(*conn, Request, Response)) func(*conn, *request) (reply, error) {
	return func(c *conn, r *request) (reply, error) {
		response := r.ResponseKind().(Response)
		fill(c, r.Request.(Request), response)
		return c.answer(response.AppendTo(nil))
	}
}

// surveying is for one that needs the catalog.
func surveying[Request kmsg.Request, Response kmsg.Response](fill func(*conn, Topics, Request, Response)) func(*conn, *request) (reply, error) {
	return func(c *conn, r *request) (reply, error) {
		topics, err := c.Node.Topics(c.ctx)
		if err != nil {
			return reply{}, err
		}
		return simply(func(c *conn, request Request, response Response) { fill(c, topics, request, response) })(c, r)
	}
}

func (c *conn) apiVersions(r *request) (reply, error) {
	response := r.ResponseKind().(*kmsg.ApiVersionsResponse)
	if r.future {
		response.ErrorCode = kerr.UnsupportedVersion.Code
	}
	asked := r.Request.(*kmsg.ApiVersionsRequest)
	c.librdkafka = strings.Contains(asked.ClientSoftwareName+asked.ClientSoftwareVersion, "rdkafka") || strings.HasPrefix(asked.ClientSoftwareName, "confluent-kafka")
	for _, key := range slices.Sorted(maps.Keys(apis)) {
		response.ApiKeys = append(response.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: int16(key), MinVersion: apis[key].oldest, MaxVersion: apis[key].newest})
	}
	return reply{body: response.AppendTo}, nil
}
