//go:build shared

package interop

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/archive/store/storetest"
)

// These tables are put together by hand, to reach corners of the format that a node seldom does.
func TestRealDataFormat(t *testing.T) {
	readers := Readers(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, []Reader)
	}{
		{"values", testValues},
		{"partitions", testPartitions},
		{"names", testNames},
		{"type changes", testTypeChanges},
		{"column changes", testColumnChanges},
		{"renamed key", testRenamedKey},
		{"history", testHistory},
		{"kinds", testKinds},
		{"moving keys", testMovingKeys},
		{"S3", testS3},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, readers) })
	}
}

func TestRealDataPythonIsTyped(t *testing.T) {
	dir := unpack(t)
	run(t, tool(t, "venv/bin/mypy"), "--strict", "--config-file", filepath.Join(dir, "mypy.ini"), "--cache-dir", os.DevNull, dir)
}

func testNames(t *testing.T, readers []Reader) {
	const (
		more = "INT, `my col`: INT, `é`: STRING, `1.5`: INT, `a\"b\\c`: STRUCT<`x y`: STRUCT<`$`: INT>>, `m-m`: MAP<INT, INT>, `MixedCase`: INT"
		json = `{"id":1,"my col":2,"é":"3","1.5":4,"a\"b\\c":{"x y":{"$":5}},"m-m":{"6":7},"MixedCase":8}`
	)
	forBothFormats(t, "columns", more, func(tb *table, kind string) {
		rows := tb.add(kind + json)
		tb.expect(readers, Request{}, rows...)
		tb.expect(readers, Request{Where: map[string]string{"my col": "2", "é": "3"}}, rows...)
		tb.expect(readers, Request{Columns: []string{"é", "id"}}, `{"é":"3","id":1}`)
		if counts := CountRows(tb.t, tb.dir()); len(counts) != 4 {
			tb.t.Errorf("opened %v", counts)
		}
	})
	tb := newKeyed(t, "`my id`: INT NOT NULL, `a/b=é`: INT NOT NULL, `..`: INT NOT NULL", []string{"my id", "a/b=é", ".."}, []string{"..", "a/b=é"})
	tb.expect(readers, Request{}, tb.add(`+I{"my id":1,"a/b=é":2,"..":3}`)...)
}

func removed(entries ...paimon.Entry) []paimon.Entry {
	for i := range entries {
		entries[i].Removed = true
	}
	return entries
}

func testHistory(t *testing.T, readers []Reader) {
	tb := newStream(t, "v: STRING")
	tb.expect(readers, Request{})
	var many []string
	for i := range 3000 { // several blocks
		many = append(many, fmt.Sprintf(`{"v":"%0200d"}`, i))
	}
	first, firstRows := tb.file(many...)
	second, secondRows := tb.file(`{"v":"b"}`)
	other, otherRows := tb.file(`{"v":"c","_partition":7}`)
	other.File.ValueStats = paimon.Stats{}
	tb.commit(paimon.Append, []paimon.Entry{first, second, other})
	tb.put("tag/tag-all", tb.snapshot.Encode())
	tb.put("branch/branch-b/snapshot/snapshot-1", tb.snapshot.Encode())
	tb.put("branch/branch-b/schema/schema-0", tb.schema.Encode())
	if counts := CountRows(t, tb.dir()); !slices.Equal(slices.Sorted(maps.Values(counts)), []int64{0, 1, 1, 1, 3, 3000}) {
		t.Errorf("counted %v", counts)
	}

	tb.commit(paimon.Compact, removed(first))
	tb.expect(readers, Request{}, secondRows[0], otherRows[0])
	tb.expect(readers, Request{Where: map[string]string{"v": "c"}}, otherRows...)
	tb.expect(readers, Request{Where: map[string]string{"_partition": "7"}}, otherRows...)
	tb.expect(readers, Request{Where: map[string]string{"_offset": "3000"}}, secondRows...)
	tb.commit(paimon.Overwrite, removed(second, other))
	tb.expect(readers, Request{})
	tb.manifests = nil // a file comes back only under a base list without its removal
	tb.commit(paimon.Overwrite, []paimon.Entry{second})
	tb.expect(readers, Request{}, secondRows...)
	tb.commit(paimon.Append, nil)
	tb.expect(readers, Request{}, secondRows...)
	for _, request := range []Request{{Snapshot: 1}, {Tag: "all"}, {Branch: "b"}} {
		tb.expect(readers, request, slices.Concat(firstRows, secondRows, otherRows)...)
	}
}

func testKinds(t *testing.T, readers []Reader) {
	tb := newKeyed(t, "id: INT NOT NULL, v: STRING", []string{"id"}, nil, "changelog-producer", "input")
	inserts := []string{`+I{"id":1,"v":"a"}`, `+I{"id":2,"v":"b"}`, `+I{"id":3,"v":"c"}`}
	data, _ := tb.file(inserts...)
	log, _ := tb.file(inserts...)
	tb.commit(paimon.Append, []paimon.Entry{data}, log)
	data, _ = tb.file(`+U{"id":2,"v":"B"}`, `-D{"id":3}`, `+U{"id":4,"v":"D"}`)
	log, _ = tb.file(`-D{"id":3,"v":"c"}`, `-U{"id":2,"v":"b"}`, `+U{"id":2,"v":"B"}`, `+I{"id":4,"v":"D"}`) // in order of arrival
	tb.commit(paimon.Append, []paimon.Entry{data}, log)

	tb.expect(readers, Request{}, `{"id":1,"v":"a"}`, `{"id":2,"v":"B"}`, `{"id":4,"v":"D"}`)
	tb.expect(readers, Request{Where: map[string]string{"v": "b"}})
	tb.expect(readers, Request{Where: map[string]string{"id": "3"}})
	want := []string{`{"_op":"-D","id":3,"v":"c"}`, `{"_op":"-U","id":2,"v":"b"}`, `{"_op":"+U","id":2,"v":"B"}`, `{"_op":"+I","id":4,"v":"D"}`}
	java := readers[slices.IndexFunc(readers, func(r Reader) bool { return r.Name == "java" })]
	if got := tb.read(java, Request{ChangesFrom: 2}); !slices.Equal(got.Rows, want) {
		t.Errorf("the changes are %v: %v", got.Rows, got.Err)
	}

	alone := newKeyed(t, "id: INT NOT NULL, v: STRING", []string{"id"}, nil)
	alone.add(`+U{"id":1,"v":"a"}`, `-D{"id":2}`)
	alone.expect(readers, Request{}, `{"id":1,"v":"a"}`)
}

func testMovingKeys(t *testing.T, readers []Reader) {
	tb := newKeyed(t, "id: INT NOT NULL, city: STRING, v: INT", []string{"id"}, []string{"city"}, "bucket", "-1")
	tb.add(`+I{"id":1,"city":"Oslo","v":1}`, `+I{"id":2,"city":"Oslo","v":2}`)
	left, _ := tb.file(`-D{"id":1,"city":"Oslo"}`)
	arrived, _ := tb.file(`+I{"id":1,"v":3}`)
	tb.commit(paimon.Append, []paimon.Entry{left, arrived})
	tb.expect(readers, Request{}, `{"id":1,"city":null,"v":3}`, `{"id":2,"city":"Oslo","v":2}`)
	tb.expect(readers, Request{Where: map[string]string{"id": "1"}}, `{"id":1,"city":null,"v":3}`)
}

// Object keys pass through URLs, where a partition's escapes could be undone or doubled.
func testS3(t *testing.T, readers []Reader) {
	tb := newKeyed(t, "id: INT NOT NULL, v: STRING NOT NULL", []string{"v", "id"}, []string{"v"})
	var rows []string
	for _, value := range []string{"plain", "a b+c", "é😀", "50%/:=?#", ".."} {
		rows = append(rows, tb.add(fmt.Sprintf(`+I{"id":1,"v":%q}`, value))...)
	}
	server := storetest.MinIO(t)
	location := server.Location()
	bucket := must(store.Open(location, server.Endpoint))
	tb.check(filepath.WalkDir(tb.warehouse, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return bucket.Put(t.Context(), strings.TrimPrefix(path, tb.warehouse+"/"), must(os.ReadFile(path)))
	}))
	request := Request{
		Warehouse: location, Database: "db", Table: "t",
		S3: S3{Endpoint: server.Endpoint, AccessKey: storetest.AccessKey, SecretKey: storetest.SecretKey},
	}
	for _, reader := range readers {
		if err := reader.Read(t, request)[0].Match(rows); err != nil {
			t.Error(err)
		}
	}
}
