// Package audit keeps the table system.audit of a secure cluster. It is not public API.
//
// An event is committed to the catalog along with the change that it tells of, so neither exists without
// the other. It is then moved to the table, whose key is the event's ID, so a second move changes nothing.
package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/outside"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	// statementBytesMax holds the longest job or grant.
	statementBytesMax           = 1 << 20
	waitingMax, waitingBytesMax = 1024, 8 << 20
	// moveEvery gathers the events of a script, since each move is a change to the catalog too.
	moveEvery = 250 * time.Millisecond
)

var tableName = catalog.Name{Database: catalog.SystemDatabase, Dataset: catalog.AuditTable}

// CreateTable makes the table in a draft, unless it has it.
func CreateTable(draft *catalog.State, view placement.View) error {
	if _, absent := draft.Dataset(tableName); absent == nil {
		return nil
	}
	text := func(name string) row.Field { return row.Field{Name: name, Type: row.Type{Kind: row.KindString}} }
	fields := []row.Field{
		{Name: "id", Type: row.Type{Kind: row.KindBigInt}}, {Name: "time", Type: row.Type{Kind: row.KindTimestampLTZ, Precision: 6}},
		text("user"), text("address"), text("statement"),
	}
	schema, table, _, err := spec.Define(fields, []string{"id"}, nil, []spec.Option{{Name: "bucket", Value: "1"}}, 1)
	if err != nil {
		return err
	}
	draft.Databases[catalog.SystemDatabase] = &catalog.Database{Name: catalog.SystemDatabase}
	placement.New(draft, view).PutDataset(catalog.Dataset{Definition: catalog.Definition{
		ID: catalog.DatasetID(draft.NewID()), Database: catalog.SystemDatabase, Name: catalog.AuditTable, Revision: 1,
		Schema: schema, Table: &table, Options: catalog.DefaultOptions(), Comment: "Changes to definitions, users and grants",
	}})
	return nil
}

// Record adds an event to a draft. It refuses a change that could not be told of.
func Record(draft *catalog.State, user, address, statement string) error {
	bytes := 0
	for _, e := range draft.Events {
		bytes += len(e.Statement)
	}
	if len(draft.Events) >= waitingMax || bytes >= waitingBytesMax {
		return pb.Refuse(pb.Code_CODE_UNAVAILABLE, "%d changes are waiting for the audit table, which takes no writes; see tarn status", len(draft.Events))
	}
	if statement = auth.Secrets.ReplaceAllString(statement, "***"); len(statement) > statementBytesMax {
		statement = statement[:statementBytesMax] + "…"
	}
	draft.Events[draft.NewID()] = &catalog.Event{Time: outside.Now().UTC().Truncate(time.Microsecond), User: user, Address: address, Statement: strings.ToValidUTF8(statement, "")}
	return nil
}

// Log moves events to the table.
type Log struct {
	Cluster *cluster.Cluster
	Client  func(context.Context) (*client.Client, error) // the node's own
}

// Add is for what a context's user has done that was no single change to the catalog.
func (l *Log) Add(ctx context.Context, statement string) error {
	caller := auth.CallerOf(ctx)
	if caller.User == 0 {
		return nil
	}
	// What was done stays done if the caller goes.
	_, err := l.Cluster.Update(context.WithoutCancel(ctx), func(draft *catalog.State) error {
		name := fmt.Sprint("#", caller.User)
		if user := draft.Users[caller.User]; user != nil {
			name = user.Name
		}
		return Record(draft, name, caller.Address, statement)
	})
	return err
}

// Flush returns once the table has all events of a catalog.
func (l *Log) Flush(ctx context.Context, state *catalog.State) error {
	if len(state.Events) == 0 {
		return nil
	}
	var rows []any
	for _, id := range slices.Sorted(maps.Keys(state.Events)) {
		e := state.Events[id]
		rows = append(rows, []any{int64(id), e.Time, e.User, e.Address, e.Statement})
	}
	c, err := l.Client(ctx)
	if err != nil {
		return err
	}
	producer, err := c.NewProducer(ctx, catalog.SystemDatabase+"."+catalog.AuditTable)
	if err != nil {
		return err
	}
	defer producer.Close(ctx) //nolint:errcheck // WriteSync reports every row's outcome
	if _, err := producer.WriteSync(ctx, rows...); err != nil {
		return err
	}
	_, err = l.Cluster.Update(ctx, func(draft *catalog.State) error {
		maps.DeleteFunc(draft.Events, func(id uint64, _ *catalog.Event) bool { return state.Events[id] != nil })
		return nil
	})
	return err
}

// Run flushes while this node leads the catalog, until ctx ends.
func (l *Log) Run(ctx context.Context) {
	for ctx.Err() == nil {
		state, changed := l.Cluster.WatchCatalog()
		var due <-chan time.Time
		if len(state.Events) > 0 {
			changed, due = nil, time.After(moveEvery)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-due:
			if _, err := l.Cluster.Host.Leader(raft.MetadataShard); err != nil {
				continue
			} else if err := l.Flush(ctx, l.Cluster.Catalog()); err != nil && ctx.Err() == nil {
				l.Cluster.Logger.Warn("cannot write to the audit table yet", "error", err)
			}
		}
	}
}
