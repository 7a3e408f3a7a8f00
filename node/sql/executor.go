// Package sql runs statements. Definitions go to the catalog; rows go through the SDK, so
// routing and exactly-once have one implementation. It is not public API.
package sql

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/tarnstore/tarn/log/row"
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

const (
	resultChunkBytes = 1 << 20
	// SQL up to this long never waits behind large statements.
	smallTextBytes = 64 << 10
)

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
		return explain(err, 0, request.Sql)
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
		x := &execution{Executor: e, ctx: call.Context(), call: call, now: time.UnixMicro(time.Now().UnixMicro()), flushed: time.Now(), pending: new(pb.ExecuteResponse)}
		x.nature, x.text = natureOf(statement), func() string { return syntax.TextAt(request.Sql, statement.Position(), next) }
		err := x.run(statement)
		for _, version := range x.held {
			version.Release()
		}
		if err != nil {
			return explain(err, statement.Position(), request.Sql)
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

func (x *execution) run(statement syntax.Statement) error {
	if x.needs == catalog.NoRole {
		return pb.Refuse(pb.Code_CODE_INTERNAL, "statement %T has no declared permission", statement)
	}
	switch s := statement.(type) {
	case *syntax.CreateDatabase:
		return x.createDatabase(s)
	case *syntax.DropDatabase:
		return x.dropDatabase(s)
	case *syntax.CreateStream:
		return x.createStream(s)
	case *syntax.AlterStream:
		return x.alterStream(s)
	case *syntax.DropStream:
		return x.drop(s.Name, "stream", s.IfExists)
	case *syntax.CreateTable:
		return x.createTable(s)
	case *syntax.AlterTable:
		return x.alterTable(s)
	case *syntax.AlterColumns:
		return x.alterColumns(s)
	case *syntax.DropTable:
		return x.drop(s.Name, "table", s.IfExists)
	case *syntax.DropPartition:
		return x.dropPartition(s)
	case *syntax.CompactTable:
		return x.compact(s.Name, false)
	case *syntax.Select:
		return x.selectRows(s)
	case *syntax.Update:
		return x.editRows(s, s.Name, s.Text, "updated")
	case *syntax.Delete:
		return x.editRows(s, s.Name, s.Text, "deleted")
	case *syntax.Explain:
		return x.explainPlan(s)
	case *syntax.ShowTables:
		return x.showTables(s)
	case *syntax.ShowBuckets:
		return x.showBuckets(s)
	case *syntax.DropGroup:
		return x.dropGroup(s)
	case *syntax.Insert:
		return x.insert(s)
	case *syntax.Describe:
		return x.describe(s)
	case *syntax.ShowCreate:
		return x.showCreate(s)
	case *syntax.ShowDatabases:
		return x.showDatabases()
	case *syntax.ShowStreams:
		return x.showStreams(s)
	case *syntax.ShowCluster:
		return x.showCluster()
	case *syntax.ShowNodes:
		return x.showNodes()
	case *syntax.ShowPartitions:
		return x.showPartitions(s)
	case *syntax.ShowGroups:
		return x.showGroups(s)
	}
	return x.runOnJobs(statement)
}

func (x *execution) runOnArchive(statement syntax.Statement) error {
	switch s := statement.(type) {
	case *syntax.Archive:
		return x.archiveNow(s)
	case *syntax.ShowVersions:
		return x.showVersions(s)
	case *syntax.ShowTags:
		return x.showTags(s)
	case *syntax.ShowBranches:
		return x.showBranches(s)
	case *syntax.CreateTag:
		return x.createTag(s)
	case *syntax.DropTag:
		return x.dropTag(s)
	case *syntax.CreateBranch:
		return x.createBranch(s)
	case *syntax.DropBranch:
		return x.dropBranch(s)
	case *syntax.Restore:
		return x.restore(s)
	case *syntax.Truncate:
		return x.truncate(s)
	case *syntax.AlterCluster:
		return x.alterCluster(s)
	}
	return pb.Refuse(pb.Code_CODE_INTERNAL, "statement %T was parsed but has no executor", statement)
}

// placed is an error about a certain place in the text.
type placed struct {
	error
	pos syntax.Pos
}

func (p placed) Unwrap() error { return p.error }

func at(pos syntax.Pos, err error) error {
	if err == nil {
		return nil
	}
	return placed{err, pos}
}

// explain shows an error at its place, or else at its statement's. One that carries no
// code of its own is the user's mistake.
func explain(err error, pos syntax.Pos, text string) error {
	var place placed
	var mistake *syntax.Error
	if errors.As(err, &mistake) {
		pos = mistake.Pos
	} else if errors.As(err, &place) {
		pos = place.pos
	}
	coded := pb.ErrorOf(err)
	if coded == nil {
		coded = pb.Refuse(pb.Code_CODE_INVALID, "%v", err)
	} else if errors.Is(err, coded) {
		coded = proto.CloneOf(coded) // other statements may have the same one
		coded.Message = err.Error()  // with what was added to it
	}
	if coded.Code == pb.Code_CODE_UNAVAILABLE || coded.Code == pb.Code_CODE_NOT_LEADER {
		return coded
	}
	described := pb.Errorf(coded.Code, "%s", syntax.Errorf(pos, "%s", coded.Message).Describe(hideCredentials(text)))
	described.NoEffect = coded.NoEffect
	return described
}

var userInURL = regexp.MustCompile(`(?i)\b(?:s3a?|https?)://[^'"\s]*@`)

// hideCredentials keeps every place in the text where it is.
func hideCredentials(text string) string {
	text = auth.Secrets.ReplaceAllStringFunc(text, func(found string) string { return strings.Repeat("*", len(found)) })
	return userInURL.ReplaceAllStringFunc(text, func(found string) string {
		scheme, user, _ := strings.Cut(found, "://")
		return scheme + "://" + strings.Repeat("*", len(user)-1) + "@"
	})
}

func isNotFound(err error) bool { return pb.ErrorOf(err).GetCode() == pb.Code_CODE_NOT_FOUND }

func nameOf(n syntax.Name) catalog.Name {
	return catalog.Name{Database: n.Database, Dataset: n.Name, Branch: n.Branch}
}

func (x *execution) notice(text ...string) { x.pending.Notices = append(x.pending.Notices, text...) }

// flush also shows the client that the statement is making progress.
func (x *execution) flush() error {
	if err := x.stillHas(catalog.Viewer); err != nil {
		return err
	}
	response := x.pending
	x.pending, x.flushed = new(pb.ExecuteResponse), time.Now()
	if err := x.call.Send(response); err != nil {
		return pb.Errorf(pb.Code_CODE_UNAVAILABLE, "%v", err)
	}
	return nil
}

func (x *execution) startResult(schema *row.Schema) error {
	encoded, err := schema.MarshalJSON()
	x.pending.Schema = string(encoded)
	return err
}

// result sends a statement's columns and rows.
func (x *execution) result(columns []row.Field, rows [][]any) error {
	schema, err := row.NewResultSchema(columns)
	if err != nil {
		return err
	}
	err = x.startResult(schema)
	for _, values := range rows {
		if err == nil && len(x.pending.Rows) >= resultChunkBytes {
			err = x.flush()
		}
		if err == nil {
			x.pending.Rows, err = schema.Append(x.pending.Rows, values)
		}
	}
	return err
}
