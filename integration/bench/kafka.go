package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	kafkaBatchBytes = 2 << 20
	kafkaFetchBytes = 8 << 20
	kafkaWarmUp     = 15 * time.Second         // for each kind of request
	kafkaClusterID  = "dGFybi1iZW5jaC1rYWZrYQ" // any 16 bytes
)

// Socket buffers are left to the kernel, and batches and fetches are larger than by default. Files
// are deleted at once, so that no later run pays for it.
const kafkaConfig = `process.roles=broker,controller
node.id=%d
listeners=PLAINTEXT://%s,CONTROLLER://%s
advertised.listeners=PLAINTEXT://%[2]s,CONTROLLER://%[3]s
controller.listener.names=CONTROLLER
controller.quorum.voters=%[4]s
log.dirs=%[5]s
socket.send.buffer.bytes=-1
socket.receive.buffer.bytes=-1
replica.socket.receive.buffer.bytes=-1
message.max.bytes=%[6]d
replica.fetch.max.bytes=%[6]d
log.segment.delete.delay.ms=0
log.initial.task.delay.ms=0
`

// kafkaJVM has the heap and collector settings of Kafka's own start script.
var kafkaJVM = []string{
	"-Xms1G", "-Xmx1G", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
	"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
}

type kafkaCluster struct {
	*cluster
	brokers []string
	admin   *kadm.Client
}

func startKafka(ctx context.Context, c *cluster) (*kafkaCluster, error) {
	classPath, err := installKafka(ctx)
	if err != nil {
		return nil, err
	}
	addresses, err := freeAddresses(2 * nodes)
	if err != nil {
		return nil, err
	}
	k, controllers := &kafkaCluster{cluster: c, brokers: addresses[:nodes]}, addresses[nodes:]
	var voters []string
	for i, address := range controllers {
		voters = append(voters, fmt.Sprintf("%d@%s", i, address))
	}
	for i := range nodes {
		path := c.path(i, "config")
		config := fmt.Sprintf(kafkaConfig, i, k.brokers[i], controllers[i], strings.Join(voters, ","), c.path(i, "data"), kafkaFetchBytes)
		if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
			return nil, err
		}
		if err := execute(exec.CommandContext(ctx, "java", "-cp", classPath, "kafka.tools.StorageTool", "format", "-t", kafkaClusterID, "-c", path)); err != nil {
			return nil, err
		}
	}
	for i := range nodes {
		if err := c.start("java", append(kafkaJVM, "-cp", classPath, "kafka.Kafka", c.path(i, "config"))...); err != nil {
			return nil, err
		}
	}
	connection, err := k.connect()
	if err != nil {
		return nil, err
	}
	k.admin = kadm.NewClient(connection)
	return k, c.until(ctx, func(ctx context.Context) error {
		brokers, err := k.admin.ListBrokers(ctx)
		if err == nil && len(brokers) < nodes {
			err = fmt.Errorf("only %d brokers are up", len(brokers))
		}
		return err
	})
}

// warmUp has the JVM compile the paths of small and large requests, which takes far longer than a round.
func (k *kafkaCluster) warmUp(ctx context.Context) error {
	for _, synced := range []bool{false, true} {
		for _, prepare := range []func(context.Context, *contestant) (trial, error){callersWriting(8, 1), delivering, flooding(noise(smallBytes))} {
			t, err := prepare(ctx, k.contestant(synced))
			if err == nil {
				_, err = t.run(ctx, kafkaWarmUp)
			}
			if err == nil && t.close != nil {
				err = t.close(ctx)
			}
			if err != nil {
				return fmt.Errorf("warming up: %w", err)
			}
		}
	}
	return nil
}

// connect keeps the client's defaults of acks=all and idempotent writes.
func (k *kafkaCluster) connect(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, kgo.SeedBrokers(k.brokers...), kgo.MetadataMinAge(10*time.Millisecond), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
}

func (k *kafkaCluster) contestant(synced bool) *contestant {
	config := map[string]*string{"min.insync.replicas": new("2")}
	if synced {
		config["flush.messages"] = new("1")
	}
	return &contestant{
		cluster: k.cluster, brokers: k.brokers, topicConfig: config,
		newStream: func(ctx context.Context) (stream, error) { return k.newTopic(ctx, config) },
	}
}

type kafkaTopic struct {
	*kafkaCluster
	name    string
	writers []*kgo.Client
}

func (k *kafkaCluster) newTopic(ctx context.Context, config map[string]*string) (*kafkaTopic, error) {
	t := &kafkaTopic{kafkaCluster: k, name: newName()}
	if _, err := k.admin.CreateTopic(ctx, 1, nodes, config, t.name); err != nil {
		return nil, err
	}
	return t, k.until(ctx, func(ctx context.Context) error { _, err := t.count(ctx); return err })
}

func (t *kafkaTopic) flood(ctx context.Context, next func() []byte) error {
	producer, err := t.connect(kgo.DefaultProduceTopic(t.name), kgo.ProducerLinger(5*time.Millisecond), kgo.ProducerBatchMaxBytes(kafkaBatchBytes),
		kgo.MaxBufferedBytes(windowBytes), kgo.MaxBufferedRecords(1<<20))
	if err != nil {
		return err
	}
	defer producer.Close()
	var refused atomic.Pointer[error]
	done := func(_ *kgo.Record, err error) {
		if err != nil {
			refused.CompareAndSwap(nil, new(err))
		}
	}
	for payload := next(); payload != nil && refused.Load() == nil; payload = next() {
		producer.Produce(ctx, &kgo.Record{Value: payload}, done)
	}
	err = producer.Flush(ctx)
	return *cmp.Or(refused.Load(), &err)
}

func (t *kafkaTopic) writer(ctx context.Context) (func([]byte) error, error) {
	producer, err := t.connect(kgo.DefaultProduceTopic(t.name), kgo.ProducerLinger(0))
	if err != nil {
		return nil, err
	}
	t.writers = append(t.writers, producer)
	return func(payload []byte) error { return producer.ProduceSync(ctx, &kgo.Record{Value: payload}).FirstErr() }, nil
}

func (t *kafkaTopic) follow(ctx context.Context, each func([]byte) bool) error {
	consumer, err := t.connect(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.name: {0: kgo.NewOffset().At(0)}}), kgo.FetchMaxPartitionBytes(kafkaFetchBytes))
	if err != nil {
		return err
	}
	defer consumer.Close()
	for {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if !each(record.Value) {
				return nil
			}
		}
	}
}

func (t *kafkaTopic) count(ctx context.Context) (int64, error) {
	ends, err := t.admin.ListEndOffsets(ctx, t.name)
	if err != nil {
		return 0, err
	}
	end, found := ends.Lookup(t.name, 0)
	if !found {
		return 0, cmp.Or(ends.Error(), fmt.Errorf("topic %s has no partition", t.name))
	}
	return end.Offset, end.Err
}

func (t *kafkaTopic) drop(ctx context.Context) error {
	for _, producer := range t.writers {
		producer.Close()
	}
	_, err := t.admin.DeleteTopic(ctx, t.name)
	return err
}
