package kafka

import (
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// kmsg is the oracle for our own reader of Produce.
func FuzzParseRequest(f *testing.F) {
	for key, api := range apis {
		for version := api.oldest; version <= api.newest; version++ {
			r := key.Request()
			if produce, ok := r.(*kmsg.ProduceRequest); ok {
				produce.Topics = []kmsg.ProduceRequestTopic{{Topic: "a", Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: 3, Records: []byte("rows")}, {}}}}
			}
			r.SetVersion(version)
			f.Add(new(kmsg.RequestFormatter).AppendRequest(nil, r, 1)[4:])
		}
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		r, err := parseRequest(frame)
		got, isProduce := r.Request.(*kmsg.ProduceRequest)
		if err != nil || !isProduce {
			return
		}
		want := &kmsg.ProduceRequest{Version: got.Version}
		if err := want.ReadFrom(r.body); err != nil {
			t.Fatal(err)
		}
		parts := func(r *kmsg.ProduceRequest) (all []any) {
			for _, topic := range r.Topics {
				for _, p := range topic.Partitions {
					all = append(all, topic.Topic, p.Partition, p.Records)
				}
			}
			return append(all, r.TransactionID, r.Acks, r.TimeoutMillis)
		}
		if !reflect.DeepEqual(parts(got), parts(want)) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}
