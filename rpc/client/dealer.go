package client

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// A resumed producer must deal as the first one did, so these never change.
const (
	turnBytes = 16 << 10
	turnRows  = 128
)

// dealer picks each row's partition: by its key, or else in turns. The choice depends
// only on the rows so far, never on timing.
type dealer struct {
	key        []int
	raw        []row.Field // of a raw stream that has no key of its own; a null record key goes in turns, as in Kafka
	layout     *key.Layout // of a table, whose rows go to their home
	partitions int

	turn        uint32
	bytes, rows int // of this turn
	scratch     []byte
	values      [][]byte
}

func newDealer(s *Dataset) dealer {
	d := dealer{key: s.key, layout: s.layout, turn: rand.Uint32() >> 1}
	if at, ok := s.Schema.Index("key"); ok && s.kafkaFormat == "raw" && len(s.key) == 0 {
		d.raw = s.Schema.Fields()[:at+1]
	}
	return d
}

func (d *dealer) deal(schema *row.Schema, encoded []byte) int {
	if d.partitions == 1 {
		return 0
	}
	if d.layout != nil {
		d.values, _ = cell.Split(d.values[:0], d.layout.Fields, encoded[1:])
		return d.layout.Home(d.values)
	}
	if len(d.key) > 0 {
		r, _, _ := schema.Next(encoded) // the schema has just encoded it
		d.scratch = schema.AppendKey(d.scratch[:0], r, d.key)
		return d.byHash(d.scratch)
	} else if d.raw != nil {
		d.values, _ = cell.Split(d.values[:0], d.raw, encoded)
		if recordKey := d.values[len(d.raw)-1]; recordKey != nil {
			return d.byHash(cell.Bytes(recordKey))
		}
	}
	if d.bytes >= turnBytes || d.rows >= turnRows {
		d.turn, d.bytes, d.rows = d.turn+1, 0, 0
	}
	d.bytes, d.rows = d.bytes+len(encoded), d.rows+1
	return int(d.turn % uint32(d.partitions))
}

func (d *dealer) byHash(key []byte) int { return int(murmur2(key)&0x7fffffff) % d.partitions }

// murmur2 is MurmurHash2 with the seed of Kafka's default partitioner, so that both
// put a text key in the same partition.
func murmur2(data []byte) uint32 {
	const seed, m = 0x9747b28c, 0x5bd1e995
	h := seed ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		k := binary.LittleEndian.Uint32(data) * m
		h = h*m ^ (k^k>>24)*m
	}
	if len(data) > 0 {
		var tail [4]byte
		copy(tail[:], data)
		h = (h ^ binary.LittleEndian.Uint32(tail[:])) * m
	}
	h = (h ^ h>>13) * m
	return h ^ h>>15
}
