package sql

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tarnstore/tarn/node/archiver"
	"github.com/tarnstore/tarn/node/audit"
	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/health"
	"github.com/tarnstore/tarn/node/history"
	"github.com/tarnstore/tarn/node/job"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/pb"
)

// SQL up to this long never waits behind large statements.
const smallTextBytes = 64 << 10

// Executor implements the Execute call of the Tarn service.
type Executor struct {
	cluster   *cluster.Cluster
	inspector *health.Inspector
	archiver  *archiver.Archiver
	jobs      *job.Host
	log       *audit.Log
	connect   func(context.Context) (*client.Client, error)
	// text bounds the SQL that is parsed or running, whose trees are many times its size.
	text *semaphore.Weighted
	// queryBytes is what the sorts and groups of all queries hold.
	queryBytes atomic.Int64
}

// New takes a function that returns the node's own client.
func New(inspector *health.Inspector, jobs *job.Host, log *audit.Log, connect func(context.Context) (*client.Client, error)) *Executor {
	return &Executor{
		cluster: inspector.Cluster, inspector: inspector, archiver: inspector.Archive, jobs: jobs, connect: connect,
		log: log, text: semaphore.NewWeighted(syntax.StatementBytesMax),
	}
}

// execution is one statement's run.
type execution struct {
	*Executor
	ctx     context.Context
	call    pb.Tarn_ExecuteServer
	now     time.Time
	pending *pb.ExecuteResponse
	flushed time.Time
	held    []*history.Held // the versions that it reads
	text    func() string   // its own

	nature
	state   *catalog.State // as of the last sync or update
	rights  auth.Rights    // in that
	reading []catalog.DatasetID
	audited bool
}

// Execute implements the Tarn service.
func (e *Executor) Execute(request *pb.ExecuteRequest, call pb.Tarn_ExecuteServer) error {
	size := int64(len(request.Sql))
	if size > syntax.StatementBytesMax {
		return pb.Refuse(pb.Code_CODE_TOO_LARGE, "the SQL has %d bytes, and the limit is 16 MiB", size)
	}
	if size > smallTextBytes {
		if err := e.text.Acquire(call.Context(), size); err != nil {
			return err
		}
		defer e.text.Release(size)
	}
	statements, err := syntax.Parse(request.Sql)
	if err != nil {
		return forClient(err, 0, request.Sql)
	}
	statements = statements[min(int(request.Skip), len(statements)):]
	if !slices.ContainsFunc(statements, func(s syntax.Statement) bool { return natureOf(s).changes }) {
		if err := call.Send(&pb.ExecuteResponse{ReadOnly: true}); err != nil {
			return err
		}
	}
	for i, statement := range statements {
		next := syntax.Pos(len(request.Sql))
		if i+1 < len(statements) {
			next = statements[i+1].Position()
		}
		x := &execution{Executor: e, ctx: call.Context(), call: call, now: time.UnixMicro(e.cluster.Host.Now().UnixMicro()), flushed: time.Now(), pending: new(pb.ExecuteResponse)}
		x.nature, x.text = natureOf(statement), func() string { return syntax.TextAt(request.Sql, statement.Position(), next) }
		err := x.run(statement)
		for _, version := range x.held {
			version.Release()
		}
		if err != nil {
			return forClient(err, statement.Position(), request.Sql)
		}
		if x.pending.Done = true; x.changes {
			x.reading = nil // what is done must be told
		}
		if err := x.flush(); err != nil {
			return err
		}
	}
	return nil
}

func nameOf(n syntax.Name) catalog.Name {
	return catalog.Name{Database: n.Database, Dataset: n.Name, Branch: n.Branch}
}
