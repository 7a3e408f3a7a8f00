package sql

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/health"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

func column(name string, kind row.Kind) row.Field {
	return row.Field{Name: name, Type: row.Type{Kind: kind}}
}
func text(name string) row.Field   { return column(name, row.KindString) }
func number(name string) row.Field { return column(name, row.KindBigInt) }

func orNull(s string) any {
	if s == "" {
		return nil
	}
	return s
}

func (x *execution) showDatabases() error {
	state, err := x.cluster.Sync(x.ctx)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, database := range catalog.InOrder(state.Databases) {
		rows = append(rows, []any{database.Name})
	}
	return x.result([]row.Field{text("name")}, rows)
}

func (x *execution) showStreams(s *syntax.ShowStreams) error {
	state, err := x.cluster.Sync(x.ctx)
	if err != nil {
		return err
	}
	var name syntax.Ident
	if s.Database != nil {
		name = *s.Database
	}
	database, err := state.Database(name.Name)
	if err != nil {
		return at(name.Pos, err)
	}
	var rows [][]any
	for _, stream := range state.StreamsIn(database) {
		o := stream.Options
		rows = append(rows, []any{stream.Name, o.Partitions, orNull(strings.Join(o.Key, ",")), o.Type, o.Compression, o.Replicas})
	}
	return x.result([]row.Field{text("name"), number("partitions"), text("key"), text("type"), text("compression"), number("replicas")}, rows)
}

// showNodes answers without a quorum too.
func (x *execution) showNodes() error {
	state, err := x.cluster.Sync(x.ctx)
	if err != nil {
		if state = x.cluster.Catalog(); state.Version == 0 {
			return err
		}
		x.notice("the catalog has no leader, so this list may be out of date")
	}
	var rows [][]any
	for _, node := range catalog.InOrder(state.Nodes) {
		condition := "down"
		if x.cluster.Host.Alive(node.ID) {
			condition = "up"
		}
		address := cmp.Or(x.cluster.Network.Book.Lookup(node.ID), node.Address)
		rows = append(rows, []any{node.ID, address, condition, orNull(node.Zone), node.Version, len(state.ReplicasOn(node.ID))})
	}
	return x.result([]row.Field{number("id"), text("address"), text("state"), text("zone"), text("version"), number("replicas")}, rows)
}

func (x *execution) describe(s *syntax.Describe) error {
	stream, err := x.stream(s.Name)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, f := range stream.Schema.Fields() {
		nullable := !f.Type.NotNull
		f.Type.NotNull = false
		rows = append(rows, []any{f.Name, f.Type.String(), nullable, slices.Contains(stream.Options.Key, f.Name), orNull(stream.Comments[f.Name])})
	}
	x.notice(health.Advise(stream, x.inspector.Survey(x.ctx, stream.Shards[0]).Traffic[stream.ID])...)
	return x.result([]row.Field{text("name"), text("type"), column("nullable", row.KindBoolean), column("key", row.KindBoolean), text("comment")}, rows)
}

func (x *execution) showCreate(s *syntax.ShowCreate) error {
	stream, err := x.stream(s.Name)
	if err != nil {
		return err
	}
	var items, options []string
	for _, f := range stream.Schema.Fields() {
		item := row.QuoteName(f.Name) + " " + f.Type.String()
		if comment := stream.Comments[f.Name]; comment != "" {
			item += " COMMENT " + syntax.QuoteString(comment)
		}
		items = append(items, item)
	}
	if w := stream.Watermark; w != nil {
		items = append(items, fmt.Sprintf("WATERMARK FOR %s AS %[1]s%s", row.QuoteName(w.Column), minus(w.Delay)))
	}
	for _, pair := range stream.Options.Pairs() {
		options = append(options, syntax.QuoteString(pair[0])+" = "+syntax.QuoteString(pair[1]))
	}
	statement := fmt.Sprintf("CREATE STREAM %s (%s) WITH (%s)", stream.QuotedName(), strings.Join(items, ", "), strings.Join(options, ", "))
	return x.result([]row.Field{text("statement")}, [][]any{{statement}})
}

func minus(delay time.Duration) string {
	if delay == 0 {
		return ""
	}
	seconds := strconv.FormatInt(int64(delay/time.Second), 10)
	if fraction := delay % time.Second; fraction != 0 {
		seconds += strings.TrimRight(fmt.Sprintf(".%09d", fraction), "0")
	}
	return " - INTERVAL '" + seconds + "' SECOND"
}
