package integration

import (
	"context"
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

// pacedNode gives results with a timing that a real node cannot be held to. Each statement
// is a DESCRIBE, whose name says what happens after its first row.
type pacedNode struct {
	pb.UnimplementedTarnServer
	first, more *pb.ExecuteResponse
}

// startPacedNode serves from this process, so its tests are not parallel: other tests' loads could
// starve it for long enough to pass for frozen.
func startPacedNode(t *testing.T) (c *Cluster, serverFlag string) {
	c = &Cluster{TB: t}
	schema, err := row.NewResultSchema([]row.Field{{Name: "n", Type: row.Type{Kind: row.KindInt}}})
	c.Check(err)
	columns, err := schema.MarshalJSON()
	c.Check(err)
	one, err := schema.Append(nil, []any{7})
	c.Check(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.Check(err)
	server := wire.NewServer()
	pb.RegisterTarnServer(server, pacedNode{
		first: &pb.ExecuteResponse{Schema: string(columns), Rows: one},
		more:  &pb.ExecuteResponse{Rows: []byte(strings.Repeat(string(one), 100000))},
	})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return c, "--server=" + listener.Addr().String()
}

func (pacedNode) Ping(context.Context, *pb.PingRequest) (*pb.PingResponse, error) {
	return &pb.PingResponse{Cluster: 1}, nil
}

func (n pacedNode) Execute(request *pb.ExecuteRequest, call pb.Tarn_ExecuteServer) (err error) {
	for statement := range strings.SplitSeq(request.Sql, "; ") {
		err = call.Send(n.first)
		switch strings.TrimPrefix(statement, "DESCRIBE ") {
		case "silence":
			<-call.Context().Done()
		case "endless":
			for err == nil {
				err = call.Send(n.more)
			}
		case "many":
			err = call.Send(n.more)
		case "failure":
			return pb.Refuse(pb.Code_CODE_INVALID, "division by zero")
		}
		if err == nil {
			err = call.Send(&pb.ExecuteResponse{Done: true})
		}
	}
	return err
}

func TestSQLPrintsRowsAsTheyComeAndEndsWithItsReader(t *testing.T) {
	c, server := startPacedNode(t)
	for format, firstRowLine := range map[string]int{"jsonl": 1, "csv": 2, "table": 3} {
		for _, sql := range []string{"DESCRIBE silence", "DESCRIBE endless", "DESCRIBE many; DESCRIBE endless"} {
			b := c.Begin("sql", server, "--format", format, sql)
			if got := c.receive(b, firstRowLine); !strings.Contains(got, "7") {
				t.Fatalf("%s as %s: %q", sql, format, got)
			}
			c.Check(b.Out.Close())
			if o := b.End(); o.Code != 0 || o.Err != "" {
				t.Fatalf("%s as %s: exit %d: %s", sql, format, o.Code, o.Err)
			}
		}
	}
}

func TestSQLHidesNeitherAnErrorNorTheRowsBeforeIt(t *testing.T) {
	c, server := startPacedNode(t)
	o := c.Run("", "sql", server, "--format", "table", "DESCRIBE failure")
	if c.expect(o, 1, "division by zero"); !strings.Contains(o.Out, "7\n") {
		t.Fatalf("the rows before the error: %q", o.Out)
	}
	b := c.Begin("sql", server, "DESCRIBE many; DESCRIBE failure; DESCRIBE many")
	c.receive(b, 1)
	c.Check(b.Out.Close())
	c.expect(b.End(), 1, "division by zero")
}

func TestSQLCanBeInterruptedWhileItsOutputIsBlocked(t *testing.T) {
	c, server := startPacedNode(t)
	b := c.Begin("sql", server, "DESCRIBE endless")
	c.receive(b, 1)
	c.Check(b.Process.Signal(syscall.SIGINT))
	if _ = b.Wait(); b.ProcessState.ExitCode() != 1 {
		t.Fatalf("it ended with %v", b.ProcessState)
	}
}
