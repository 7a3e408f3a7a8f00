package client_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

// scriptedNode answers Execute as a test tells it to.
type scriptedNode struct {
	pb.UnimplementedTarnServer
	answer func(reply) error
	schema *row.Schema
	calls  atomic.Int32
}

// reply is one call to a scriptedNode. A send fails only once the client has gone.
type reply struct {
	pb.Tarn_ExecuteServer
	schema     *row.Schema
	call, skip int
}

var errCut = status.Error(codes.Unavailable, "connection reset")

func startScripted(t *testing.T, timeout time.Duration, answer func(reply) error) fixture {
	t.Parallel()
	f := fixture{T: t}
	schema, err := row.NewResultSchema([]row.Field{{Name: "s", Type: row.Type{Kind: row.KindString}}})
	f.check(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.check(err)
	server := wire.NewServer()
	pb.RegisterTarnServer(server, &scriptedNode{answer: answer, schema: schema})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	f.Client, err = client.Connect(t.Context(), listener.Addr().String(), client.WithTimeout(timeout))
	f.check(err)
	t.Cleanup(f.Close)
	return f
}

func (*scriptedNode) Ping(context.Context, *pb.PingRequest) (*pb.PingResponse, error) {
	return &pb.PingResponse{Cluster: 1}, nil
}

func (n *scriptedNode) Execute(request *pb.ExecuteRequest, call pb.Tarn_ExecuteServer) error {
	return n.answer(reply{call, n.schema, int(n.calls.Add(1)), int(request.Skip)})
}

func (r reply) readOnly()          { _ = r.Send(&pb.ExecuteResponse{ReadOnly: true}) }
func (r reply) progress()          { _ = r.Send(&pb.ExecuteResponse{}) }
func (r reply) notice(text string) { _ = r.Send(&pb.ExecuteResponse{Notices: []string{text}}) }
func (r reply) done()              { _ = r.Send(&pb.ExecuteResponse{Done: true}) }

func (r reply) columns() {
	encoded, _ := r.schema.MarshalJSON()
	_ = r.Send(&pb.ExecuteResponse{Schema: string(encoded)})
}

func (r reply) row(value string) {
	encoded, _ := r.schema.Append(nil, []any{value})
	_ = r.Send(&pb.ExecuteResponse{Rows: encoded})
}

// expectParts spells each part as its statement, rows and notices, with a full stop if it is done.
func (f fixture) expectParts(want string, wantErr error) (err error) {
	f.Helper()
	var got []string
	for part, partErr := range f.Query(f.Context(), "…") {
		if err = partErr; err != nil {
			continue
		}
		text := fmt.Sprint(part.Statement, ":")
		for _, r := range part.Rows {
			text += r.Values()[0].(string)
		}
		if text += strings.Join(part.Notices, ""); part.Done {
			text += "."
		}
		got = append(got, text)
	}
	if strings.Join(got, " ") != want || !errors.Is(err, wantErr) {
		f.Fatalf("got %q, %v; want %q, %v", got, err, want, wantErr)
	}
	return err
}

func TestQueryGivesAllThatCameBeforeAnError(t *testing.T) {
	f := startScripted(t, time.Minute, func(r reply) error {
		r.done()
		r.columns()
		r.progress()
		r.row("a")
		r.row("b")
		r.notice("!")
		return pb.Refuse(pb.Code_CODE_INVALID, "division by zero")
	})
	_ = f.expectParts("0:. 1:a 1:b 1:!", client.ErrInvalid)
	if results, err := f.Exec(t.Context(), "…"); len(results) != 1 || !errors.Is(err, client.ErrInvalid) {
		t.Fatalf("Exec gave %v, %v", results, err)
	}
}

func TestQueryResumesAReadThatWasCutOffBeforeItsFirstRow(t *testing.T) {
	f := startScripted(t, time.Minute, func(r reply) error {
		if r.readOnly(); r.skip == 0 {
			r.done()
		}
		r.columns()
		if r.notice("!"); r.call < 3 {
			return errCut
		}
		r.row("a")
		r.done()
		return nil
	})
	_ = f.expectParts("0:. 1:a! 1:.", nil)
}

func TestOnlyExecRepeatsAReadThatWasCutOffAfterARow(t *testing.T) {
	for name, cut := range map[string]error{"lost": errCut, "refused": pb.Refuse(pb.Code_CODE_UNAVAILABLE, "no leader")} {
		t.Run(name, func(t *testing.T) {
			f := startScripted(t, time.Minute, func(r reply) error {
				r.readOnly()
				r.columns()
				if r.row("a"); r.call < 3 {
					return cut
				}
				r.row("b")
				r.done()
				return nil
			})
			if err := f.expectParts("0:a", client.ErrUnavailable); errors.Is(err, client.ErrOutcomeUnknown) || !strings.Contains(err.Error(), "incomplete") {
				t.Fatal(err)
			}
			if results := f.exec("…"); len(results) != 1 || len(results[0].Rows) != 2 {
				t.Fatalf("Exec gave %v", results)
			}
		})
	}
}

func TestAReadThatIsAlwaysCutOffGivesUp(t *testing.T) {
	f := startScripted(t, time.Second, func(r reply) error {
		r.readOnly()
		r.columns()
		r.row("a")
		return errCut
	})
	_, err := f.Exec(t.Context(), "…")
	f.expect(err, client.ErrUnavailable)
}

func TestQueryNeverRepeatsAWrite(t *testing.T) {
	f := startScripted(t, time.Minute, func(r reply) error {
		if r.call > 1 {
			t.Error("the statement was sent again")
		}
		return errCut
	})
	_ = f.expectParts("", client.ErrOutcomeUnknown)
}

func TestASlowLoopHoldsTheServerBackAndLeavingItCancels(t *testing.T) {
	const timeout, partsAheadMax = time.Second, 16
	var sent atomic.Int32
	ended := make(chan struct{})
	f := startScripted(t, timeout, func(r reply) error {
		defer close(ended)
		r.readOnly()
		for r.columns(); r.Context().Err() == nil; sent.Add(1) {
			r.row(strings.Repeat("x", 1<<20))
		}
		return nil
	})
	var taken int32
	for _, err := range f.Query(t.Context(), "…") {
		f.check(err)
		if taken++; taken == 1 {
			time.Sleep(2 * timeout)
		}
		if ahead := sent.Load() - taken; ahead > partsAheadMax {
			t.Fatalf("the server is %d parts ahead", ahead)
		}
		if taken == 2*partsAheadMax {
			break
		}
	}
	<-ended
}

func TestQueryTimesOutOnceProgressStops(t *testing.T) {
	f := startScripted(t, time.Second, func(r reply) error {
		r.readOnly()
		r.columns()
		for range 15 {
			time.Sleep(100 * time.Millisecond)
			r.progress()
		}
		r.row("a")
		<-r.Context().Done()
		return nil
	})
	_ = f.expectParts("0:a", client.ErrUnavailable)
}
