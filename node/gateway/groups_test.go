package gateway_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tarnstore/tarn/node"
	"github.com/tarnstore/tarn/rpc/client"
)

func member(options ...kgo.Opt) []kgo.Opt {
	return append(options, kgo.ConsumerGroup("g"), kgo.ConsumeTopics("s"), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(100*time.Millisecond))
}

func TestAGroupSharesItsPositionsWithTheSDK(t *testing.T) {
	s := start(t, "CREATE STREAM s (n INT); INSERT INTO s VALUES (0), (1), (2), (3), (4)")
	c := s.client(member()...)
	s.check(c.CommitRecords(s.ctx, s.poll(c, 2)...))
	s.equal(s.sql("SHOW GROUPS"), []string{"g s 3 1"})
	if _, err := s.sdk.Exec(s.ctx, "DROP GROUP g ON s"); err == nil {
		t.Error("a group with a member was dropped")
	}
	c.Close()

	sub, err := s.sdk.Subscribe(s.ctx, "s", client.InGroup("g"))
	s.check(err)
	read, err := sub.Poll(s.ctx, 1)
	s.check(err)
	s.equal(read[0].Offset, 2)
	admin, back := kadm.NewClient(s.client()), kadm.Offsets{}
	back.Add(kadm.Offset{Topic: "s", At: 1, Metadata: "a note"})
	s.refused(admin.CommitAllOffsets(s.ctx, "g", back), kerr.UnknownMemberID)
	s.check(sub.Commit(s.ctx))
	s.check(sub.Close(s.ctx))
	c = s.client(member()...)
	s.equal(texts(s.poll(c, 1)), []string{`{"n":3}`})
	s.refused(admin.CommitAllOffsets(s.ctx, "g", back), kerr.UnknownMemberID)
	c.Close()

	s.check(admin.CommitAllOffsets(s.ctx, "g", back))
	fetched, err := admin.FetchOffsets(s.ctx, "g")
	s.check(err)
	s.equal([]any{fetched["s"][0].At, fetched["s"][0].Metadata}, []any{1, "a note"})
	listed, err := admin.ListGroups(s.ctx)
	s.check(err)
	s.equal(listed["g"].State, "Empty")
	_, err = admin.DeleteGroup(s.ctx, "g")
	s.check(err)
	s.equal(len(s.sql("SHOW GROUPS")), 0)
}

func TestMembersShareThePartitions(t *testing.T) {
	for _, balancer := range []kgo.GroupBalancer{kgo.CooperativeStickyBalancer(), kgo.RangeBalancer()} {
		t.Run(balancer.ProtocolName(), func(t *testing.T) {
			s := start(t, "CREATE STREAM s (n INT) WITH ('partitions' = '4')")
			admin := kadm.NewClient(s.client())
			shares := func(want string) {
				s.until("the members have "+want, func() bool {
					described, err := admin.DescribeGroups(s.ctx, "g")
					s.check(err)
					var counts []int
					for _, m := range described["g"].Members {
						if assigned, ok := m.Assigned.AsConsumer(); ok && len(assigned.Topics) > 0 {
							counts = append(counts, len(assigned.Topics[0].Partitions))
						}
					}
					return fmt.Sprint(counts) == want
				})
			}
			first := s.client(member(kgo.Balancers(balancer))...)
			shares("[4]")
			s.client(member(kgo.Balancers(balancer))...)
			shares("[2 2]")
			_, err := admin.DeleteGroup(s.ctx, "g")
			s.refused(err, kerr.NonEmptyGroup)
			first.Close()
			shares("[4]")
		})
	}
}

func (w wire) initProducer(name string, timeout time.Duration) sender {
	w.Helper()
	answer := ask[*kmsg.InitProducerIDResponse](w, 4, &kmsg.InitProducerIDRequest{TransactionalID: &name, TransactionTimeoutMillis: int32(timeout.Milliseconds()), ProducerID: -1, ProducerEpoch: -1})
	w.code(answer.ErrorCode, nil)
	return sender{answer.ProducerID, answer.ProducerEpoch, &name}
}

func (w wire) begin(p sender) int16 {
	w.Helper()
	return ask[*kmsg.AddOffsetsToTxnResponse](w, 3, &kmsg.AddOffsetsToTxnRequest{TransactionalID: *p.txnID, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "g"}).ErrorCode
}

func (w wire) intend(p sender, offset int64) int16 {
	w.Helper()
	topics := []kmsg.TxnOffsetCommitRequestTopic{{Topic: "s", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}}
	request := &kmsg.TxnOffsetCommitRequest{TransactionalID: *p.txnID, ProducerID: p.id, ProducerEpoch: p.epoch, Group: "g", Generation: -1, Topics: topics}
	return ask[*kmsg.TxnOffsetCommitResponse](w, 3, request).Topics[0].Partitions[0].ErrorCode
}

func (w wire) end(p sender, commit bool) int16 {
	w.Helper()
	return ask[*kmsg.EndTxnResponse](w, 3, &kmsg.EndTxnRequest{TransactionalID: *p.txnID, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit}).ErrorCode
}

func (w wire) position() kmsg.OffsetFetchResponseTopicPartition {
	w.Helper()
	request := &kmsg.OffsetFetchRequest{Group: "g", RequireStable: true, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "s", Partitions: []int32{0}}}}
	return ask[*kmsg.OffsetFetchResponse](w, 7, request).Topics[0].Partitions[0]
}

func TestATransactionCommitsRowsAndPositionsTogether(t *testing.T) {
	s := start(t, "CREATE STREAM s (n INT); CREATE TABLE t (n INT PRIMARY KEY) WITH ('bucket' = '2')")
	w := s.dial()
	p := w.initProducer("a", time.Minute)
	s.code(w.store(p, "s", 0, `{"n":0}`).ErrorCode, kerr.InvalidTxnState)
	for i, commit := range []bool{false, true} {
		s.code(w.begin(p), nil)
		for _, topic := range []string{"s", "t"} {
			s.code(w.store(p, topic, int32(2*i), fmt.Sprintf(`{"n":%d}`, i), fmt.Sprintf(`{"n":%d}`, 10+i)).ErrorCode, nil)
		}
		s.equal(w.position().Offset, -1)
		s.code(w.intend(p, int64(5+i)), nil)
		s.code(w.position().ErrorCode, kerr.UnstableOffsetCommit)
		s.equal(s.sql("SELECT count(*) FROM s"), []int{0})
		// As Flink does after a restart.
		s.code(s.dial().end(p, commit), nil)
		s.code(s.dial().end(p, commit), nil)
		s.code(w.end(p, !commit), kerr.InvalidTxnState)
	}
	s.code(w.end(sender{id: 1, txnID: new("forgotten")}, true), kerr.InvalidTxnState)
	s.equal([]any{s.sql("SELECT n, _offset FROM s"), s.sql("SELECT n FROM t ORDER BY n"), w.position().Offset}, "[[1 0 11 1] [1 11] 6]")
}

func TestALaterProducerOrTheTimeoutEndsATransaction(t *testing.T) {
	s := start(t, "CREATE STREAM s (n INT)")
	w := s.dial()
	old := w.initProducer("a", time.Minute)
	s.code(w.begin(old), nil)
	s.code(w.store(old, "s", 0, `{"n":1}`).ErrorCode, nil)
	s.code(w.intend(old, 1), nil)
	p := w.initProducer("a", 2*time.Second)
	s.equal([]any{old.epoch, p.epoch, p.id == old.id, w.position().ErrorCode}, []any{0, 1, true, 0})
	s.code(w.store(old, "s", 1, `{"n":1}`).ErrorCode, kerr.InvalidProducerEpoch)
	s.code(w.end(old, true), kerr.ProducerFenced)

	s.code(w.begin(p), nil)
	w.store(p, "s", 0, `{"n":2}`) // on a slow machine even this is too late
	w.intend(p, 2)
	s.until("the transaction has expired", func() bool { return w.position().ErrorCode == 0 })
	s.code(w.store(p, "s", 1, `{"n":3}`).ErrorCode, kerr.InvalidProducerEpoch)
	s.code(w.begin(p), kerr.ProducerFenced)
	s.code(w.end(p, true), kerr.ProducerFenced)

	p = w.initProducer("a", time.Minute)
	s.code(w.begin(p), nil)
	s.code(w.store(p, "s", 0, `{"n":4}`).ErrorCode, nil)
	s.code(w.end(p, true), nil)
	s.equal([]any{s.sql("SELECT n FROM s"), w.position().Offset}, "[[4] -1]")
}

func TestWhatAnAbortedTransactionStagedCountsForNoLaterOne(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.addNode(node.Config{Kafka: "127.0.0.1:0"})
	s.addNode(node.Config{})
	s.connect()
	s.sql("CREATE TABLE t (n INT PRIMARY KEY) WITH ('bucket' = '2', 'replicas' = '1')")
	s.until("each node has a bucket", func() bool {
		buckets := strings.Join(s.sql("SHOW BUCKETS FROM t"), " ")
		return strings.Count(buckets, s.nodes[0].Address()) == 2 && strings.Count(buckets, s.nodes[1].Address()) == 2
	})
	var rows []string
	for n := range 30 {
		rows = append(rows, fmt.Sprintf(`{"n":%d}`, n))
	}
	w := s.dial()
	p := w.initProducer("partly", time.Minute)
	s.code(w.begin(p), nil)
	resume := s.stopNode(1)
	request := p.request("t", 0, rows...)
	request.TimeoutMillis = 1000
	s.code(ask[*kmsg.ProduceResponse](w, 9, request).Topics[0].Partitions[0].ErrorCode, kerr.RequestTimedOut)
	resume()
	s.code(w.end(p, false), nil)
	s.code(w.begin(p), nil)
	s.code(w.store(p, "t", 0, rows...).ErrorCode, nil)
	s.code(w.end(p, true), nil)
	s.equal(s.sql("SELECT count(*) FROM t"), []int{30})
}

func joinRequest(group string, padding int, topics ...string) *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{Topics: topics, UserData: make([]byte, padding)}
	return &kmsg.JoinGroupRequest{
		Group: group, InstanceID: new(fmt.Sprint(topics)), SessionTimeoutMillis: 600_000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "cooperative-sticky", Metadata: subscription.AppendTo(nil)}},
	}
}

func TestGroupsAndAnswersAreBounded(t *testing.T) {
	s := start(t, "CREATE STREAM s (n INT)")
	w := s.dial()
	join := func(group int) int16 {
		return ask[*kmsg.JoinGroupResponse](w, 7, joinRequest(fmt.Sprint(group), 2_000_000, "s")).ErrorCode
	}
	for group := range 16 {
		s.code(join(group), nil)
	}
	s.code(join(16), kerr.PolicyViolation)
	s.code(join(0), nil)
	leaving := []kmsg.LeaveGroupRequestMember{{InstanceID: new("[s]")}}
	s.code(ask[*kmsg.LeaveGroupResponse](w, 4, &kmsg.LeaveGroupRequest{Group: "1", Members: leaving}).Members[0].ErrorCode, nil)
	s.code(join(16), nil)

	noted := []kmsg.OffsetCommitRequestTopicPartition{{Metadata: new(strings.Repeat("n", 4096))}}
	commit := &kmsg.OffsetCommitRequest{Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "s", Partitions: noted}}}
	s.code(ask[*kmsg.OffsetCommitResponse](w, 7, commit).Topics[0].Partitions[0].ErrorCode, nil)
	again := slices.Repeat([]kmsg.OffsetFetchRequestTopic{{Topic: "s", Partitions: []int32{0}}}, 10_000)
	fetched := ask[*kmsg.OffsetFetchResponse](w, 7, &kmsg.OffsetFetchRequest{Group: "g", Topics: again}).Topics
	s.code(fetched[0].Partitions[0].ErrorCode, nil)
	s.code(fetched[len(again)-1].Partitions[0].ErrorCode, kerr.OffsetMetadataTooLarge)

	w.send(4, &kmsg.DescribeConfigsRequest{Resources: make([]kmsg.DescribeConfigsRequestResource, 20_000)})
	if _, err := w.readFrame(); err == nil {
		t.Error("a request with too many names was answered")
	}
}
