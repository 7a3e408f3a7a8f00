package kafka

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tarnstore/tarn/log/batch"
)

const retentionName, compressionName, inSyncName = "retention.ms", "compression.type", "min.insync.replicas"

// setting is one of Kafka's, with the value that describes what Tarn does.
type setting struct {
	name, value    string
	fixed, changed bool
}

func (s setting) source() kmsg.ConfigSource {
	if s.changed {
		return kmsg.ConfigSourceDynamicTopicConfig
	}
	return kmsg.ConfigSourceDefaultConfig
}

func settingsOf(t *Topic) []setting {
	retention, compression, times := int64(-1), "uncompressed", "LogAppendTime"
	if t.Retention >= 0 {
		retention = t.Retention.Milliseconds()
	}
	if t.Compress {
		compression = "zstd"
	}
	if t.Raw {
		times = "CreateTime"
	}
	return []setting{
		{name: "cleanup.policy", value: "delete", fixed: true},
		{name: compressionName, value: compression, changed: t.Compress},
		{name: "max.message.bytes", value: strconv.Itoa(batch.SizeMax), fixed: true},
		{name: "message.timestamp.type", value: times, fixed: true},
		{name: inSyncName, value: strconv.Itoa(t.Replicas/2 + 1), fixed: true},
		{name: "retention.bytes", value: "-1", fixed: true},
		{name: retentionName, value: strconv.FormatInt(retention, 10), changed: retention >= 0},
		{name: "unclean.leader.election.enable", value: "false", fixed: true},
	}
}

var brokerSettings = []setting{
	{name: "auto.create.topics.enable", value: "false", fixed: true},
	{name: "default.replication.factor", value: strconv.Itoa(replicasDefault), fixed: true},
	{name: "message.max.bytes", value: strconv.Itoa(batch.SizeMax), fixed: true},
	{name: "num.partitions", value: "1", fixed: true},
	{name: "socket.request.max.bytes", value: strconv.Itoa(produceFrameMax), fixed: true},
	{name: "transaction.max.timeout.ms", value: "3600000", fixed: true},
}

// set returns the options that give a topic a setting, which are none if it has that anyway. A nil value is the default.
func (t *Topic) set(name string, given *string) (options []string, _ error) {
	all := settingsOf(&Topic{Raw: t.Raw, Replicas: t.Replicas, Retention: -1})
	at := slices.IndexFunc(all, func(s setting) bool { return s.name == name })
	if at < 0 {
		return nil, refuse(kerr.InvalidConfig, "Tarn cannot honour the setting %.100q; a topic takes %s and %s", name, retentionName, compressionName)
	}
	value := all[at].value
	if given != nil {
		value = strings.TrimSpace(*given)
	}
	number, err := strconv.ParseInt(value, 10, 64)
	switch {
	case name == retentionName && err == nil && number >= -1:
		option, period := "retention", "forever"
		if t.Retention = -1; number >= 0 && number < math.MaxInt64/int64(time.Millisecond) {
			t.Retention, period = time.Duration(number)*time.Millisecond, fmt.Sprint(number, "ms")
		}
		if t.Table {
			option = "changelog.retention"
		}
		return []string{fmt.Sprintf("'%s' = '%s'", option, period)}, nil
	case name == compressionName && (value == "zstd" || value == "uncompressed"):
		if t.Compress = value == "zstd"; !t.Compress {
			value = "none"
		}
		return []string{fmt.Sprintf("'compression' = '%s'", value)}, nil
	case value == all[at].value, name == inSyncName && err == nil && number >= 1 && int(number) <= t.Replicas/2+1:
		return nil, nil
	case name == "cleanup.policy":
		return nil, refuse(kerr.InvalidConfig, "Tarn cannot honour cleanup.policy=%.100s, since it compacts no topic; for the latest value of each key, CREATE TABLE", value)
	case name == compressionName:
		return nil, refuse(kerr.InvalidConfig, "Tarn cannot honour %s=%.100s; it stores batches as zstd or uncompressed", name, value)
	case name == retentionName:
		return nil, refuse(kerr.InvalidConfig, "%s must be a number from -1 up, not %.100q", name, value)
	}
	return nil, refuse(kerr.InvalidConfig, "Tarn cannot honour %s=%.100s; it is always %s", name, value, all[at].value)
}

func (c *conn) describeConfigs(topics Topics, request *kmsg.DescribeConfigsRequest, response *kmsg.DescribeConfigsResponse) {
	for _, asked := range request.Resources {
		var settings []setting
		var err error
		switch asked.ResourceType {
		case kmsg.ConfigResourceTypeBroker:
			settings = brokerSettings
		case kmsg.ConfigResourceTypeTopic:
			var t *Topic
			if t, err = c.findTopic(topics, &asked.ResourceName, [16]byte{}); err == nil {
				settings = settingsOf(t)
			}
		default:
			err = refuse(kerr.InvalidRequest, "only topics and brokers have settings")
		}
		answer := kmsg.DescribeConfigsResponseResource{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}
		answer.ErrorCode, answer.ErrorMessage = explain(err, kerr.InvalidRequest)
		for _, s := range settings {
			if len(asked.ConfigNames) == 0 || slices.Contains(asked.ConfigNames, s.name) {
				answer.Configs = append(answer.Configs, kmsg.DescribeConfigsResponseResourceConfig{Name: s.name, Value: &s.value, ReadOnly: s.fixed, IsDefault: !s.changed, Source: s.source()})
			}
		}
		response.Resources = append(response.Resources, answer)
	}
}

func (c *conn) alterConfigs(topics Topics, request *kmsg.IncrementalAlterConfigsRequest, response *kmsg.IncrementalAlterConfigsResponse) {
	for _, asked := range request.Resources {
		answer := kmsg.IncrementalAlterConfigsResponseResource{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}
		answer.ErrorCode, answer.ErrorMessage = explain(c.alterTopic(topics, asked, request.ValidateOnly), kerr.InvalidConfig)
		response.Resources = append(response.Resources, answer)
	}
}

func (c *conn) alterTopic(topics Topics, asked kmsg.IncrementalAlterConfigsRequestResource, validateOnly bool) error {
	if asked.ResourceType != kmsg.ConfigResourceTypeTopic {
		return refuse(kerr.InvalidRequest, "only a topic's settings can change")
	}
	t, err := c.findTopic(topics, &asked.ResourceName, [16]byte{})
	if err != nil {
		return err
	}
	var options []string
	for _, config := range asked.Configs {
		if config.Op == kmsg.IncrementalAlterConfigOpDelete {
			config.Value = nil
		} else if config.Op != kmsg.IncrementalAlterConfigOpSet {
			return refuse(kerr.InvalidConfig, "Tarn cannot add to or take from %.100q", config.Name)
		}
		more, err := t.set(config.Name, config.Value)
		if err != nil {
			return err
		}
		options = append(options, more...)
	}
	return c.run(validateOnly || len(options) == 0, "ALTER %s SET (%s)", t.subject(), strings.Join(options, ", "))
}
