package bucket

import (
	"bytes"
	"encoding/binary"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/log/row"
)

const (
	entryVersion = 1
	// changelogBatchBytes leaves room in a batch for one more row of any size.
	changelogBatchBytes = 4 << 20
	// A shorter tail is not worth a reference.
	tailBytesMin = 16
)

// mutation puts a value, or with an empty one deletes.
type mutation struct{ key, value []byte }

// entry gathers the payload of a log.KindChanges entry.
type entry struct {
	batches   [][]byte // each with room for its header
	counts    []int
	lastRow   int // its size; it ends the last batch
	mutations []mutation
	encoded   []byte // of mutations
	size      int    // of the changelog, and of the mutations with their tails

	// A row that a change of schema has taken past the limit is logged as it was stored, in a
	// batch of its own.
	outgrown map[*byte]versioned // by its first byte
	older    map[int]uint32      // the schemas of such batches
	overfull bool                // a batch is past its limit all the same
}

// log adds a row to the changelog.
func (e *entry) log(op row.Op, encoded []byte) {
	last := len(e.batches) - 1
	_, closed := e.older[last]
	if len(encoded) > row.SizeMax && e.outgrown[&encoded[0]].row != nil {
		if e.older == nil {
			e.older = map[int]uint32{}
		}
		original := e.outgrown[&encoded[0]]
		e.older[last+1], encoded, closed = original.schema, original.row, true
	}
	if last < 0 || closed || len(e.batches[last]) >= changelogBatchBytes {
		e.batches, e.counts, last = append(e.batches, make([]byte, batch.HeaderSize)), append(e.counts, 0), last+1
	}
	e.batches[last] = append(batch.AppendOp(e.batches[last], op), encoded...)
	e.counts[last]++
	e.overfull = e.overfull || len(e.batches[last]) > batch.SizeMax
	e.lastRow, e.size = len(encoded), e.size+1+len(encoded)
}

// put keeps key and value. A value that ends with the row just logged refers to it.
func (e *entry) put(key, value []byte) {
	e.mutations, e.size = append(e.mutations, mutation{key, value}), e.size+len(key)+len(value)+3*binary.MaxVarintLen32
	e.encoded = disk.AppendBytes(e.encoded, key)
	if last := len(e.batches) - 1; e.lastRow >= tailBytesMin {
		rows := e.batches[last][batch.HeaderSize:]
		if head, shares := bytes.CutSuffix(value, rows[len(rows)-e.lastRow:]); shares {
			e.encoded = disk.AppendUints(disk.AppendBytes(e.encoded, head), uint64(e.lastRow), uint64(last), uint64(len(rows)-e.lastRow))
			return
		}
	}
	e.encoded = append(disk.AppendBytes(e.encoded, value), 0)
}

// encode takes the header of the causing batch, or nil. It also returns the number of changelog rows.
func (e *entry) encode(cause []byte, t *Table) (payload []byte, count int) {
	size := batch.HeaderSize + len(e.encoded) + (2+len(e.batches))*binary.MaxVarintLen32
	for _, data := range e.batches {
		size += len(data)
	}
	payload = make([]byte, batch.HeaderSize, size)
	copy(payload, cause)
	payload = disk.AppendUints(append(payload, entryVersion), uint64(len(e.batches)))
	for i, data := range e.batches {
		h := batch.Header{Schema: t.SchemaID, Count: uint32(e.counts[i]), RawSize: uint32(len(data) - batch.HeaderSize)}
		if schema, older := e.older[i]; older {
			h.Schema = schema
		}
		if t.Compress {
			data, h.Codec = batch.Compress(data)
		}
		batch.Stamp(data, h)
		payload, count = disk.AppendBytes(payload, data), count+e.counts[i]
	}
	return append(payload, e.encoded...), count
}

func readEntry(payload []byte) (batches [][]byte, mutations *disk.Fields, err error) {
	if len(payload) <= batch.HeaderSize {
		return nil, nil, disk.Corruptf("an entry of changes is cut short")
	} else if version := payload[batch.HeaderSize]; version > entryVersion {
		return nil, nil, disk.Newer("an entry of changes", uint32(version), entryVersion)
	}
	f := disk.ReadFields(payload[batch.HeaderSize+1:])
	for range f.Count() {
		batches = append(batches, f.Bytes())
	}
	return batches, f, nil
}

// Batches gives each batch of the changelog in some entries of changes an entry of its own.
func Batches(entries ...log.Entry) (batches []log.Entry, err error) {
	for _, e := range entries {
		inside, _, err := readEntry(e.Payload)
		if err != nil {
			return nil, err
		}
		for _, e.Payload = range inside {
			e.Count = batch.DecodeHeader(e.Payload).Count
			batches = append(batches, e)
			e.Offset += log.Offset(e.Count)
		}
	}
	return batches, nil
}

func decodeMutations(mutations []mutation, payload []byte) ([]mutation, error) {
	batches, f, err := readEntry(payload)
	if err != nil {
		return nil, err
	}
	for i := range batches {
		if _, batches[i], err = batch.Open(batches[i], new([]byte)); err != nil {
			return nil, disk.Corruptf("a changelog: %v", err)
		}
	}
	var joined []byte
	for f.More() {
		m := mutation{f.Bytes(), f.Bytes()}
		if size := f.Uint(); size > 0 {
			number, start := f.Uint(), f.Uint()
			if number >= uint64(len(batches)) || start > uint64(len(batches[number])) || size > uint64(len(batches[number]))-start {
				return nil, disk.Corruptf("a mutation refers to a row that is not in its entry")
			}
			if need := len(m.value) + int(size); cap(joined) < need {
				joined = make([]byte, 0, max(need, len(payload)/4))
			}
			m.value = append(append(joined, m.value...), batches[number][start:start+size]...)
			joined = m.value[len(m.value):]
		}
		mutations = append(mutations, m)
	}
	return mutations, f.Finish("an entry of changes")
}
