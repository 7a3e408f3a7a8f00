package bucket

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/log/row"
)

func sampleEntry(rowBytes, rows int) (e entry) {
	for i := range byte(rows) {
		encoded := bytes.Repeat([]byte{i}, rowBytes)
		e.log(row.Insert, encoded)
		e.put([]byte{'r', i}, append([]byte("head"), encoded...))
		e.put([]byte{'k', i}, []byte{})
	}
	return e
}

func TestAnEntryHoldsEachRowOnce(t *testing.T) {
	for _, compress := range []bool{false, true} {
		e := sampleEntry(1<<20, 9)
		payload, count := e.encode(nil, &Table{Compress: compress})
		batches, _, _ := readEntry(payload)
		mutations, err := decodeMutations(nil, payload)
		if err != nil || count != 9 || len(batches) != 3 || len(payload) > 9<<20+1000 || !reflect.DeepEqual(mutations, e.mutations) {
			t.Fatalf("%d rows in %d batches and %d bytes: %v", count, len(batches), len(payload), err)
		}
		payload[batch.HeaderSize]++
		if _, err := decodeMutations(nil, payload); !errors.Is(err, disk.ErrNewer) {
			t.Fatal(err)
		}
	}
}

func TestCompressedEntriesAreAppliedAFewAtATime(t *testing.T) {
	e := sampleEntry(applyBytes/2, 1)
	payload, _ := e.encode(nil, &Table{Compress: true})
	entries := slices.Repeat([]log.Entry{log.NewEntry(log.Header{Kind: log.KindChanges}, payload)}, 100)
	if mutations, _, rest, err := decodeSome(entries); err != nil || len(mutations) != 4 || len(rest) != 98 {
		t.Fatal(len(mutations), len(rest), err)
	}
}

func FuzzDecode(f *testing.F) {
	e := sampleEntry(20, 2)
	payload, _ := e.encode(nil, new(Table))
	f.Add(payload)
	f.Add([]byte{tombstoneBit, 5, 1, 'm', 'r'})
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := decodeMutations(nil, data); err != nil && !errors.Is(err, disk.ErrCorrupt) && !errors.Is(err, disk.ErrNewer) {
			t.Fatal(err)
		}
		if first, err := decodeRecord(data); err == nil {
			if second, err := decodeRecord(first.encode()); err != nil || !reflect.DeepEqual(first, second) {
				t.Fatalf("%+v becomes %+v, %v", first, second, err)
			}
		}
	})
}
