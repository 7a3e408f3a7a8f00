//go:build shared

package kafka

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// franz is franz-go, as doc.go describes.
func (c cluster) franz(args ...string) func(io.Reader, io.Writer) error {
	options := []kgo.Opt{kgo.SeedBrokers(strings.Split(c.brokers, ",")...), kgo.MetadataMinAge(100 * time.Millisecond)}
	return func(in io.Reader, out io.Writer) error {
		if args[0] == "consume" {
			return franzConsume(c.Context(), options, in, out)
		} else if len(args) > 1 {
			options = append(options, kgo.TransactionalID(args[1]))
		}
		client, err := kgo.NewClient(options...)
		if err != nil {
			return err
		}
		defer client.Close()
		sent := new(kgo.FirstErrPromise)
		for lines := bufio.NewScanner(in); err == nil && lines.Scan(); {
			var word string
			var from, to int
			_, _ = fmt.Sscan(lines.Text(), &word, &from, &to) // only some have numbers
			switch word {
			case "send":
				for n := from; n < to; n++ {
					client.Produce(c.Context(), &kgo.Record{Topic: "s", Key: fmt.Append(nil, "key", n%20), Value: fmt.Append(nil, n)}, sent.Promise())
				}
			case "flush":
				err = cmp.Or(client.Flush(c.Context()), sent.Err())
			case "begin":
				err = client.BeginTransaction()
			case "position":
				err = franzPosition(c.Context(), client, args[1], int64(from))
			default:
				err = cmp.Or(client.Flush(c.Context()), client.EndTransaction(c.Context(), word == "commit"))
			}
			if err == nil {
				_, err = fmt.Fprintln(out, "done")
			}
		}
		return err
	}
}

// franzPosition makes the request itself, since the library has a call only for a group that it is a member of.
func franzPosition(ctx context.Context, client *kgo.Client, name string, offset int64) error {
	id, epoch, err := client.ProducerID(ctx)
	if err != nil {
		return err
	}
	topics := []kmsg.TxnOffsetCommitRequestTopic{{Topic: "s", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}}
	response, err := (&kmsg.TxnOffsetCommitRequest{TransactionalID: name, ProducerID: id, ProducerEpoch: epoch, Group: "txn", Generation: -1, Topics: topics}).RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

func franzConsume(ctx context.Context, options []kgo.Opt, in io.Reader, out io.Writer) error {
	held := 0
	noting := func(sign int) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			held += sign * len(partitions["s"])
			_, _ = fmt.Fprintln(out, "holds", held) // the story would wait in vain
		}
	}
	client, err := kgo.NewClient(append(options, kgo.ConsumerGroup("g"), kgo.ConsumeTopics("s"), kgo.HeartbeatInterval(200*time.Millisecond), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.GreedyAutoCommit(), kgo.AutoCommitInterval(100*time.Millisecond), kgo.FetchMaxWait(500*time.Millisecond),
		kgo.OnPartitionsAssigned(noting(1)), kgo.OnPartitionsRevoked(noting(-1)), kgo.OnPartitionsLost(noting(-1)))...)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, in)
		cancel()
	}()
	for err == nil {
		fetches := client.PollFetches(ctx)
		if err = fetches.Err(); ctx.Err() != nil {
			return nil
		}
		for _, r := range fetches.Records() {
			_, _ = fmt.Fprintf(out, "read %s\n", r.Value) // likewise
		}
	}
	return err
}
