package fault

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tarnstore/tarn/rpc/client"
)

// An idempotent Kafka producer writes each event to a stream and a table. A group's member copies the
// stream to another pair, in transactions.
const kafkaDefinition = `
	CREATE STREAM k_events (writer BIGINT, n BIGINT, key BIGINT) WITH ('partitions' = '2', %[1]s);
	CREATE STREAM k_relayed (writer BIGINT, n BIGINT, key BIGINT, aborted BOOLEAN) WITH (%[1]s);
	CREATE TABLE k_sums (key BIGINT PRIMARY KEY, value BIGINT) WITH ('bucket' = '2', %[2]s, %[1]s);
	CREATE TABLE k_totals (key BIGINT PRIMARY KEY, value BIGINT) WITH ('bucket' = '1', %[2]s, %[1]s)`

type kafkaHistory struct {
	Acknowledged, Log []placed // an offset is -1 if the answer to a repeat lacked it
	Sums              map[int64]int64
	Relay             relayHistory
}

func (h *kafkaHistory) operations() int {
	if h == nil {
		return 0
	}
	return len(h.Acknowledged) + len(h.Relay.Relayed)
}

func (l *load) kafkaOptions(more ...kgo.Opt) []kgo.Opt {
	brief := func(int) time.Duration { return 50 * time.Millisecond }
	return slices.Concat(l.rig.KafkaOptions(), more, []kgo.Opt{
		kgo.SeedBrokers(*l.rig.brokers.Load()...), kgo.MetadataMinAge(50 * time.Millisecond), kgo.RetryBackoffFn(brief), kgo.UnknownTopicRetries(-1),
		kgo.DialTimeout(time.Second), kgo.RequestTimeoutOverhead(time.Second), kgo.ProduceRequestTimeout(time.Second), kgo.ProducerLinger(0),
	})
}

func (l *load) startKafka(archiving string) {
	l.rig.Must("sql", fmt.Sprintf(kafkaDefinition, archiving, `'merge-engine' = 'aggregation', 'fields.value.aggregate-function' = 'sum'`))
	l.Kafka = new(kafkaHistory)
	l.writers.Go(func() { l.surprise(l.produceKafka(rand.New(rand.NewPCG(l.seed, 1<<32)))) })
	l.readers.Go(func() {
		for random := rand.New(rand.NewPCG(l.seed, 1<<33)); l.reading.Err() == nil; pace(random, 20) {
			_ = l.relayKafka(random) // after any error its successor takes over, and the checker judges
		}
	})
}

// kafkaRecords are an event's: one for a stream, and one that adds it to a table.
func kafkaRecords(stream, table string, row any, e event) (first, second *kgo.Record) {
	value, _ := json.Marshal(row) // it is numbers
	key := fmt.Append(nil, e.Key)
	return &kgo.Record{Topic: stream, Key: key, Value: value}, &kgo.Record{Topic: table, Key: key, Value: fmt.Appendf(nil, `{"key":%d,"value":%d}`, e.Key, e.N)}
}

func (l *load) produceKafka(random *rand.Rand) error {
	c, err := kgo.NewClient(l.kafkaOptions(kgo.StopProducerOnDataLossDetected(), kgo.MaxBufferedRecords(1000))...)
	if err != nil {
		return err
	}
	defer c.Close()
	ctx := l.rig.Context()
	for n := int64(1); l.writing.Err() == nil; n++ {
		e := event{1, n, random.Int64N(24)}
		toStream, toTable := kafkaRecords("k_events", "k_sums", e, e)
		c.Produce(ctx, toTable, func(_ *kgo.Record, err error) { l.surprise(err) })
		c.Produce(ctx, toStream, func(r *kgo.Record, err error) {
			l.surprise(err)
			l.record(func() {
				l.Kafka.Acknowledged = append(l.Kafka.Acknowledged, placed{e, place{int(r.Partition), r.Offset}})
			})
		})
		if n%4 == 0 {
			pace(random, 50)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patient)
	defer cancel()
	return c.Flush(ctx)
}

// relayKafka ends now and then in the middle of a transaction.
func (l *load) relayKafka(random *rand.Rand) error {
	ctx, cancel := context.WithCancel(l.reading)
	s, err := kgo.NewGroupTransactSession(l.kafkaOptions(kgo.WithContext(ctx), kgo.TransactionalID("relay"), kgo.TransactionTimeout(5*time.Second),
		kgo.ConsumeTopics("k_events"), kgo.ConsumerGroup("relay"), kgo.InstanceID("relay"), kgo.FetchMaxWait(200*time.Millisecond),
		kgo.SessionTimeout(6*time.Second), kgo.RebalanceTimeout(6*time.Second), kgo.HeartbeatInterval(500*time.Millisecond))...)
	if err != nil {
		cancel()
		return err
	}
	defer s.Close()
	defer cancel()
	for _, _, err = s.Client().ProducerID(ctx); err == nil; pace(random, 60) {
		fetches, fate := s.PollFetches(ctx), random.IntN(30)
		if err := cmp.Or(fetches.Err(), s.Begin()); err != nil {
			return err
		}
		var failed atomic.Bool
		note := func(_ *kgo.Record, err error) { failed.CompareAndSwap(false, err != nil) }
		for _, r := range fetches.Records() {
			row := relayedRow{Aborted: fate < 4}
			l.surprise(json.Unmarshal(r.Value, &row.event))
			toStream, toTable := kafkaRecords("k_relayed", "k_totals", row, row.event)
			s.Produce(ctx, toStream, note)
			s.Produce(ctx, toTable, note)
		}
		if err = s.Client().Flush(ctx); err != nil || fate == 0 || failed.Load() {
			return cmp.Or(err, errDied)
		}
		_, err = s.End(ctx, fate >= 4)
	}
	return err
}

// awaitKafka leaves a relay that stays behind to the checker.
func (l *load) awaitKafka(c *client.Client) {
	for _, v := range l.query(c, "SELECT writer, n, key, CAST(_partition AS BIGINT), _offset FROM k_events") {
		l.Kafka.Log = append(l.Kafka.Log, placed{event{v[0].(int64), v[1].(int64), v[2].(int64)}, place{int(v[3].(int64)), v[4].(int64)}})
	}
	var want int64
	for _, row := range l.Kafka.Log {
		want += row.N
	}
	// A commit reaches its shards one by one.
	behind := func(sql string) bool { got, _ := l.query(c, sql)[0][0].(int64); return got < want }
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		var failed bool
		if l.record(func() { failed = len(l.Surprises) > 0 }); failed || !behind("SELECT sum(n) FROM k_relayed") && !behind("SELECT sum(value) FROM k_totals") {
			break
		}
	}
}

func (l *load) readKafka(c *client.Client) {
	for _, v := range l.query(c, "SELECT writer, n, key, aborted FROM k_relayed") {
		l.Kafka.Relay.Relayed = append(l.Kafka.Relay.Relayed, relayedRow{event{v[0].(int64), v[1].(int64), v[2].(int64)}, v[3].(bool)})
	}
	l.Kafka.Sums, l.Kafka.Relay.Totals = l.readTable(c, "k_sums"), l.readTable(c, "k_totals")
}

// checkKafka wants each event once, in order and where it was said to be, in both pairs of a stream and a table.
func checkKafka(all *history) error {
	h := all.Kafka
	places, last, sums := map[event]place{}, map[int]int64{}, map[int64]int64{}
	for _, row := range h.Log {
		if row.N <= last[row.Partition] {
			return fmt.Errorf("%+v is stored twice, or out of order", row)
		}
		places[row.event], last[row.Partition] = row.place, row.N
		sums[row.Key] += row.N
	}
	for _, row := range h.Acknowledged {
		if at, stored := places[row.event]; !stored || row.Offset >= 0 && at != row.place {
			return fmt.Errorf("%+v was acknowledged, and is not there", row)
		}
	}
	if !maps.Equal(h.Sums, sums) {
		return fmt.Errorf("the sums are %v, and the stream gives %v", h.Sums, sums)
	}
	return h.Relay.checkRelay(h.Log)
}
