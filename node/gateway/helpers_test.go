package gateway_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tarnstore/tarn/node"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/kafka"
	"github.com/tarnstore/tarn/rpc/kafka/records"
)

const patience = time.Minute

// scene is some nodes in this process. The first has a gateway.
type scene struct {
	testing.TB
	ctx     context.Context
	nodes   []*node.Node
	configs []node.Config
	dir     string // the first node's
	sdk     *client.Client
	options []kgo.Opt
}

func newScene(t testing.TB) *scene {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return &scene{TB: t, ctx: ctx}
}

func start(t *testing.T, sql string) *scene {
	t.Parallel()
	s := newScene(t)
	s.addNode(node.Config{Kafka: "127.0.0.1:0"})
	s.connect()
	s.sql(sql)
	return s
}

func (s *scene) addNode(config node.Config) {
	config.Dir, config.Listen, config.Logger = s.TempDir(), "127.0.0.1:0", slog.New(slog.DiscardHandler)
	if len(s.nodes) == 0 {
		s.dir, config.Archive = config.Dir, filepath.Join(s.TempDir(), "archive")
	} else {
		config.Join = []string{s.nodes[0].Address()}
	}
	i := len(s.nodes)
	s.nodes, s.configs = append(s.nodes, nil), append(s.configs, config)
	s.Cleanup(func() { s.stopNode(i) })
	s.startNode(i)
}

func (s *scene) startNode(i int) {
	n, err := node.Start(s.ctx, s.configs[i])
	s.check(err)
	s.nodes[i] = n
	s.check(n.WaitReady(s.ctx))
}

func (s *scene) stopNode(i int) (resume func()) {
	if n := s.nodes[i]; n != nil {
		s.nodes[i] = nil
		s.check(n.Close())
	}
	return func() { s.startNode(i) }
}

func (s *scene) connect(options ...client.Option) {
	var err error
	s.sdk, err = client.Connect(s.ctx, s.nodes[0].Address(), options...)
	s.check(err)
	s.Cleanup(s.sdk.Close)
}

func (s *scene) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) equal(got, want any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Fatalf("got  %v\nwant %v", got, want)
	}
}

func (s *scene) refused(err error, want *kerr.Error, words ...string) {
	s.Helper()
	if !errors.Is(err, want) || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		s.Fatalf("got %v, want %s with %q", err, want.Message, words)
	}
}

func (s *scene) code(got int16, want *kerr.Error) {
	s.Helper()
	if kind := kerr.TypedErrorForCode(got); kind != want {
		s.Fatalf("got %v, want %v", kind, want)
	}
}

func (s *scene) until(what string, holds func() bool) {
	s.Helper()
	for !holds() {
		if s.ctx.Err() != nil {
			s.Fatalf("it never came to pass that %s", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// sql returns the last statement's rows, each as its values.
func (s *scene) sql(text string) (rows []string) {
	s.Helper()
	if text == "" {
		return nil
	}
	results, err := s.sdk.Exec(s.ctx, text)
	s.check(err)
	for _, r := range results[len(results)-1].Rows {
		rows = append(rows, strings.TrimSpace(fmt.Sprintln(r.Values()...)))
	}
	return rows
}

func (s *scene) client(options ...kgo.Opt) *kgo.Client {
	own := []kgo.Opt{kgo.SeedBrokers(s.nodes[0].KafkaAddress()), kgo.MetadataMinAge(10 * time.Millisecond), kgo.FetchMaxWait(200 * time.Millisecond), kgo.ProducerLinger(0)}
	c, err := kgo.NewClient(slices.Concat(own, s.options, options)...)
	s.check(err)
	s.Cleanup(c.Close)
	return c
}

func (s *scene) produce(c *kgo.Client, topic string, values ...string) error {
	var all []*kgo.Record
	for _, value := range values {
		all = append(all, &kgo.Record{Topic: topic, Value: []byte(value)})
	}
	return c.ProduceSync(s.ctx, all...).FirstErr()
}

func (s *scene) poll(c *kgo.Client, count int) (all []*kgo.Record) {
	s.Helper()
	for len(all) < count {
		fetches := c.PollRecords(s.ctx, count-len(all))
		s.check(fetches.Err())
		all = append(all, fetches.Records()...)
	}
	return all
}

func (s *scene) consume(topic string, count int, options ...kgo.Opt) []*kgo.Record {
	s.Helper()
	return s.poll(s.client(append(options, kgo.ConsumeTopics(topic))...), count)
}

func texts(all []*kgo.Record) (list []string) {
	for _, r := range all {
		list = append(list, strings.TrimPrefix(fmt.Sprintf("%s %s", r.Key, r.Value), " "))
	}
	return list
}

// wire is a connection whose requests are made by hand.
type wire struct {
	*scene
	net.Conn
}

func (s *scene) dial() wire { return s.dialAt(s.nodes[0].KafkaAddress()) }

func (s *scene) dialAt(address string) wire {
	conn, err := net.Dial("tcp", address)
	s.check(err)
	s.Cleanup(func() { _ = conn.Close() })
	s.check(conn.SetDeadline(time.Now().Add(patience)))
	return wire{s, conn}
}

// laggard is a node that leads nothing, and whose catalog hears of no change.
type laggard struct {
	kafka.Node
	sdk *client.Client
}

func (l laggard) Client(context.Context) (*client.Client, error) { return l.sdk, nil }
func (laggard) Altered(_, _ uint64) bool                         { return false }
func (laggard) Route(uint64) kafka.Route                         { return kafka.Route{Leader: 1} }

// dialLaggard connects to a gateway that keeps its first view of each topic.
func (s *scene) dialLaggard() wire {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	var serving sync.WaitGroup
	s.Cleanup(serving.Wait)
	server := kafka.NewServer(kafka.Config{Node: laggard{sdk: s.sdk}, Logger: slog.New(slog.DiscardHandler)})
	serving.Go(func() { server.Serve(s.ctx, listener) })
	return s.dialAt(listener.Addr().String())
}

func frame(version int16, request kmsg.Request) []byte {
	request.SetVersion(version)
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, request, 7)
}

func (w wire) send(version int16, request kmsg.Request) {
	w.Helper()
	_, err := w.Write(frame(version, request))
	w.check(err)
}

func (w wire) readFrame() ([]byte, error) {
	size := make([]byte, 4)
	if _, err := io.ReadFull(w, size); err != nil {
		return nil, err
	}
	body := make([]byte, binary.BigEndian.Uint32(size))
	_, err := io.ReadFull(w, body)
	return body, err
}

func receive[Response kmsg.Response](w wire, request kmsg.Request) Response {
	w.Helper()
	body, err := w.readFrame()
	w.check(err)
	if body = body[4:]; request.IsFlexible() && request.Key() != int16(kmsg.ApiVersions) {
		body = body[1:]
	}
	response := request.ResponseKind()
	w.check(response.ReadFrom(body))
	return response.(Response)
}

func ask[Response kmsg.Response](w wire, version int16, request kmsg.Request) Response {
	w.Helper()
	w.send(version, request)
	return receive[Response](w, request)
}

// sender is a producer whose sequences are chosen by hand.
type sender struct {
	id    int64
	epoch int16
	txnID *string
}

// request takes "null" for a null value.
func (p sender) request(topic string, sequence int32, values ...string) *kmsg.ProduceRequest {
	var b records.Builder
	for _, value := range values {
		r := records.Record{Value: []byte(value), Time: 1}
		if value == "null" {
			r.Value = nil
		}
		b.Add(0, &r)
	}
	b.End()
	be := binary.BigEndian
	be.PutUint64(b.Data[43:], uint64(p.id))
	be.PutUint16(b.Data[51:], uint16(p.epoch))
	if be.PutUint32(b.Data[53:], uint32(sequence)); p.txnID != nil {
		b.Data[22] |= 0x10
	}
	be.PutUint32(b.Data[17:], crc32.Checksum(b.Data[21:], crc32.MakeTable(crc32.Castagnoli)))
	return &kmsg.ProduceRequest{
		TransactionID: p.txnID, Acks: -1, TimeoutMillis: 60_000,
		Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: b.Data}}}},
	}
}

func (w wire) store(p sender, topic string, sequence int32, values ...string) kmsg.ProduceResponseTopicPartition {
	w.Helper()
	return ask[*kmsg.ProduceResponse](w, 9, p.request(topic, sequence, values...)).Topics[0].Partitions[0]
}
