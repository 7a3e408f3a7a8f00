package client_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/tarntest"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

// scriptedLeader describes a real node's stream, and answers its batches as a test tells it to.
type scriptedLeader struct {
	pb.UnimplementedTarnServer
	stream *pb.Dataset
	script []error // for one batch each; later ones are acknowledged

	mu       sync.Mutex
	received []batch.Header
}

var errEmptyAnswer = errors.New("stands for a response without a field")

func startScriptedLeader(t *testing.T, script ...error) (fixture, *scriptedLeader) {
	t.Parallel()
	f, leader := fixture{T: t}, &scriptedLeader{script: script}
	channel, err := grpc.NewClient(tarntest.Start(t, columns+"WITH ('partitions' = '1')").Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	f.check(err)
	leader.stream, err = pb.NewTarnClient(channel).LookupDataset(t.Context(), &pb.LookupDatasetRequest{Name: "s"})
	f.check(errors.Join(err, channel.Close()))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.check(err)
	leader.stream.Partitions[0].Leader = listener.Addr().String()
	server := wire.NewServer()
	pb.RegisterTarnServer(server, leader)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	f.Client, err = client.Connect(t.Context(), listener.Addr().String())
	f.check(err)
	t.Cleanup(f.Close)
	return f, leader
}

func (l *scriptedLeader) Ping(context.Context, *pb.PingRequest) (*pb.PingResponse, error) {
	return &pb.PingResponse{Cluster: l.stream.Cluster}, nil
}

func (l *scriptedLeader) LookupDataset(context.Context, *pb.LookupDatasetRequest) (*pb.Dataset, error) {
	return l.stream, nil
}

func (l *scriptedLeader) Produce(call pb.Tarn_ProduceServer) error {
	for {
		request, err := call.Recv()
		if err != nil {
			return err
		}
		h := batch.DecodeHeader(request.Batch)
		l.mu.Lock()
		if l.received = append(l.received, h); len(l.received) <= len(l.script) {
			err = l.script[len(l.received)-1]
		}
		l.mu.Unlock()
		switch {
		case err == nil:
			err = call.Send(&pb.ProduceResponse{Offset: 7, Count: h.Count, WindowBytes: 1 << 20})
		case errors.Is(err, errEmptyAnswer):
			err = call.Send(new(pb.ProduceResponse))
		}
		if err != nil {
			return err
		}
	}
}

func TestABatchInDoubtIsNeverReportedStoredNorSentUnderANewName(t *testing.T) {
	for name, test := range map[string]struct {
		script []error
		want   error
	}{
		"an empty answer":     {[]error{errEmptyAnswer}, client.ErrInternal},
		"an expired producer": {[]error{errCut, pb.Refuse(pb.Code_CODE_PRODUCER_EXPIRED, "forgotten")}, client.ErrProducerExpired},
	} {
		t.Run(name, func(t *testing.T) {
			f, leader := startScriptedLeader(t, test.script...)
			p := f.producer()
			_, err := p.WriteSync(t.Context(), item{N: 0})
			f.expect(err, test.want)
			f.expect(err, client.ErrOutcomeUnknown)
			if results, err := p.WriteSync(t.Context(), item{N: 1}); err != nil || results[0].Offset != 7 {
				t.Fatalf("the next write got %+v, %v", results, err)
			}
			leader.mu.Lock()
			defer leader.mu.Unlock()
			if sent := slices.Compact(slices.Clone(leader.received)); len(leader.received) != len(test.script)+1 || len(sent) != 2 || sent[0].Producer == sent[1].Producer {
				t.Fatalf("it sent %+v", leader.received)
			}
		})
	}
}

// awaitCold waits until the only bucket's changes are all archived and trimmed.
func (f fixture) awaitCold(end int64) {
	f.Helper()
	f.exec("ARCHIVE s")
	f.until("the log is trimmed", func() bool {
		hot, _ := f.exec("SHOW BUCKETS FROM s")[0].Rows[0].Get("hot_offset")
		return hot == end
	})
}

func (f fixture) expectChanges(want string, options ...client.SubscribeOption) {
	f.Helper()
	var got []string
	for record, err := range f.subscribe(append(options, client.UntilEnd())...).All(f.Context()) {
		var c counter
		f.check(err)
		f.check(record.Scan(&c))
		got = append(got, fmt.Sprintf("%d:%v%d", record.Offset, record.Op, c.K))
	}
	if fmt.Sprint(got) != want {
		f.Fatalf("the changes are %v, want %s", got, want)
	}
}

func TestADeleteOnEitherSideOfTheTrimIsReadOnce(t *testing.T) {
	f := startTable(t, "'bucket' = '1', 'changelog-producer' = 'lookup'", trimmedAtOnce)
	from := func(offset int64) client.SubscribeOption {
		return client.FromPosition(client.Position{Dataset: f.subscribe(client.FromEnd()).Position().Dataset, Offsets: []int64{offset}})
	}
	f.exec("INSERT INTO s VALUES (1, 0, ''), (2, 0, ''); DELETE FROM s WHERE k = 1")
	f.awaitCold(3)
	f.exec("DELETE FROM s WHERE k = 2; INSERT INTO s VALUES (3, 0, '')")
	for range 2 {
		f.expectChanges("[2:-D1 3:-D2 4:+I3]", from(2))
		f.expectChanges("[3:-D2 4:+I3]", from(3))
		f.awaitCold(5)
	}
}

func TestArchivingGoesOnPastWritesThatChangeNothing(t *testing.T) {
	f := startTable(t, "'bucket' = '1', 'changelog-producer' = 'lookup'", trimmedAtOnce)
	p := f.producer()
	nothing := client.Change{Op: row.Delete, Row: counter{K: 9}}
	for _, round := range [][]any{{nothing}, {counter{K: 1}, nothing}, {nothing}, {counter{K: 2}, nothing}} {
		for _, r := range round {
			_, err := p.WriteSync(t.Context(), r)
			f.check(err)
		}
		f.exec("ARCHIVE s")
	}
	f.awaitCold(2)
	f.expectChanges("[0:+I1 1:+I2]")
}

func TestATableUnderADroppedOnesNameIsNewToItsUsersAndIsArchived(t *testing.T) {
	const options = "'bucket' = '1', 'changelog-producer' = 'lookup', " + trimmedAtOnce
	f := startTable(t, options)
	p, sub, table := f.producer(), f.subscribe(), f.table()
	var users, started sync.WaitGroup
	for name, use := range map[string]func(k int) error{
		"the writer":   func(k int) error { _, err := p.WriteSync(t.Context(), counter{K: 100 + k}); return err },
		"the follower": func(int) error { _, err := sub.Next(t.Context()); return err },
		"the reader":   func(k int) error { _, _, err := table.Get(t.Context(), k); return err },
	} {
		started.Add(1)
		users.Go(func() {
			err := use(0)
			started.Done()
			for k := 1; err == nil; k++ {
				err = use(k)
			}
			if !errors.Is(err, client.ErrNotFound) {
				t.Errorf("%s ended with %v", name, err)
			}
		})
	}
	started.Wait()
	f.exec("ARCHIVE s; DROP TABLE s; " + counters + "WITH (" + options + "); INSERT INTO s VALUES (1, 0, '')")
	users.Wait()
	f.awaitCold(1)
	f.expectChanges("[0:+I1]")
}
