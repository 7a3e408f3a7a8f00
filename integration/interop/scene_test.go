//go:build shared

package interop

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/integration"
)

// scene is one story's part of a cluster. It notes what Tarn answers, for the readers to repeat
// once the cluster has stopped.
type scene struct {
	*integration.Cluster
	database string
	checks   []check
	exports  map[string][]string // by the file's content, the rows that it should have
}

type check struct {
	request Request
	judge   func(reader string, got Result) error
}

func (s *scene) expect(request Request, judge func(reader string, got Result) error) {
	s.checks = append(s.checks, check{request, judge})
}

// numbered returns rows with the IDs from one up to another, and more members.
func numbered(from, to int, members func(id int) string) (rows []string) {
	for id := from; id < to; id++ {
		rows = append(rows, fmt.Sprintf(`{"id":%d,%s}`, id, members(id)))
	}
	return rows
}

func lines(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == '\n' })
}

// dataset is one branch of a stream or table.
type dataset struct {
	*scene
	kind  string // STREAM or TABLE
	place Request
}

func (s *scene) create(kind, name, definition string) *dataset {
	s.Helper()
	d := &dataset{scene: s, kind: kind, place: Request{Database: s.database, Table: name}}
	s.Must("sql", "CREATE "+kind+" "+d.quoted()+" "+definition)
	return d
}

func (d *dataset) quoted() string {
	name := "`" + d.place.Database + "`.`" + d.place.Table + "`"
	if d.place.Branch != "" {
		name += "@`" + d.place.Branch + "`"
	}
	return name
}

func (d *dataset) name() string { return strings.ReplaceAll(d.quoted(), "`", "") }

// sql runs statements, in which $ stands for the dataset.
func (d *dataset) sql(statements string) string {
	d.Helper()
	return d.Must("sql", strings.ReplaceAll(statements, "$", d.quoted()))
}

func (d *dataset) alter(clauses string) {
	d.Helper()
	d.sql("ALTER " + d.kind + " $ " + clauses)
}

func (d *dataset) write(rows ...string) {
	d.Helper()
	d.Must("write", d.name(), d.File("rows.jsonl", strings.Join(rows, "\n")))
}

func (d *dataset) archive() (version int64) {
	d.Helper()
	return integration.Decode[struct{ Version int64 }](d.Cluster, d.sql("ARCHIVE $"))[0].Version
}

func (d *dataset) branch(name, from string) *dataset {
	d.Helper()
	d.alter("CREATE BRANCH `" + name + "` " + from)
	branch := *d
	branch.place.Branch = name
	return &branch
}

// latest archives the dataset, which must not change again, and expects the readers to find its rows.
func (d *dataset) latest() view {
	d.Helper()
	d.archive()
	return d.view(Request{}).expected()
}

// version is like latest, for a dataset that goes on changing.
func (d *dataset) version() view {
	d.Helper()
	return d.view(Request{Snapshot: d.archive()}).expected()
}

// tag is like version, by a name.
func (d *dataset) tag(name string) view {
	d.Helper()
	d.alter("CREATE TAG `" + name + "`")
	return d.view(Request{Tag: name}).expected()
}

// export expects pyarrow and DuckDB to find the dataset's rows in what tarn read writes.
func (d *dataset) export() {
	d.Helper()
	d.exports[d.Must("read", d.name(), "--format", "parquet")] = lines(d.Must("read", d.name()))
}

// view is the rows that Tarn gave, and the request that should give them again.
type view struct {
	*dataset
	request Request
	rows    []string
}

func (d *dataset) view(request Request) view {
	d.Helper()
	request.Database, request.Table, request.Branch = d.place.Database, d.place.Table, d.place.Branch
	columns := "*"
	if d.kind == "STREAM" {
		columns += ", _partition, _offset, _timestamp"
	}
	return view{d, request, lines(d.sql("SELECT " + columns + " FROM $"))}
}

func (v view) expected() view {
	v.expect(v.request, func(_ string, got Result) error { return got.Match(v.rows) })
	return v
}

// has guards against a story that compares nothing with nothing.
func (v view) has(rows int) view {
	if v.Helper(); len(v.rows) != rows {
		v.Errorf("%s has %d rows, and should have %d", v.name(), len(v.rows), rows)
	}
	return v
}

func membersOf(row string) (members map[string]json.RawMessage) {
	if err := json.Unmarshal([]byte(row), &members); err != nil {
		panic(err)
	}
	return members
}

func rowOf(members map[string]json.RawMessage) string {
	row, _ := json.Marshal(members) // they were JSON a moment ago
	return string(row)
}

// only leaves some columns.
func (v view) only(columns ...string) view {
	v.request.Columns, v.rows = columns, slices.Clone(v.rows)
	for i, row := range v.rows {
		members := membersOf(row)
		maps.DeleteFunc(members, func(name string, _ json.RawMessage) bool { return !slices.Contains(columns, name) })
		v.rows[i] = rowOf(members)
	}
	return v
}

// matching takes columns and their values in turn.
func (v view) matching(where ...string) (rows []string, request Request) {
	rows, request = slices.Clone(v.rows), v.request
	request.Where = map[string]string{}
	for pair := range slices.Chunk(where, 2) {
		request.Where[pair[0]] = pair[1]
		rows = slices.DeleteFunc(rows, func(row string) bool { return text(string(membersOf(row)[pair[0]])) != pair[1] })
	}
	return rows, request
}

func (v view) filter(where ...string) {
	want, request := v.matching(where...)
	v.expect(request, func(reader string, got Result) error {
		if reader == "pypaimon" && slices.Contains(where, "NaN") {
			return got.Err // Arrow holds NaN equal to nothing
		}
		return got.Match(want)
	})
}

func (v view) filterByNull(column string) {
	v.request.Null = column
	v.rows = slices.DeleteFunc(slices.Clone(v.rows), func(row string) bool { return string(membersOf(row)[column]) != "null" })
	v.expected()
}

// prunes is filter, and also expects the readers to open few files.
func (v view) prunes(filesMax int, where ...string) {
	want, request := v.matching(where...)
	v.expect(request, func(_ string, got Result) error {
		if got.Files > filesMax {
			return fmt.Errorf("%d files were left after pruning, and %d would do", got.Files, filesMax)
		}
		return got.Match(want)
	})
}

// filterByEach filters by every combination of values that the columns have, except with null.
func (v view) filterByEach(columns ...string) {
	seen := map[string]bool{}
	for _, row := range v.rows {
		var where []string
		members, null := membersOf(row), false
		for _, column := range columns {
			where, null = append(where, column, text(string(members[column]))), null || string(members[column]) == "null"
		}
		if key := fmt.Sprintf("%q", where); !null && !seen[key] {
			seen[key] = true
			v.filter(where...)
		}
	}
}

// follow judges what Java's streaming read gives from a version on.
func (d *dataset) follow(from int64, judge func(got Result) error) {
	request := d.place
	request.ChangesFrom = from
	d.expect(request, func(_ string, got Result) error { return errors.Join(got.Err, judge(got)) })
}

// replays expects a streaming read from the first version to leave the rows, if it is applied by a key.
func (v view) replays(key ...string) {
	v.follow(1, func(got Result) error {
		table := map[string]string{}
		for _, change := range got.Rows {
			members, id := membersOf(change), ""
			for _, column := range key {
				id += string(members[column]) + ","
			}
			retracts := text(string(members["_op"]))[0] == '-'
			delete(members, "_op")
			if table[id] = rowOf(members); retracts {
				delete(table, id)
			}
		}
		return Result{Rows: slices.Collect(maps.Values(table))}.Match(v.rows)
	})
}
