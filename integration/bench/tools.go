package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

const produced, consumed = "produced per s", "consumed per s"

var (
	producerRate = regexp.MustCompile(`records sent, ([\d.]+) records/sec.* 99th`)
	// The last column leaves out the time to join the group, which Kafka delays on purpose.
	consumerRate = regexp.MustCompile(`, ([\d.]+)\n$`)
)

// kafkaTools runs Kafka's own performance tools, with the client's defaults, on a topic of three partitions.
// A run takes a count of records and not a time, since the tools do.
func kafkaTools(size, count int) func(context.Context, *contestant) (trial, error) {
	return func(ctx context.Context, c *contestant) (trial, error) {
		classPath, err := installKafka(ctx)
		if err != nil {
			return trial{}, err
		}
		connection, err := (&kafkaCluster{brokers: c.brokers}).connect()
		if err != nil {
			return trial{}, err
		}
		admin := kadm.NewClient(connection)
		rateOf := func(ctx context.Context, rate *regexp.Regexp, args string) (float64, error) {
			args = fmt.Sprintf("%s --bootstrap-server %s --num-records %d", args, strings.Join(c.brokers, ","), count)
			cmd := exec.CommandContext(ctx, "java", slices.Concat([]string{"-Xmx512M", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", classPath}, strings.Fields(args))...)
			out, err := cmd.Output()
			found := rate.FindSubmatch(out)
			if err != nil || found == nil || strings.Contains(string(out), "WARNING") {
				return 0, fmt.Errorf("%s: %v\n%s", args, err, out)
			}
			return strconv.ParseFloat(string(found[1]), 64)
		}
		run := func(ctx context.Context, _ time.Duration) (figures, error) {
			topic, got := newName(), figures{}
			_, err := admin.CreateTopic(ctx, 3, nodes, c.topicConfig, topic)
			if err == nil { // a first batch that comes before its partition's leader would hold Kafka up
				err = c.cluster.until(ctx, func(ctx context.Context) error { return expectRecords(ctx, admin, topic, 0) })
			}
			if err == nil {
				got[produced], err = rateOf(ctx, producerRate, fmt.Sprintf("org.apache.kafka.tools.ProducerPerformance --topic %s --record-size %d --throughput -1", topic, size))
			}
			if err == nil {
				err = expectRecords(ctx, admin, topic, int64(count))
			}
			if err == nil {
				got[consumed], err = rateOf(ctx, consumerRate, "org.apache.kafka.tools.ConsumerPerformance --timeout 60000 --topic "+topic)
			}
			_, deleteErr := admin.DeleteTopic(ctx, topic)
			return got, errors.Join(err, deleteErr)
		}
		return trial{run: run, close: func(context.Context) error { admin.Close(); return nil }}, nil
	}
}

func expectRecords(ctx context.Context, admin *kadm.Client, topic string, want int64) error {
	ends, err := admin.ListEndOffsets(ctx, topic)
	var got int64
	ends.Each(func(end kadm.ListedOffset) { got += end.Offset })
	if err = errors.Join(err, ends.Error()); err == nil && got != want {
		err = fmt.Errorf("the topic has %d records, and should have %d", got, want)
	}
	return err
}
