package auth_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/peer"
	"github.com/tarnstore/tarn/rpc/wire"
)

func everyCall() (methods []protoreflect.MethodDescriptor) {
	protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		for i := 0; i < file.Services().Len() && strings.HasPrefix(string(file.Package()), "tarn."); i++ {
			for all, j := file.Services().Get(i).Methods(), 0; j < all.Len(); j++ {
				methods = append(methods, all.Get(j))
			}
		}
		return true
	})
	return methods
}

func pathOf(m protoreflect.MethodDescriptor) string {
	return fmt.Sprintf("/%s/%s", m.Parent().FullName(), m.Name())
}

func (s *site) signed(user string, more ...string) context.Context {
	return metadata.AppendToOutgoingContext(s.Context(), append(more, "authorization", "Bearer "+s.tokens[user])...)
}

// attempt makes a call whose request names a dataset, wherever it can, and returns the first answer's code.
func attempt(ctx context.Context, channel *grpc.ClientConn, m protoreflect.MethodDescriptor, d *pb.Dataset) pb.Code {
	request, shard := dynamicpb.NewMessage(m.Input()), protoreflect.ValueOf((&pb.ShardRef{Cluster: d.Cluster, Shard: d.Partitions[0].Shard}).ProtoReflect())
	for name, set := range map[protoreflect.Name]func(protoreflect.FieldDescriptor){
		"shard": func(f protoreflect.FieldDescriptor) {
			if f.Message() != nil {
				request.Set(f, shard)
			}
		},
		"stream": func(f protoreflect.FieldDescriptor) { request.Set(f, protoreflect.ValueOf(d.Id)) },
		"shards": func(f protoreflect.FieldDescriptor) {
			request.Mutable(f).List().Append(protoreflect.ValueOf(d.Partitions[0].Shard))
		},
		"commit": func(f protoreflect.FieldDescriptor) {
			if f.Kind() == protoreflect.BoolKind {
				request.Set(f, protoreflect.ValueOf(true))
			}
		},
		"open": func(f protoreflect.FieldDescriptor) {
			request.Mutable(f).List().Append(protoreflect.ValueOf((&pb.Cursor{Shard: shard.Message().Interface().(*pb.ShardRef)}).ProtoReflect()))
		},
	} {
		if f := m.Input().Fields().ByName(name); f != nil {
			set(f)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	call := must(channel.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, pathOf(m)))
	_, _ = call.SendMsg(request), call.CloseSend() // the answer tells of a failure
	return pb.ErrorOf(call.RecvMsg(dynamicpb.NewMessage(m.Output()))).GetCode()
}

func TestEveryCallHasAPermissionAndIsGuardedByIt(t *testing.T) {
	s := start(t, "stranger", "viewer")
	s.exec("CREATE TABLE t (k INT PRIMARY KEY); GRANT viewer ON t TO viewer")
	plain, encrypted := s.channel(nil), s.channel(s.tls())
	d := must(pb.NewTarnClient(encrypted).LookupDataset(s.signed("admin"), &pb.LookupDatasetRequest{Name: "t"}))
	forAnyUser := []string{"Ping", "LookupDataset", "Execute", "Status", "ListJobs", "OpenTransactor"}
	forViewers := []string{"LookupOffsets", "Subscribe", "Get", "GetEach", "Scan", "SyncGroup", "Rejects", "InspectJob", "JobRejects"}
	forOwners, calls := []string{"ChangeNode", "Scrub"}, everyCall()
	if len(calls) != auth.PermissionCount() {
		t.Errorf("there are %d calls, and %d permissions", len(calls), auth.PermissionCount())
	}
	for _, m := range calls {
		name := string(m.Name())
		expect := func(who string, got pb.Code, want ...pb.Code) {
			refused := got == pb.Code_CODE_UNAUTHENTICATED || got == pb.Code_CODE_FORBIDDEN
			if len(want) > 0 && got != want[0] || len(want) == 0 && refused {
				t.Errorf("%s: %s gets %v, want %v", pathOf(m), who, got, want)
			}
		}
		if !auth.Declares(pathOf(m)) {
			t.Errorf("%s has no declared permission", pathOf(m))
		}
		expect("a call without a token", attempt(t.Context(), encrypted, m, d), pb.Code_CODE_UNAUTHENTICATED)
		expect("a call without TLS", attempt(s.signed("admin"), plain, m, d), pb.Code_CODE_UNAUTHENTICATED)
		stranger, viewer := attempt(s.signed("stranger", wire.ActingKey, "0/0"), encrypted, m, d), attempt(s.signed("viewer"), encrypted, m, d)
		switch {
		case m.ParentFile().Package() == "tarn.peer.v1" || name == "Settle" || name == "LookupFloor":
			expect("the admin", attempt(s.signed("admin"), encrypted, m, d), pb.Code_CODE_UNAUTHENTICATED)
		case slices.Contains(forAnyUser, name):
			expect("a stranger", stranger)
		case slices.Contains(forOwners, name):
			expect("a viewer", viewer, pb.Code_CODE_FORBIDDEN)
		case slices.Contains(forViewers, name):
			expect("a stranger", stranger, pb.Code_CODE_NOT_FOUND)
			expect("a viewer", viewer)
		default:
			expect("a stranger", stranger, pb.Code_CODE_NOT_FOUND)
			expect("a viewer", viewer, pb.Code_CODE_FORBIDDEN)
		}
	}
}

func TestOnlyANodeGetsALink(t *testing.T) {
	s := start(t)
	for _, dial := range []wire.Dialer{wire.DialTCP, wire.Secured(wire.DialTCP, s.tls())} {
		conn := must(dial(t.Context(), s.node.Address()))
		must(io.WriteString(conn, peer.LinkStart))
		if _, err := conn.Read(make([]byte, 1)); err != io.EOF && !errors.As(err, new(*net.OpError)) {
			t.Errorf("the link gives %v", err)
		}
		s.check(conn.Close())
	}
}

func TestRevokingEndsWhatIsUnderWay(t *testing.T) {
	s := start(t, "reader")
	ctx := t.Context()
	s.exec("CREATE STREAM s (text STRING); CREATE TABLE t (k INT PRIMARY KEY); CREATE USER GROUP team; GRANT editor ON DATABASE default TO team")
	s.exec("INSERT INTO s SELECT repeat('x', 1000)" + strings.Repeat("; INSERT INTO s SELECT * FROM s", 6))
	for revoke, want := range map[string]error{
		"ALTER USER GROUP team DROP reader": client.ErrNotFound, "ALTER USER reader REVOKE TOKENS": client.ErrUnauthenticated,
	} {
		s.tokens["reader"] = s.exec("ALTER USER GROUP team ADD reader; ALTER USER reader ROTATE TOKEN")
		c := s.as("reader")
		sub, producer, table := must(c.Subscribe(ctx, "t", client.FromEnd())), must(c.NewProducer(ctx, "t")), must(c.Table(ctx, "t"))
		_, followed := s.open("reader", http.MethodGet, "/v1/datasets/t/changes?from=latest&follow", "")
		must(producer.WriteSync(ctx, []any{1}))
		must(sub.Next(ctx))
		lines := bufio.NewReader(followed)
		must(lines.ReadString('\n'))
		_, _, err := table.Get(ctx, 1)
		s.check(err)
		tx := must(must(c.NewTransactor(ctx, "worker")).Begin())
		s.check(tx.Write(ctx, "t", []any{2}))
		parts := 0
		for _, err = range c.Query(ctx, "SELECT repeat(text, 1000) FROM s") {
			if parts++; parts == 1 {
				s.exec(revoke)
			}
		}
		s.expect(err, want)
		_, err = sub.Next(ctx)
		s.expect(err, want)
		_, err = producer.WriteSync(ctx, []any{3})
		s.expect(err, want)
		_, _, err = table.Get(ctx, 1)
		s.expect(err, want)
		_, err = tx.Commit(ctx)
		s.expect(err, want)
		if rest, err := io.ReadAll(lines); err == nil || !strings.HasPrefix(string(rest), `{"error":`) {
			t.Errorf("over HTTP there follows %q, and %v", rest, err)
		}
		s.await("SELECT count(*) FROM t", "1")
	}
}

func TestUsersHaveKeysProducersAndTransactorsOfTheirOwn(t *testing.T) {
	s := start(t, "first", "second")
	ctx := t.Context()
	s.exec("CREATE STREAM s (n INT NOT NULL); GRANT editor ON s TO first, second")
	var txs []*client.Tx
	for i, user := range []string{"first", "second", "first", "second"} {
		if _, answer := s.request(user, http.MethodPost, "/v1/datasets/s/rows", ""); answer != "{\"rows\":0}\n" {
			t.Fatal(answer)
		}
		producer := must(s.as(user).NewProducer(ctx, "s", client.WithIdempotencyKey("k")))
		if results := must(producer.WriteSync(ctx, []any{i % 2})); results[0].Skipped != (i >= 2) {
			t.Errorf("write %d: %+v", i, results)
		} else if i < 2 {
			txs = append(txs, must(must(s.as(user).NewTransactor(ctx, "worker")).Begin()))
			s.check(txs[i].Write(ctx, "s", []any{10}))
		}
	}
	for _, tx := range txs {
		must(tx.Commit(ctx))
	}
	s.await("SELECT sum(n) FROM s", "21")

	// A reader sees each batch's producer, and so could try to go on in its place.
	api := pb.NewTarnClient(s.channel(s.tls()))
	d := must(api.LookupDataset(s.signed("second"), &pb.LookupDatasetRequest{Name: "s"}))
	shard := &pb.ShardRef{Cluster: d.Cluster, Shard: d.Partitions[0].Shard}
	reading := must(api.Subscribe(s.signed("second")))
	s.check(reading.Send(&pb.SubscribeRequest{Open: []*pb.Cursor{{Shard: shard}}, Credit: 1 << 20}))
	h := must(batch.ParseHeader(must(reading.Recv()).Batches[:batch.HeaderSize+1]))
	if state := must(api.LookupProducer(s.signed("second"), &pb.LookupProducerRequest{Shard: shard, Producer: h.Producer[:]})); state.NextSequence != 0 {
		t.Errorf("another's producer is at %d", state.NextSequence)
	}
	next := append(make([]byte, batch.HeaderSize), 2)
	h.Sequence++
	batch.Stamp(next, h)
	writing := must(api.Produce(s.signed("second")))
	s.check(writing.Send(&pb.ProduceRequest{Shard: shard, Batch: next}))
	if _, err := writing.Recv(); pb.ErrorOf(err).GetCode() != pb.Code_CODE_PRODUCER_EXPIRED {
		t.Errorf("a write under another's producer gives %v", err)
	}
}

func TestAJobStopsWhenItsOwnerLosesARight(t *testing.T) {
	s := start(t, "owner")
	s.exec("CREATE STREAM s (n INT); CREATE STREAM copies (n INT); GRANT viewer ON s TO owner; GRANT editor ON copies TO owner; INSERT INTO s VALUES (1)")
	c := s.as("owner")
	must(c.Exec(t.Context(), "CREATE JOB j WITH ('checkpoint.interval' = '10ms') AS INSERT INTO copies SELECT * FROM s"))
	fails := func(why string) {
		s.until("the job fails with "+why, func() bool {
			_, jobs := s.request("admin", http.MethodPost, "/v1/sql", "SHOW JOBS")
			return strings.Contains(jobs, `"state":"failed"`) && strings.Contains(jobs, why)
		})
	}
	s.await("SELECT count(*) FROM copies", "1")
	s.exec("REVOKE viewer ON s FROM owner")
	fails("needs the role viewer on stream s")
	s.exec("INSERT INTO s VALUES (2); RESUME JOB j") // which makes it no more the admin's
	fails("needs the role viewer on stream s")
	s.await("SELECT count(*) FROM copies", "1")
	s.exec("GRANT viewer ON s TO owner; RESUME JOB j")
	s.await("SELECT count(*) FROM copies", "2")
	s.exec("DROP USER owner")
	fails("owner was dropped")
	s.exec("INSERT INTO s VALUES (3); CREATE OR REPLACE JOB j WITH ('checkpoint.interval' = '10ms') AS INSERT INTO copies SELECT * FROM s")
	s.await("SELECT sum(n) FROM copies", "6")
}

func TestNoRouteTellsOfWhatAUserMayNotSee(t *testing.T) {
	s := start(t, "viewer")
	s.exec(`CREATE DATABASE hidden; CREATE TABLE hidden.hidden_t (k INT PRIMARY KEY); CREATE STREAM hidden_s (k INT); CREATE STREAM shown (k INT);
		CREATE JOB hidden_j AS INSERT INTO hidden.hidden_t SELECT * FROM shown; INSERT INTO shown VALUES (NULL); GRANT viewer ON shown TO viewer`)
	s.until("the job has failed", func() bool {
		_, status := s.request("admin", http.MethodGet, "/v1/status", "")
		return strings.Contains(status, "hidden_j")
	})
	for _, path := range []string{"/metrics", "/v1/status", "/console/api/overview", "/console/api/cluster", "/console/api/jobs"} {
		_, all := s.request("admin", http.MethodGet, path, "")
		if status, some := s.request("viewer", http.MethodGet, path, ""); status != http.StatusOK || strings.Contains(some, "hidden") || !strings.Contains(all, "hidden") {
			t.Errorf("%s gives the viewer %d: %s", path, status, some)
		}
	}
	for path, want := range map[string]int{
		"/v1/datasets/shown/rows": 200, "/console/api/datasets/shown/tail": 200, "/debug/pprof/": 403, "/console/api/jobs/hidden_j": 404, "/v1/datasets/hidden_s/rows": 404,
		"/v1/datasets/hidden.hidden_t/changes": 404, "/console/api/datasets/hidden_s": 404, "/console/api/datasets/hidden_s/tail": 404,
		"/console/api/datasets/shown/versions": 200, "/console/api/datasets/hidden_s/versions": 404,
	} {
		if status, answer := s.request("viewer", http.MethodGet, path, ""); status != want {
			t.Errorf("%s gives %d: %s", path, status, answer)
		}
	}
	for path, body := range map[string]string{"/v1/datasets/shown/rows": `{"k": 1}`, "/v1/sql": "INSERT INTO shown VALUES (1)"} {
		if status, answer := s.request("viewer", http.MethodPost, path, body); status != http.StatusForbidden {
			t.Errorf("%s gives %d: %s", path, status, answer)
		}
	}
	if _, metrics := s.request("viewer", http.MethodGet, "/metrics", ""); !strings.Contains(metrics, `stream="shown"`) {
		t.Error("the viewer lacks its own stream's metrics")
	}
}

func TestAnEditorCanWriteBatchesPastItsWindow(t *testing.T) {
	s := start(t, "editor")
	s.exec("CREATE STREAM s (text STRING); GRANT editor ON s TO editor")
	_, err := must(s.as("editor").NewProducer(t.Context(), "s")).WriteSync(t.Context(), []any{strings.Repeat("x", 4<<20)})
	s.check(err)
	s.await("SELECT length(text) FROM s", "4194304")
}
