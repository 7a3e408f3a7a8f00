package kafka

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// produceFrameMax is Kafka's own default. The others bring no records.
	produceFrameMax = 100 << 20
	frameMax        = 2 << 20
	// smallFrameMax takes nothing of a budget. It is also the limit before a client has signed in.
	smallFrameMax = 64 << 10

	// itemsMax bounds the topics and partitions of one request that brings records.
	itemsMax = 1 << 16
	// namesMax bounds the names in a request whose answer says much about each.
	namesMax = 1 << 14
)

// fault ends a connection.
type fault struct{ error }

func faultf(format string, args ...any) error { return fault{fmt.Errorf(format, args...)} }

// request aliases its frame.
type request struct {
	kmsg.Request
	api         *api
	correlation int32
	clientID    string
	body        []byte
	// future is set for ApiVersions in a version that is unknown, and so is not read.
	future bool
}

func parseRequest(frame []byte) (r request, _ error) {
	in := kbin.Reader{Src: frame}
	key, version := in.Int16(), in.Int16()
	r.correlation = in.Int32()
	if r.api, r.Request = apis[kmsg.Key(key)], kmsg.RequestForKey(key); r.api == nil || !in.Ok() {
		return r, faultf("the request %s (%d) is not supported", kmsg.NameForKey(key), key)
	} else if r.future = kmsg.Key(key) == kmsg.ApiVersions && version > r.api.newest; r.future {
		return r, nil
	} else if version < r.api.oldest || version > r.api.newest {
		return r, faultf("version %d of %s is not supported", version, kmsg.NameForKey(key))
	}
	if id := in.NullableString(); id != nil {
		r.clientID = *id
	}
	if r.SetVersion(version); r.IsFlexible() {
		skipTags(&in)
	}
	var err error
	if produce, ok := r.Request.(*kmsg.ProduceRequest); ok {
		err = readProduce(produce, in)
	} else {
		err = r.ReadFrom(in.Src)
	}
	if r.body = in.Src; err != nil || !in.Ok() {
		return r, faultf("a request %s is malformed: %w", kmsg.NameForKey(key), errors.Join(in.Complete(), err))
	} else if count := namesIn(r.Request); count > namesMax {
		return r, faultf("a request %s has %d names, and the limit is %d", kmsg.NameForKey(key), count, namesMax)
	}
	return r, nil
}

func namesIn(request kmsg.Request) int {
	switch r := request.(type) {
	case *kmsg.DescribeConfigsRequest:
		return len(r.Resources)
	case *kmsg.IncrementalAlterConfigsRequest:
		return len(r.Resources)
	case *kmsg.CreateTopicsRequest:
		return len(r.Topics)
	case *kmsg.DeleteTopicsRequest:
		return len(r.Topics) + len(r.TopicNames)
	case *kmsg.CreatePartitionsRequest:
		return len(r.Topics)
	case *kmsg.MetadataRequest:
		return len(r.Topics)
	case *kmsg.FindCoordinatorRequest:
		return len(r.CoordinatorKeys)
	case *kmsg.DescribeGroupsRequest:
		return len(r.Groups)
	case *kmsg.DeleteGroupsRequest:
		return len(r.Groups)
	case *kmsg.OffsetFetchRequest:
		return len(r.Topics)
	}
	return 0
}

func skipTags(in *kbin.Reader) {
	for n := in.Uvarint(); n > 0 && in.Ok(); n-- {
		in.Uvarint()
		in.Span(int(in.Uvarint()))
	}
}

// readProduce stands in for kmsg, which sets room aside for whatever count a request claims. At
// this request's size that could be gigabytes.
func readProduce(r *kmsg.ProduceRequest, in kbin.Reader) error {
	text, nullableText, data, count, tags := in.String, in.NullableString, in.NullableBytes, in.ArrayLen, func() {}
	if r.IsFlexible() {
		text, nullableText, data, count, tags = in.CompactString, in.CompactNullableString, in.CompactNullableBytes, in.CompactArrayLen, func() { skipTags(&in) }
	}
	if r.Version >= 3 {
		r.TransactionID = nullableText()
	}
	r.Acks, r.TimeoutMillis = in.Int16(), in.Int32()
	items := 0
	for topics := count(); topics > 0 && in.Ok(); topics-- {
		topic, partitions := kmsg.ProduceRequestTopic{Topic: text()}, count()
		if items += 1 + max(int(partitions), 0); items > itemsMax {
			return fmt.Errorf("it has more than %d topics and partitions", itemsMax)
		}
		for ; partitions > 0 && in.Ok(); partitions-- {
			topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: in.Int32(), Records: data()})
			tags()
		}
		r.Topics = append(r.Topics, topic)
		tags()
	}
	tags()
	return in.Complete()
}

// appendHeader leaves room for the frame's size.
func (r *request) appendHeader(dst []byte) []byte {
	dst = kbin.AppendInt32(append(dst, 0, 0, 0, 0), r.correlation)
	// A client must be able to read the answer to ApiVersions whatever the version.
	if r.IsFlexible() && kmsg.Key(r.Key()) != kmsg.ApiVersions {
		dst = append(dst, 0)
	}
	return dst
}
