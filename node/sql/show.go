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
	"github.com/tarnstore/tarn/raft"
)

func (x *execution) showDatabases() error {
	state, err := x.sync()
	if err != nil {
		return err
	}
	var rows [][]any
	for _, database := range catalog.InOrder(state.Databases) {
		rows = append(rows, []any{database.Name})
	}
	return x.result([]row.Field{text("name")}, rows)
}

// datasetsIn lists one kind, in the default database unless one is named.
func (x *execution) datasetsIn(named *syntax.Ident, kind string) ([]*catalog.Dataset, error) {
	state, err := x.sync()
	if err != nil {
		return nil, err
	}
	name := cmp.Or(named, new(syntax.Ident))
	database, err := state.Database(name.Name)
	if err != nil {
		return nil, at(name.Pos, err)
	}
	return slices.DeleteFunc(state.DatasetsIn(database), func(d *catalog.Dataset) bool { return d.Kind() != kind }), nil
}

func (x *execution) showStreams(s *syntax.ShowStreams) error {
	streams, err := x.datasetsIn(s.Database, "stream")
	if err != nil {
		return err
	}
	var rows [][]any
	for _, stream := range streams {
		o := stream.Options
		rows = append(rows, []any{stream.Name, o.Partitions, orNull(strings.Join(o.Key, ",")), o.Type, o.Compression, o.Replicas})
	}
	return x.result([]row.Field{text("name"), number("partitions"), text("key"), text("type"), text("compression"), number("replicas")}, rows)
}

func (x *execution) showTables(s *syntax.ShowTables) error {
	tables, err := x.datasetsIn(s.Database, "table")
	if err != nil {
		return err
	}
	var rows [][]any
	for _, table := range tables {
		t, _, err := table.Compile()
		if err != nil {
			return err
		}
		rows = append(rows, []any{
			table.Name, strings.Join(table.Table.PrimaryKey, ","), orNull(strings.Join(table.Table.Partition, ",")), len(table.Shards),
			t.Engine.Kind().String(), t.Producer.String(), table.Options.Replicas, orNull(table.Comment),
		})
	}
	return x.result([]row.Field{
		text("name"), text("primary_key"), text("partitioned_by"), number("buckets"),
		text("merge_engine"), text("changelog_producer"), number("replicas"), text("comment"),
	}, rows)
}

// showNodes answers without a quorum too.
func (x *execution) showNodes() error {
	state, err := x.cluster.Sync(x.ctx)
	if err != nil {
		if state = x.cluster.LastHeard(); state.Version == 0 {
			return err
		}
		x.notice("the catalog has no leader, so this list may be out of date")
	}
	leads := map[raft.NodeID]int{}
	for id := range state.Shards {
		leads[x.cluster.Host.LeaderOf(id)]++
	}
	var rows [][]any
	for _, node := range catalog.InOrder(state.Nodes) {
		rows = append(rows, []any{node.ID, x.cluster.AddressOf(node), x.cluster.Condition(node), orNull(node.Zone), node.Version, len(state.ReplicasOn(node.ID)), leads[node.ID]})
	}
	return x.result([]row.Field{number("id"), text("address"), text("state"), text("zone"), text("version"), number("replicas"), number("leads")}, rows)
}

func (x *execution) describe(s *syntax.Describe) error {
	d, err := x.dataset(s.Name, anyKind)
	if err != nil {
		return err
	}
	key, columns := d.Options.Key, []row.Field{text("name"), text("type"), column("nullable", row.KindBoolean), column("key", row.KindBoolean), text("comment")}
	if d.Table != nil {
		key, columns = d.Table.PrimaryKey, append(columns, column("partition", row.KindBoolean))
	}
	if len(d.Metadata) > 0 {
		columns = append(columns, text("metadata_from"))
	}
	var rows [][]any
	for _, f := range d.Schema.Fields() {
		nullable := !f.Type.NotNull
		f.Type.NotNull = false
		values := []any{f.Name, f.Type.String(), nullable, slices.Contains(key, f.Name), orNull(d.Comments[f.Name])}
		if d.Table != nil {
			values = append(values, slices.Contains(d.Table.Partition, f.Name))
		}
		if len(d.Metadata) > 0 {
			values = append(values, orNull(d.Metadata[f.ID]))
		}
		rows = append(rows, values)
	}
	if losses := d.RecordLosses(); losses != "" && (d.Options.KafkaFormat != "" || x.state.HasGateway()) {
		x.notice(losses)
	}
	x.notice(health.Advise(d, x.inspector.Survey(x.ctx, d.Shards[0]).Traffic[d.ID])...)
	return x.result(columns, rows)
}

func (x *execution) showCreate(s *syntax.ShowCreate) error {
	d, err := x.dataset(s.Name, anyKind)
	if err != nil {
		return err
	}
	var items, options []string
	for _, f := range d.Schema.Fields() {
		item := row.QuoteName(f.Name) + " " + f.Type.String()
		if path := d.Metadata[f.ID]; path != "" {
			item += " METADATA FROM " + syntax.QuoteString(path)
		}
		if comment := d.Comments[f.Name]; comment != "" {
			item += " COMMENT " + syntax.QuoteString(comment)
		}
		items = append(items, item)
	}
	if w := d.Watermark; w != nil {
		items = append(items, fmt.Sprintf("WATERMARK FOR %s AS %[1]s%s", row.QuoteName(w.Column), minus(w.Delay)))
	}
	pairs, clauses := d.Options.Pairs(), "WITH"
	if t := d.Table; t != nil {
		items, clauses = append(items, "PRIMARY KEY ("+quoteAll(t.PrimaryKey, row.QuoteName)+") NOT ENFORCED"), "TBLPROPERTIES"
		if len(t.Partition) > 0 {
			clauses = "PARTITIONED BY (" + quoteAll(t.Partition, row.QuoteName) + ") " + clauses
		}
		if d.Comment != "" {
			clauses = "COMMENT " + syntax.QuoteString(d.Comment) + " " + clauses
		}
		pairs = slices.DeleteFunc(pairs, func(pair [2]string) bool { return !catalog.StorageOption(pair[0]) })
		for name, value := range t.Options {
			pairs = append(pairs, [2]string{name, value})
		}
		slices.SortFunc(pairs, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
	}
	for _, pair := range pairs {
		options = append(options, syntax.QuoteString(pair[0])+" = "+syntax.QuoteString(pair[1]))
	}
	statement := fmt.Sprintf("CREATE %s %s (%s) %s (%s)", strings.ToUpper(d.Kind()), d.QuotedName(), strings.Join(items, ", "), clauses, strings.Join(options, ", "))
	return x.result([]row.Field{text("statement")}, [][]any{{statement}})
}

func quoteAll(names []string, quote func(string) string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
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
