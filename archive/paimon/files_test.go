package paimon

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hamba/avro/v2/ocf"

	"github.com/tarnstore/tarn/archive/avro"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/log/row"
)

var partition = columns(tInt)

func sampleEntries(count int) []Entry {
	keys, values := columns(tString), columns(tString, tArray, tMicros)
	entries := make([]Entry, count)
	low, high := encode(keys, "first"), encode(keys, "the very last")
	valueStats := statsOf(values, encode(values, "a", nil, nil))
	for i := range entries {
		entries[i] = Entry{
			Removed: i%3 == 1, Partition: AppendRow(nil, partition, encode(partition, i/2)), Bucket: 9 - i%4, TotalBuckets: -1,
			File: DataFile{Name: fmt.Sprintf("data-%d.avro", i), Size: 1 << 40, Rows: 3, MinSequence: 4, MaxSequence: 5, SchemaID: 6},
		}
		if f := &entries[i].File; i%2 == 0 {
			f.MinKey, f.MaxKey = AppendRow(nil, keys, low), AppendRow(nil, keys, high)
			f.KeyStats, f.ValueStats = statsOf(keys, low, high), valueStats
			f.Level, f.Created, f.Deletes, f.Compacted = 5, time.UnixMilli(1700000000123).UTC(), 2, true
		}
	}
	return entries
}

func sampleManifest(t testing.TB, count int) ([]byte, Manifest) {
	file, m, err := EncodeManifest("manifest-1", 7, partition, sampleEntries(count))
	if err != nil {
		t.Fatal(err)
	}
	return file, m
}

var sampleSnapshot = Snapshot{
	ID: 2, SchemaID: 1, BaseManifestList: "base", BaseManifestListSize: 10, DeltaManifestList: "delta", DeltaManifestListSize: 11,
	CommitUser: "tarn", CommitIdentifier: 3, CommitKind: Compact, TimeMillis: 4, TotalRecordCount: 5, DeltaRecordCount: -6,
	Properties: map[string]string{"z": `"}}`, "a": ""},
}

func TestManifestsComeBack(t *testing.T) {
	for _, count := range []int{0, 1, 3000} {
		file, m := sampleManifest(t, count)
		if got, err := DecodeManifest(file); err != nil || len(got) != count || count > 0 && !reflect.DeepEqual(got, sampleEntries(count)) {
			t.Errorf("%d of %d entries: %v", len(got), count, err)
		}
		list := []Manifest{m, {Name: "unpartitioned"}}
		if got, err := DecodeManifestList(must(EncodeManifestList(list))); err != nil || !reflect.DeepEqual(got, list) {
			t.Errorf("got %+v, want %+v: %v", got, list, err)
		}
	}
	if got, err := DecodeManifestList(must(EncodeManifestList(nil))); err != nil || len(got) > 0 {
		t.Error(got, err)
	}
}

func TestAManifestsLineCoversRemovalsToo(t *testing.T) {
	file, got := sampleManifest(t, 5)
	stats := statsOf(partition, encode(partition, 0), encode(partition, 2))
	want := Manifest{Name: "manifest-1", Size: int64(len(file)), Added: 3, Removed: 2, PartitionStats: stats, SchemaID: 7, MinBucket: 6, MaxBucket: 9, MaxLevel: 5}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if _, _, err := EncodeManifest("m", 0, nil, sampleEntries(1)); err == nil || !strings.Contains(err.Error(), "data-0.avro") {
		t.Errorf("a partition that the table lacks: %v", err)
	}
}

func TestAnotherLibraryReadsAManifest(t *testing.T) {
	file, _ := sampleManifest(t, 2)
	var records []map[string]any
	oracle := must(ocf.NewDecoder(bytes.NewReader(file)))
	for oracle.HasNext() {
		var record map[string]any
		if err := oracle.Decode(&record); err != nil {
			t.Fatal(err)
		}
		records = append(records, record)
	}
	if err := errors.Join(oracle.Error(), oracle.Close()); err != nil || len(records) != 2 {
		t.Fatal(records, err)
	}
	first := records[0]["_FILE"].(map[string]any)
	got := fmt.Sprintln(records[1]["_KIND"], records[1]["_BUCKET"], first["_FILE_NAME"], first["_LEVEL"], first["_CREATION_TIME"], first["_DELETE_ROW_COUNT"], first["_VALUE_STATS_COLS"])
	if want := "1 8 data-0.avro 5 2023-11-14 22:13:20.123 +0000 UTC 2 <nil>\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

func TestAnyDamageIsAnError(t *testing.T) {
	manifest, line := sampleManifest(t, 2)
	list := must(EncodeManifestList([]Manifest{line}))
	for name, c := range map[string]struct {
		file, other []byte
		decode      func([]byte) error
	}{
		"manifest": {manifest, list, func(b []byte) error { _, err := DecodeManifest(b); return err }},
		"list":     {list, manifest, func(b []byte) error { _, err := DecodeManifestList(b); return err }},
		"snapshot": {sampleSnapshot.Encode(), new(Schema).Encode(), func(b []byte) error { _, err := DecodeSnapshot(b); return err }},
	} {
		for at := range c.file {
			cut := c.decode(c.file[:at])
			c.file[at] ^= 1 << (at % 8)
			flipped := c.decode(c.file)
			if c.file[at] ^= 1 << (at % 8); !errors.Is(cut, disk.ErrCorrupt) || !errors.Is(flipped, disk.ErrCorrupt) {
				t.Fatalf("%s at byte %d: cut: %v; flipped: %v", name, at, cut, flipped)
			}
		}
		if err := c.decode(c.other); !errors.Is(err, disk.ErrCorrupt) {
			t.Errorf("another kind of file as a %s: %v", name, err)
		}
	}
	long, _ := sampleManifest(t, 3000)
	marker := long[len(long)-16:]
	blocks := bytes.SplitAfter(long, marker)
	if _, err := DecodeManifest(bytes.Join(blocks[:2], nil)); len(blocks) < 4 || !errors.Is(err, disk.ErrCorrupt) {
		t.Errorf("the first of %d blocks: %v", len(blocks)-2, err)
	}
}

func TestSnapshotsComeBack(t *testing.T) {
	const want = `{"version":3,"id":2,"schemaId":1,"baseManifestList":"base","baseManifestListSize":10,"deltaManifestList":"delta",` +
		`"deltaManifestListSize":11,"commitUser":"tarn","commitIdentifier":3,"commitKind":"COMPACT","timeMillis":4,` +
		`"totalRecordCount":5,"deltaRecordCount":-6,"properties":{"a":"","z":"\"}}","tarn.crc32c":"686fcba4"}}`
	if got := sampleSnapshot.Encode(); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	for _, s := range []*Snapshot{&sampleSnapshot, {ChangelogManifestList: "log", ChangelogManifestListSize: 1, ChangelogRecordCount: 2}} {
		if got, err := DecodeSnapshot(s.Encode()); err != nil || !reflect.DeepEqual(got, s) {
			t.Errorf("got %+v, want %+v: %v", got, s, err)
		}
	}
	newer := []byte(`{"version":4,"id":"x","properties":{"tarn.crc32c":"`)
	if _, err := DecodeSnapshot(append(newer, checksumEnding(newer)...)); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer version: %v", err)
	}
}

func TestSchemasAreSpelledAsPaimonDoes(t *testing.T) {
	inner := row.Type{Kind: row.KindStruct, NotNull: true, Fields: []row.Field{{ID: 9, Name: "m", Type: tArray}, {ID: 2, Name: "d", Type: tWide}}}
	s := Schema{ID: 1, HighestFieldID: 9, Comments: map[string]string{"m": "note"}, PrimaryKeys: []string{"t"}, Time: time.UnixMilli(5), Fields: []row.Field{
		{ID: 4, Name: "t", Type: row.Type{Kind: row.KindTimestampLTZ, Precision: 3, NotNull: true}},
		{ID: 0, Name: "m", Type: row.Type{Kind: row.KindMap, Key: &row.Type{Kind: row.KindBinary, NotNull: true}, Elem: &inner}},
	}}
	const want = `{"version":3,"id":1,"fields":[{"id":4,"name":"t","type":"TIMESTAMP(3) WITH LOCAL TIME ZONE NOT NULL"},` +
		`{"id":0,"name":"m","type":{"type":"MAP","key":"BYTES NOT NULL","value":{"type":"ROW NOT NULL","fields":[` +
		`{"id":9,"name":"m","type":{"type":"ARRAY","element":"INT"}},{"id":2,"name":"d","type":"DECIMAL(38, 2)"}]}},"description":"note"}],` +
		`"highestFieldId":9,"partitionKeys":[],"primaryKeys":["t"],"options":{},"timeMillis":5}`
	var got bytes.Buffer
	if err := json.Compact(&got, s.Encode()); err != nil || got.String() != want {
		t.Errorf("got  %s\nwant %s: %v", &got, want, err)
	}
}

// The checksums are made to fit, so that the input reaches the decoders behind them.
func FuzzDecoders(f *testing.F) {
	f.Add(appendEntryRecord(appendLongs(nil, recordVersion), &sampleEntries(1)[0]))
	_, line := sampleManifest(f, 1)
	list := must(EncodeManifestList([]Manifest{line}))
	record, _, _ := avro.NewReader(avro.Bytes(list), int64(len(list)), avro.Position{}).Next()
	f.Add(record)
	f.Add([]byte(`{"version":3,"properties":{"tarn.crc32c":"`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := DecodeSnapshot(append(bytes.Clone(data), checksumEnding(data)...)); err == nil {
			must(DecodeSnapshot(s.Encode()))
		}
		var file bytes.Buffer
		if w := must(avro.NewWriter(&file, partition)); errors.Join(w.Append(data), w.Close()) != nil {
			return
		}
		entries, entriesErr := DecodeManifest(file.Bytes())
		lines, linesErr := DecodeManifestList(file.Bytes())
		if (len(entries) == 1) == errors.Is(entriesErr, disk.ErrCorrupt) || (len(lines) == 1) == errors.Is(linesErr, disk.ErrCorrupt) {
			t.Error(entries, entriesErr, lines, linesErr)
		}
	})
}

func BenchmarkManifestOf10000(b *testing.B) {
	entries := sampleEntries(10_000)
	file, _ := sampleManifest(b, len(entries))
	b.Run("encode", func(b *testing.B) {
		for b.Loop() {
			if _, _, err := EncodeManifest("m", 0, partition, entries); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("decode", func(b *testing.B) {
		for b.Loop() {
			must(DecodeManifest(file))
		}
	})
}
