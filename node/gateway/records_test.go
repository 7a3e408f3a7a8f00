package gateway_test

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tarnstore/tarn/node"
)

const rawStream = "CREATE STREAM s WITH ('kafka.format' = 'raw')"

func TestRawRecordsComeBackWholeHotAndCold(t *testing.T) {
	s := start(t, "CREATE STREAM s WITH ('kafka.format' = 'raw', 'hot.retention' = '0s', 'compression' = 'zstd')")
	var sent []*kgo.Record
	for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		batch := []*kgo.Record{
			{Key: []byte{0, 255}, Value: bytes.Repeat([]byte("ab\x00\xff"), 200_000), Timestamp: time.UnixMilli(5000)},
			{Key: []byte{}, Value: []byte{}, Timestamp: time.UnixMilli(1000), Headers: []kgo.RecordHeader{{Key: "a", Value: []byte{1}}, {Key: "a"}, {Value: []byte{}}}},
			{Timestamp: time.UnixMilli(9000)},
		}
		s.check(s.client(kgo.DefaultProduceTopic("s"), kgo.ProducerBatchCompression(codec)).ProduceSync(s.ctx, batch...).FirstErr())
		if sent = append(sent, batch...); len(sent) == 9 {
			s.sql("ARCHIVE s")
			s.until("the first rows are cold", func() bool {
				results, err := s.sdk.Exec(s.ctx, "SHOW PARTITIONS FROM s")
				s.check(err)
				hot, _ := results[0].Rows[0].Get("hot_offset")
				return hot != int64(0)
			})
		}
	}
	for i, got := range s.consume("s", len(sent), kgo.FetchMaxBytes(1), kgo.FetchMaxPartitionBytes(1)) {
		want := sent[i]
		if len(got.Headers) == 0 {
			got.Headers = nil
		}
		if !reflect.DeepEqual([]any{got.Key, got.Value, got.Headers}, []any{want.Key, want.Value, want.Headers}) || !got.Timestamp.Equal(want.Timestamp) || got.Offset != int64(i) || want.Offset != got.Offset {
			t.Errorf("record %d: got %.200v", i, fmt.Sprintf("%+v", got))
		}
	}
	admin := kadm.NewClient(s.client())
	for millis, want := range map[int64]string{0: "0 5000", 5001: "2 9000", 9000: "2 9000"} {
		listed, err := admin.ListOffsetsAfterMilli(s.ctx, millis, "s")
		s.check(err)
		s.equal(fmt.Sprint(listed["s"][0].Offset, listed["s"][0].Timestamp), want)
	}
}

func TestATypedStreamTakesAndGivesJSON(t *testing.T) {
	s := start(t, "CREATE STREAM s (page STRING NOT NULL, n INT) WITH ('key' = 'page')")
	c := s.client()
	s.check(s.produce(c, "S", `{"page":"/a","n":1}`, "{\n\"PAGE\": \"/b\"\n}"))
	w, plain := s.dial(), sender{id: -1}
	for bad, want := range map[string]string{`{"page":"/c","n":"x"}`: `column "n"`, `{"page":"/c","m":1}`: `unknown column "m"`, `{"page":"/c"} {}`: "", "\x00\x00\x00\x00\x01": "registry", "null": "null", "": "empty"} {
		answer := w.store(plain, "s", 0, `{"page":"/lost"}`, bad)
		if s.code(answer.ErrorCode, kerr.InvalidRecord); answer.ErrorRecords[0].RelativeOffset != 1 || !strings.Contains(*answer.ErrorMessage, want) {
			t.Errorf("%q: %s", bad, *answer.ErrorMessage)
		}
	}
	s.sql("ALTER STREAM s ADD COLUMN d DECIMAL(4, 2)")
	s.check(s.produce(c, "s", `{"page":"/c","d":1.5}`))
	got := s.consume("s", 3)
	s.equal(texts(got), []string{`/a {"page":"/a","n":1,"d":null}`, `/b {"page":"/b","n":null,"d":null}`, `/c {"page":"/c","n":null,"d":"1.50"}`})

	listed, err := kadm.NewClient(c).ListOffsetsAfterMilli(s.ctx, got[2].Timestamp.UnixMilli(), "s")
	s.check(err)
	s.equal([]int64{listed["s"][0].Offset, listed["s"][0].Timestamp}, []int64{2, got[2].Timestamp.UnixMilli()})
	described, err := s.sdk.Exec(s.ctx, "DESCRIBE s")
	if s.check(err); !strings.Contains(fmt.Sprint(described[0].Notices), "drops the key, headers and time") {
		t.Errorf("DESCRIBE says %q", described[0].Notices)
	}
}

func TestARecordIsReadAlikeInAnyBatch(t *testing.T) {
	s := start(t, "CREATE STREAM s (d DATE, e DATE)")
	for _, before := range []string{`{}`, `{"d":"13/04/2026"}`, `{"e":"04/13/2026"}`} {
		s.code(s.dial().store(sender{id: -1}, "s", 0, before, `{"d":"03/04/2026"}`).ErrorCode, kerr.InvalidRecord)
	}
	s.code(s.dial().store(sender{id: -1}, "s", 0, `{"d":"13/04/2026"}`, `{"d":"04/13/2026"}`).ErrorCode, nil)
	s.equal(s.sql("SELECT count(*) FROM s WHERE d = DATE '2026-04-13'"), []int{2})
}

func TestADeleteInConnectsEnvelopeIsRefused(t *testing.T) {
	s := start(t, "CREATE TABLE t (id STRING PRIMARY KEY)")
	record := &kgo.Record{Topic: "t", Key: []byte(`{"schema":{"type":"struct"},"payload":{"id":"b"}}`)}
	s.refused(s.client().ProduceSync(s.ctx, record).FirstErr(), kerr.InvalidRecord)
}

func TestATableTakesUpsertsThroughAnyPartition(t *testing.T) {
	for _, buckets := range []string{"'bucket' = '3'", "'dynamic-bucket.target-row-num' = '10'"} {
		t.Run(buckets, func(t *testing.T) {
			s := start(t, "CREATE TABLE t (id INT PRIMARY KEY, v STRING NOT NULL) WITH ("+buckets+")")
			c := s.client()
			for _, v := range []string{"old", "new"} {
				var rows []string
				for id := range 50 {
					rows = append(rows, fmt.Sprintf(`{"id":%d,"v":%q}`, id, v))
				}
				s.check(s.produce(c, "t", rows...))
			}
			s.check(s.produce(s.client(kgo.DisableIdempotentWrite()), "t", `{"_op":"-D","id":1,"v":""}`))
			s.check(c.ProduceSync(s.ctx, &kgo.Record{Topic: "t", Key: []byte("2")}, &kgo.Record{Topic: "t", Key: []byte(`{"id":3}`)}).FirstErr())
			s.equal(s.sql("SELECT v, count(*) FROM t GROUP BY v"), []string{"new 47"})
			changes := slices.DeleteFunc(texts(s.consume("t", 103)), func(text string) bool { return !strings.HasPrefix(text, `{"id":1}`) })
			s.equal(changes, []string{`{"id":1} {"_op":"+I","id":1,"v":"old"}`, `{"id":1} {"_op":"+I","id":1,"v":"new"}`, `{"id":1} {"_op":"-D","id":1,"v":""}`})
		})
	}
}

func TestDebeziumEventsMirrorATable(t *testing.T) {
	s := start(t, `CREATE TABLE t (id INT PRIMARY KEY, body STRING, lsn BIGINT METADATA FROM 'source.lsn')
		WITH ('kafka.format' = 'debezium-json', 'sequence.field' = 'lsn', 'schema.evolution' = 'add-columns', 'changelog-producer' = 'lookup')`)
	p := sender{id: 5}
	for i, event := range []string{
		`{"op":"c","after":{"id":1,"body":"long"},"source":{"lsn":1}}`,
		`{"op":"c","after":{"id":2,"body":"b"},"source":{"lsn":2}}`,
		`{"op":"d","before":{"id":2},"source":{"lsn":3}}`,
		"null",
		`{"op":"u","after":{"id":1,"body":"__debezium_unavailable_value","n":7},"source":{"lsn":4}}`,
	} {
		s.code(s.dial().store(p, "t", int32(i), event).ErrorCode, nil)
	}
	s.code(s.dial().store(p, "t", 5, `{"op":"t","source":{"lsn":5}}`).ErrorCode, kerr.InvalidRecord)
	s.equal(s.sql("SELECT * FROM t"), []string{"1 long 4 7"})
	got := texts(s.consume("t", 3))
	if !strings.HasPrefix(got[0], `{"id":1} {"before":null,"after":{"id":1,"body":"long","lsn":1,"n":null},"op":"c","ts_ms":1`) || !strings.Contains(got[2], `"after":null,"op":"d"`) {
		t.Errorf("got %q", got)
	}
}

func TestABatchIsStoredOnceThroughAnyConnection(t *testing.T) {
	s := start(t, `CREATE STREAM s (k INT, n INT);
		CREATE TABLE t (k INT PRIMARY KEY, n INT) WITH ('bucket' = '4', 'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum')`)
	rows := func(keys ...int) (list []string) {
		for _, k := range keys {
			list = append(list, fmt.Sprintf(`{"k":%d,"n":1}`, k))
		}
		return list
	}
	for _, topic := range []string{"s", "t"} {
		p, a, b := sender{id: 9}, s.dial(), s.dial()
		s.code(a.store(p, topic, 3, rows(1)...).ErrorCode, kerr.UnknownProducerID)
		s.code(a.store(p, topic, 4, rows(1)...).ErrorCode, kerr.OutOfOrderSequenceNumber)
		s.code(a.store(p, topic, 0, rows(1, 2, 3)...).ErrorCode, nil)
		first := b.store(p, topic, 3, rows(4, 5, 6, 1)...)
		s.sql(map[string]string{"s": "ALTER STREAM s SET ('type' = 'high-throughput')", "t": "ALTER TABLE t ADD COLUMN x INT"}[topic])
		s.code(b.store(p, topic, 7, rows(4, 5)...).ErrorCode, nil)
		for _, w := range []wire{a, b, s.dial()} { // the first still takes this batch for the next
			s.equal(w.store(p, topic, 3, rows(4, 5, 6, 1)...), first)
			s.code(w.store(p, topic, 0, rows(1, 2, 3)...).ErrorCode, nil)
			s.code(w.store(p, topic, 0, rows(8)...).ErrorCode, kerr.OutOfOrderSequenceNumber)
			s.code(w.store(p, topic, 4, rows(8, 8, 8)...).ErrorCode, kerr.OutOfOrderSequenceNumber)
			s.code(w.store(p, topic, 10, rows(1)...).ErrorCode, kerr.OutOfOrderSequenceNumber)
		}
		s.code(a.store(p, topic, 9, rows(7)...).ErrorCode, nil)
		s.code(a.store(sender{id: 9, epoch: 1}, topic, 0, rows(7)...).ErrorCode, nil)
		s.equal(s.sql("SELECT sum(n) FROM "+topic), []string{"11"})
	}
}

func TestASequenceThatATableRefusedCanBringOtherRows(t *testing.T) {
	s := start(t, "CREATE TABLE t (k INT PRIMARY KEY, n TINYINT) WITH ('bucket' = '4', 'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum')")
	var others []string
	for k := 1; k <= 20; k++ {
		others = append(others, fmt.Sprintf(`{"k":%d,"n":0}`, k))
	}
	w, p := s.dial(), sender{id: 1}
	s.code(w.store(p, "t", 0, append(others, `{"k":0,"n":100}`, `{"k":0,"n":100}`)...).ErrorCode, kerr.InvalidRecord)
	s.code(w.store(p, "t", 0, strings.Split(strings.ReplaceAll(strings.Join(others, " "), `"n":0`, `"n":1`), " ")...).ErrorCode, nil)
	s.equal(s.sql("SELECT sum(n) FROM t"), []string{"20"})
}

func TestARetryFinishesABatchThatAGrownTableStoredInPart(t *testing.T) {
	for name, dial := range map[string]func(*scene) wire{"known to have grown": (*scene).dial, "not known to": (*scene).dialLaggard} {
		t.Run(name, func(t *testing.T) {
			s := start(t, `CREATE TABLE t (k INT PRIMARY KEY, n TINYINT)
				WITH ('dynamic-bucket.target-row-num' = '1', 'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum')`)
			w, p := dial(s), sender{id: 1}
			s.code(w.store(p, "t", 0, `{"k":0,"n":1}`).ErrorCode, nil)
			s.sql("INSERT INTO t VALUES (1, 100)") // opens a second bucket
			batch := []string{`{"k":0,"n":1}`, `{"k":1,"n":100}`}
			s.code(s.dial().store(p, "t", 1, batch...).ErrorCode, kerr.InvalidRecord)
			s.sql("UPDATE t SET n = 0 WHERE k = 1")
			s.code(w.store(p, "t", 1, batch...).ErrorCode, nil)
			s.equal(s.sql("SELECT * FROM t ORDER BY k"), []string{"0 2", "1 100"})
		})
	}
}

func TestTheSDKPutsAKeyWhereKafkaDoes(t *testing.T) {
	s := start(t, "CREATE STREAM s WITH ('kafka.format' = 'raw', 'partitions' = '7'); CREATE STREAM typed (k STRING) WITH ('key' = 'k', 'partitions' = '7')")
	c := s.client()
	for topic, column := range map[string]string{"s": "key", "typed": "k"} {
		for i := range 20 {
			key := strings.Repeat("é", i%5) + fmt.Sprint(i)
			s.check(c.ProduceSync(s.ctx, &kgo.Record{Topic: topic, Key: []byte(key), Value: fmt.Appendf(nil, `{"k":%q}`, key)}).FirstErr())
			s.sql(fmt.Sprintf("INSERT INTO %s (%s) VALUES (CAST('%s' AS %s))", topic, column, key, map[string]string{"s": "BINARY", "typed": "STRING"}[topic]))
		}
		s.equal(len(s.sql(fmt.Sprintf("SELECT count(*) FROM %s GROUP BY %s, _partition", topic, column))), 20)
	}
}

func fetchRequest(offset int64, wait time.Duration) *kmsg.FetchRequest {
	partitions := []kmsg.FetchRequestTopicPartition{{FetchOffset: offset, PartitionMaxBytes: 1 << 20}}
	return &kmsg.FetchRequest{MaxWaitMillis: int32(wait.Milliseconds()), MinBytes: 1, MaxBytes: 1 << 20, Topics: []kmsg.FetchRequestTopic{{Topic: "s", Partitions: partitions}}}
}

func TestAFetchWaitsForRowsAndKnowsItsRange(t *testing.T) {
	s := start(t, rawStream)
	w, request := s.dial(), fetchRequest(0, patience)
	w.send(12, request)
	s.check(s.produce(s.client(), "s", "a"))
	if got := receive[*kmsg.FetchResponse](w, request).Topics[0].Partitions[0]; got.HighWatermark != 1 || len(got.RecordBatches) == 0 {
		t.Fatalf("got %+v", got)
	}
	s.sql("TRUNCATE STREAM s")
	for offset, want := range map[int64]*kerr.Error{0: kerr.OffsetOutOfRange, 1: nil, 2: kerr.OffsetOutOfRange} {
		s.code(ask[*kmsg.FetchResponse](w, 4, fetchRequest(offset, 0)).Topics[0].Partitions[0].ErrorCode, want)
	}
	s.sql("DROP STREAM s")
	s.code(ask[*kmsg.FetchResponse](w, 12, fetchRequest(1, patience)).Topics[0].Partitions[0].ErrorCode, kerr.UnknownTopicOrPartition)
}

func TestOneGatewayServesAllNodes(t *testing.T) {
	s := start(t, "")
	s.addNode(node.Config{})
	s.addNode(node.Config{})
	s.sql("CREATE STREAM s WITH ('kafka.format' = 'raw', 'partitions' = '6')")
	consumer := s.client(kgo.ConsumeTopics("s"), kgo.ConsumerGroup("g"), kgo.FetchMaxWait(20*time.Second))
	for _, options := range [][]kgo.Opt{{}, {kgo.DisableIdempotentWrite()}} {
		c := s.client(append(options, kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))...)
		for i := range 12 {
			s.check(s.produce(c, "s", fmt.Sprint(i)))
			s.equal(texts(s.poll(consumer, 1)), []int{i})
		}
	}
}
