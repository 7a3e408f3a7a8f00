package gateway_test

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/tarnstore/tarn/node"
	"github.com/tarnstore/tarn/rpc/client"
)

func TestTopicsAreMadeChangedAndDropped(t *testing.T) {
	s := start(t, "CREATE TABLE t (id INT PRIMARY KEY)")
	admin := kadm.NewClient(s.client())
	create := func(name string, replicas int16, setting string) error {
		configs := map[string]*string{}
		if key, value, found := strings.Cut(setting, "="); found {
			configs[key] = &value
		}
		made, err := admin.CreateTopic(s.ctx, 2, replicas, configs, name)
		if err != nil {
			return fmt.Errorf("%w: %s", err, made.ErrMessage)
		}
		return nil
	}
	s.check(create("shop.orders-1", -1, "retention.ms=3600000"))
	s.refused(create("shop.ORDERS-1", -1, ""), kerr.TopicAlreadyExists)
	s.refused(create("a.b.c", -1, ""), kerr.InvalidTopicException)
	s.refused(create("a`; DROP TABLE t; --", -1, ""), kerr.InvalidTopicException)
	s.refused(create("a", 2, ""), kerr.InvalidReplicationFactor)
	for _, setting := range []string{"cleanup.policy=compact", "retention.bytes=5", "segment.ms=1", "min.insync.replicas=3", "retention.ms=1' --"} {
		s.refused(create("a", 3, setting), kerr.InvalidConfig, strings.Split(setting, "=")[0])
	}
	_, err := admin.ValidateCreateTopics(s.ctx, 1, 1, nil, "tried")
	s.check(err)

	raised, err := admin.UpdatePartitions(s.ctx, 3, "shop.orders-1", "t")
	s.check(cmp.Or(err, raised["shop.orders-1"].Err))
	s.refused(raised["t"].Err, kerr.InvalidPartitions)
	altered, err := admin.AlterTopicConfigs(s.ctx, []kadm.AlterConfig{{Name: "compression.type", Value: new("zstd")}, {Name: "retention.ms", Value: new("60000")}}, "shop.orders-1", "t")
	s.check(cmp.Or(err, altered[0].Err, altered[1].Err))
	s.equal(s.sql("SHOW STREAMS FROM shop"), []string{"orders-1 3 <nil> low-latency zstd 3"})
	described, err := admin.DescribeTopicConfigs(s.ctx, "t")
	if s.check(err); !slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == "retention.ms" && *c.Value == "60000" }) {
		t.Errorf("got %+v", described)
	}
	topics, err := admin.ListTopics(s.ctx)
	s.check(err)
	s.equal(topics.Names(), []string{"shop.orders-1", "t"})
	_, err = admin.DeleteTopic(s.ctx, "shop.orders-1")
	s.check(err)
	s.equal(len(s.sql("SHOW STREAMS FROM shop")), 0)
}

func TestOnlyFittingColumnsCanBeRaw(t *testing.T) {
	s := start(t, rawStream+"; CREATE STREAM text (time TIMESTAMP, value STRING NOT NULL, key STRING, headers ARRAY<STRUCT<k: STRING, v: STRING>>) WITH ('kafka.format' = 'raw')")
	for _, sql := range []string{
		"CREATE STREAM a (value BINARY) WITH ('kafka.format' = 'raw')", "CREATE STREAM a WITH ('kafka.format' = 'json')", "ALTER STREAM s DROP COLUMN headers",
		"CREATE TABLE a (key BINARY PRIMARY KEY) WITH ('kafka.format' = 'raw')", "ALTER STREAM s SET ('schema.evolution' = 'add-columns')",
	} {
		if _, err := s.sdk.Exec(s.ctx, sql); !errors.Is(err, client.ErrInvalid) || !strings.Contains(err.Error(), "raw") {
			t.Errorf("%s: %v", sql, err)
		}
	}
	for value, want := range map[string]*kerr.Error{"é": nil, "\xff": kerr.InvalidRecord, "null": kerr.InvalidRecord} {
		s.code(s.dial().store(sender{id: -1}, "text", 0, value).ErrorCode, want)
	}
	s.equal(texts(s.consume("text", 1)), []string{"é"})
}

func TestASecureGatewayKeepsToTheGrants(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.addNode(node.Config{Kafka: "127.0.0.1:0", Secure: true})
	ca, caErr := os.ReadFile(filepath.Join(s.dir, "ca.pem"))
	token, err := os.ReadFile(filepath.Join(s.dir, "admin.token"))
	s.check(errors.Join(caErr, err))
	s.connect(client.WithCA(ca), client.WithToken(string(token)))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	s.options = []kgo.Opt{kgo.DialTLSConfig(&tls.Config{RootCAs: roots}), kgo.RequestRetries(0), kgo.UnknownTopicRetries(0)}
	as := func(token string, options ...kgo.Opt) *kgo.Client {
		return s.client(append(options, kgo.SASL(plain.Auth{User: "any", Pass: token}.AsMechanism()))...)
	}
	s.sql("CREATE STREAM s (n INT); CREATE TABLE t (n INT PRIMARY KEY); CREATE STREAM hidden (n INT)")
	writer, reader, stranger := s.sql("CREATE USER w")[0], s.sql("CREATE USER r")[0], s.sql("CREATE USER x")[0]
	s.sql("GRANT editor ON s TO w; GRANT editor ON t TO w; GRANT viewer ON s TO r")

	s.refused(as("wrong").Ping(s.ctx), kerr.SaslAuthenticationFailed)
	if s.client().Ping(s.ctx) == nil {
		t.Error("a client did without signing in")
	}
	w := as(writer, kgo.TransactionalID("a"))
	s.check(w.BeginTransaction())
	s.check(cmp.Or(s.produce(w, "s", `{"n":1}`), s.produce(w, "t", `{"n":1}`), w.EndTransaction(s.ctx, kgo.TryCommit)))
	s.equal(s.sql("SELECT n FROM t"), []int{1})
	s.refused(s.produce(as(reader), "s", `{"n":2}`), kerr.TopicAuthorizationFailed)
	s.refused(s.produce(as(reader), "hidden", `{"n":2}`), kerr.UnknownTopicOrPartition)
	intrude := func(topic string) int16 {
		joined, err := joinRequest("g", 0, topic).RequestWith(s.ctx, as(stranger))
		s.check(err)
		return joined.ErrorCode
	}
	s.code(intrude("s"), nil) // which to that user is a topic yet to be made
	r := as(reader, member()...)
	s.check(r.CommitRecords(s.ctx, s.poll(r, 1)...))
	s.code(intrude("s"), kerr.GroupAuthorizationFailed)
	s.code(intrude("nothing"), kerr.GroupAuthorizationFailed)

	admin, outsider := kadm.NewClient(as(reader)), kadm.NewClient(as(stranger))
	topics, err := admin.ListTopics(s.ctx)
	s.check(err)
	s.equal(topics.Names(), []string{"s"})
	_, err = admin.CreateTopic(s.ctx, 1, 1, nil, "new")
	s.refused(err, kerr.TopicAuthorizationFailed)
	_, err = admin.DeleteTopic(s.ctx, "s")
	s.refused(err, kerr.TopicAuthorizationFailed)
	_, err = outsider.DescribeGroups(s.ctx, "g")
	s.refused(err, kerr.GroupAuthorizationFailed)
	groups, listErr := outsider.ListGroups(s.ctx)
	offsets, err := outsider.FetchOffsets(s.ctx, "g")
	s.check(errors.Join(listErr, err))
	s.equal(len(groups)+len(offsets), 0)

	plainWriter := as(writer)
	s.check(s.produce(plainWriter, "s", `{"n":3}`))
	fetcher := as(reader).SeedBrokers()[0]
	fetch := func() int16 {
		fetched, err := fetcher.Request(s.ctx, fetchRequest(0, 0))
		s.check(err)
		return fetched.(*kmsg.FetchResponse).Topics[0].Partitions[0].ErrorCode
	}
	s.code(fetch(), nil)
	s.sql("REVOKE editor ON s FROM w; REVOKE viewer ON s FROM r")
	s.refused(s.produce(plainWriter, "s", `{"n":5}`), kerr.UnknownTopicOrPartition)
	s.code(fetch(), kerr.UnknownTopicOrPartition)
}

func TestABadRequestEndsOnlyItsConnection(t *testing.T) {
	s := start(t, rawStream)
	good, sized := s.dial(), func(size uint32, rest ...byte) []byte {
		return append(binary.BigEndian.AppendUint32(nil, size), rest...)
	}
	cut := frame(9, sender{id: -1}.request("s", 0, "a"))
	for _, bad := range [][]byte{
		[]byte("GET / HTTP/1.1\r\n\r\n"), sized(101<<20, 0, 0), sized(3<<20, 0, 3), sized(2, 0, 3), sized(uint32(len(cut)-14), cut[4:len(cut)-10]...),
		frame(3, fetchRequest(0, 0)), frame(0, new(kmsg.DescribeACLsRequest)),
	} {
		w := s.dial()
		_, err := w.Write(bad)
		s.check(err)
		if _, err := w.readFrame(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%q got %v", bad, err)
		}
	}
	damaged := sender{id: -1}.request("s", 0, "a")
	damaged.Topics[0].Partitions[0].Records[65]++
	s.code(ask[*kmsg.ProduceResponse](good, 9, damaged).Topics[0].Partitions[0].ErrorCode, kerr.CorruptMessage)
	s.code(good.store(sender{id: -1}, "s", 0, strings.Repeat("x", 17<<20)).ErrorCode, kerr.MessageTooLarge)
	s.code(good.store(sender{id: -1}, "s", 0, "a").ErrorCode, nil)
	future := &kmsg.ApiVersionsRequest{}
	good.send(99, future)
	future.Version = 0
	s.code(receive[*kmsg.ApiVersionsResponse](good, future).ErrorCode, kerr.UnsupportedVersion)
	s.equal(s.sql("SELECT count(*) FROM s"), []int{1})
}

// A panic would end the process, so the node must outlast any request.
func FuzzRequests(f *testing.F) {
	s := &scene{TB: f, ctx: f.Context()}
	s.addNode(node.Config{Kafka: "127.0.0.1:0"})
	s.connect()
	s.sql(rawStream + "; CREATE TABLE t (id INT PRIMARY KEY)")
	for _, api := range ask[*kmsg.ApiVersionsResponse](s.dial(), 0, new(kmsg.ApiVersionsRequest)).ApiKeys {
		for _, version := range []int16{api.MinVersion, api.MaxVersion} {
			request := kmsg.RequestForKey(api.ApiKey)
			populate(request)
			f.Add(frame(version, request)[4:])
		}
	}
	f.Add(frame(9, sender{id: 1}.request("t", 0, `{"id":1}`))[4:])
	f.Fuzz(func(t *testing.T, request []byte) {
		own := *s
		own.TB = t
		w := own.dial()
		_, _ = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(request))), request...)) // it may have hung up
		own.check(w.SetDeadline(time.Now().Add(50 * time.Millisecond)))
		_, _ = w.readFrame() // some requests wait, and some get no answer
		own.code(ask[*kmsg.ApiVersionsResponse](own.dial(), 0, new(kmsg.ApiVersionsRequest)).ErrorCode, nil)
	})
}

// populate gives every list one item, and every name that of the table.
func populate(request kmsg.Request) {
	var fill func(reflect.Value)
	fill = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem())
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0))
		case reflect.String:
			v.SetString("t")
		case reflect.Struct:
			for field, value := range v.Fields() {
				if field.IsExported() {
					fill(value)
				}
			}
		}
	}
	fill(reflect.ValueOf(request).Elem())
}
