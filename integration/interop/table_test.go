//go:build shared

package interop

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/archive/avro"
	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/archive/parquet"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// columns reads "a: INT, b: STRING", and numbers the fields from firstID.
func columns(list string, firstID int) (fields []row.Field, highestID int) {
	highestID = firstID - 1
	var number func(*row.Type)
	number = func(t *row.Type) {
		if t.Elem != nil {
			number(t.Elem)
		}
		for i := range t.Fields {
			highestID++
			t.Fields[i].ID = highestID
			number(&t.Fields[i].Type)
		}
	}
	parsed := must(syntax.Parse("CREATE STREAM s (c STRUCT<" + list + ">)"))[0].(*syntax.CreateStream).Columns[0].Type
	all := row.Type{Fields: must(row.NewResultSchema(parsed.Fields)).Fields()}
	number(&all)
	return all.Fields, highestID
}

// table assembles a Paimon table from the format packages alone, in a warehouse of its own.
type table struct {
	t         *testing.T
	warehouse string
	schema    paimon.Schema
	snapshot  paimon.Snapshot
	manifests []paimon.Manifest
	names     int
	sequence  int64
}

func newTable(t *testing.T, schema paimon.Schema) *table {
	schema.Options["partition.legacy-name"], schema.Time = "false", time.Now()
	tb := &table{t: t, warehouse: t.TempDir(), schema: schema}
	tb.put("schema/schema-0", schema.Encode())
	return tb
}

var streamColumns, _ = columns("_partition: INT NOT NULL, _offset: BIGINT NOT NULL, _timestamp: TIMESTAMP_LTZ(6) NOT NULL", 0)

func newStream(t *testing.T, list string) *table {
	fields, highestID := columns(list, len(streamColumns))
	return newTable(t, paimon.Schema{
		Fields: append(fields, streamColumns...), HighestFieldID: highestID, PartitionKeys: []string{"_partition"},
		Comment: `a "stream"`, Comments: map[string]string{"_offset": "its place"},
		Options: map[string]string{"bucket": "1", "bucket-key": "_offset"},
	})
}

// newKeyed takes options as names and values.
func newKeyed(t *testing.T, list string, primary, partition []string, options ...string) *table {
	schema := paimon.Schema{PrimaryKeys: primary, PartitionKeys: partition, Options: map[string]string{"bucket": "1", "file.format": "parquet"}}
	schema.Fields, schema.HighestFieldID = columns(list, 0)
	for pair := range slices.Chunk(options, 2) {
		schema.Options[pair[0]] = pair[1]
	}
	return newTable(t, schema)
}

func (tb *table) check(err error) {
	if err != nil {
		tb.t.Fatal(err)
	}
}

func (tb *table) dir() string { return filepath.Join(tb.warehouse, "db.db", "t") }

func (tb *table) put(name string, data []byte) {
	path := filepath.Join(tb.dir(), name)
	tb.check(os.MkdirAll(filepath.Dir(path), 0o700))
	tb.check(os.WriteFile(path, data, 0o600))
}

func (tb *table) name(prefix string) string {
	tb.names++
	return fmt.Sprintf("%s-%d", prefix, tb.names)
}

func (tb *table) keyed() bool { return len(tb.schema.PrimaryKeys) > 0 }

// alter writes the next schema. Columns get their IDs by position, so _ in the list drops one.
func (tb *table) alter(list string) {
	if tb.keyed() {
		tb.schema.Fields, tb.schema.HighestFieldID = columns(list, 0)
	} else {
		tb.schema.Fields, tb.schema.HighestFieldID = columns(list, len(streamColumns))
		tb.schema.Fields = append(tb.schema.Fields, streamColumns...)
	}
	var drop func(*row.Type)
	drop = func(t *row.Type) {
		if t.Elem != nil {
			drop(t.Elem)
		}
		t.Fields = slices.DeleteFunc(t.Fields, func(f row.Field) bool { return f.Name == "_" })
		for i := range t.Fields {
			drop(&t.Fields[i].Type)
		}
	}
	all := row.Type{Fields: tb.schema.Fields}
	drop(&all)
	tb.schema.Fields = all.Fields
	tb.schema.ID++
	tb.put(fmt.Sprint("schema/schema-", tb.schema.ID), tb.schema.Encode())
}

// pick returns the named columns, and their values if there are any.
func (tb *table) pick(names []string, all [][]byte) (fields []row.Field, values [][]byte) {
	for _, name := range names {
		i := slices.IndexFunc(tb.schema.Fields, func(f row.Field) bool { return f.Name == name })
		if fields = append(fields, tb.schema.Fields[i]); all != nil {
			values = append(values, all[i])
		}
	}
	return fields, values
}

// encode fills in those of a stream's own columns that a row of JSON lacks.
func (tb *table) encode(object string, offset int64) (values [][]byte) {
	if !tb.keyed() {
		for name, value := range map[string]any{"_partition": 0, "_offset": offset, "_timestamp": `"2026-02-28T08:00:00.000001Z"`} {
			if !strings.Contains(object, `"`+name+`"`) {
				object = strings.Replace(fmt.Sprintf(`{%q:%v,%s`, name, value, object[1:]), ",}", "}", 1)
			}
		}
	}
	values, _ = cell.Split(nil, tb.schema.Fields, must(must(row.NewResultSchema(tb.schema.Fields)).AppendJSON(nil, []byte(object))))
	return values
}

// print returns what Tarn would print for the first row of a table or stream.
func (tb *table) print(object string) []string {
	return []string{tb.json(tb.encode(object, 0))}
}

func (tb *table) json(values [][]byte) string {
	encoded, _, err := must(row.NewResultSchema(tb.schema.Fields)).Next(cell.Join(nil, tb.schema.Fields, values))
	tb.check(err)
	return encoded.String()
}

// file writes rows of JSON, of one partition and in order, and returns them as Tarn prints them.
// In a table with a key, each starts with its kind, as in `+I{"id":1}`.
func (tb *table) file(rows ...string) (e paimon.Entry, printed []string) {
	_, _ = fmt.Sscan(tb.schema.Options["bucket"], &e.TotalBuckets)
	e.File = paimon.DataFile{Rows: int64(len(rows)), MinSequence: tb.sequence, SchemaID: tb.schema.ID, Created: time.Now()}
	stats := paimon.NewStatsBuilder(tb.schema.Fields)
	var all [][][]byte
	var kinds []int64
	for _, text := range rows {
		start := strings.Index(text, "{")
		values := tb.encode(text[start:], tb.sequence)
		all, kinds = append(all, values), append(kinds, int64(slices.Index([]string{"+I", "-U", "+U", "-D"}, text[:start])))
		stats.Add(values)
		printed = append(printed, tb.json(values))
		tb.sequence++
	}
	var content bytes.Buffer
	if tb.keyed() {
		tb.writeKeyed(&content, &e.File, all, kinds)
	} else {
		e.File.Name = tb.name("data") + ".avro"
		w := must(avro.NewWriter(&content, tb.schema.Fields))
		for _, values := range all {
			tb.check(w.Append(cell.Join(nil, tb.schema.Fields, values)))
		}
		tb.check(w.Close())
	}
	fields, partition := tb.pick(tb.schema.PartitionKeys, all[0])
	e.Partition = paimon.AppendRow(nil, fields, partition)
	e.File.Size, e.File.MaxSequence, e.File.ValueStats = int64(content.Len()), tb.sequence-1, stats.Stats()
	tb.put(paimon.PartitionPath(fields, partition)+"bucket-0/"+e.File.Name, content.Bytes())
	return e, printed
}

func (tb *table) writeKeyed(content *bytes.Buffer, f *paimon.DataFile, rows [][][]byte, kinds []int64) {
	names := slices.DeleteFunc(slices.Clone(tb.schema.PrimaryKeys), func(name string) bool { return slices.Contains(tb.schema.PartitionKeys, name) })
	keyFields, _ := tb.pick(names, nil)
	for i := range keyFields {
		keyFields[i].Name, keyFields[i].ID = "_KEY_"+keyFields[i].Name, 1<<30-1+keyFields[i].ID
	}
	system, _ := columns("_SEQUENCE_NUMBER: BIGINT NOT NULL, _VALUE_KIND: TINYINT NOT NULL", 0)
	system[0].ID, system[1].ID = 1<<31-2, 1<<31-3
	w := must(parquet.NewWriter(content, slices.Concat(keyFields, system, tb.schema.Fields), parquet.Options{Paimon: true}))
	stats := paimon.NewStatsBuilder(keyFields)
	for i, values := range rows {
		_, key := tb.pick(names, values)
		stats.Add(key)
		if f.MaxKey = paimon.AppendRow(nil, keyFields, key); i == 0 {
			f.MinKey = f.MaxKey
		}
		f.Deletes += kinds[i] % 2
		tb.check(w.Write(slices.Concat(key, [][]byte{binary.AppendVarint(nil, f.MinSequence+int64(i)), binary.AppendVarint(nil, kinds[i])}, values)))
	}
	tb.check(w.Close())
	f.Name, f.KeyStats = tb.name("data")+".parquet", stats.Stats()
}

func (tb *table) manifest(entries []paimon.Entry) []paimon.Manifest {
	partition, _ := tb.pick(tb.schema.PartitionKeys, nil)
	data, m, err := paimon.EncodeManifest(tb.name("manifest"), tb.schema.ID, partition, entries)
	tb.check(err)
	tb.put("manifest/"+m.Name, data)
	return []paimon.Manifest{m}
}

func (tb *table) list(manifests []paimon.Manifest) (name string, size int64) {
	name, data := tb.name("manifest-list"), must(paimon.EncodeManifestList(manifests))
	tb.put("manifest/"+name, data)
	return name, int64(len(data))
}

func (tb *table) commit(kind paimon.CommitKind, entries []paimon.Entry, changelog ...paimon.Entry) {
	s := paimon.Snapshot{
		ID: tb.snapshot.ID + 1, SchemaID: tb.schema.ID, CommitUser: "tarn", CommitIdentifier: tb.snapshot.ID + 1,
		CommitKind: kind, TimeMillis: time.Now().UnixMilli(), Properties: map[string]string{"tarn.note": "é"},
	}
	for _, e := range entries {
		if e.Removed {
			s.DeltaRecordCount -= e.File.Rows
		} else {
			s.DeltaRecordCount += e.File.Rows
		}
	}
	delta := tb.manifest(entries)
	s.TotalRecordCount = tb.snapshot.TotalRecordCount + s.DeltaRecordCount
	s.BaseManifestList, s.BaseManifestListSize = tb.list(tb.manifests)
	s.DeltaManifestList, s.DeltaManifestListSize = tb.list(delta)
	if len(changelog) > 0 {
		s.ChangelogManifestList, s.ChangelogManifestListSize = tb.list(tb.manifest(changelog))
	}
	tb.snapshot, tb.manifests = s, append(tb.manifests, delta...)
	tb.put(fmt.Sprint("snapshot/snapshot-", s.ID), s.Encode())
}

// add commits one file.
func (tb *table) add(rows ...string) (printed []string) {
	e, printed := tb.file(rows...)
	tb.commit(paimon.Append, []paimon.Entry{e})
	return printed
}

func (tb *table) read(reader Reader, request Request) Result {
	request.Warehouse, request.Database, request.Table = tb.warehouse, "db", "t"
	return reader.Read(tb.t, request)[0]
}

// expect has each reader answer a request with these rows, in any order.
func (tb *table) expect(readers []Reader, request Request, want ...string) {
	tb.t.Helper()
	for _, reader := range readers {
		if err := tb.read(reader, request).Match(want); err != nil {
			tb.t.Errorf("%s, %+v: %v", reader.Name, request, err)
		}
	}
}
