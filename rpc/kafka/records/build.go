package records

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"
)

// Builder appends batches for a consumer to Data. They have no producer, and are not compressed.
type Builder struct {
	Data []byte
	// AppendTime says that the records' times are those of their arrival. All of a batch's must then be equal.
	AppendTime bool

	start, count        int
	firstTime, greatest int64
}

// Add appends a record to the open batch, or begins one at an offset.
func (b *Builder) Add(offset int64, r *Record) {
	if b.count == 0 {
		b.start, b.firstTime, b.greatest = len(b.Data), r.Time, r.Time
		b.Data = append(be.AppendUint64(b.Data, uint64(offset)), make([]byte, headerSize-8)...)
	}
	delta := r.Time - b.firstTime
	size := 1 + varintSize(delta) + varintSize(int64(b.count)) + bytesSize(r.Key) + bytesSize(r.Value) + varintSize(int64(r.HeaderCount)) + len(r.Headers)
	data := append(binary.AppendVarint(b.Data, int64(size)), 0)
	data = binary.AppendVarint(binary.AppendVarint(data, delta), int64(b.count))
	data = binary.AppendVarint(appendBytes(appendBytes(data, r.Key), r.Value), int64(r.HeaderCount))
	data = append(data, r.Headers...)
	b.Data, b.count, b.greatest = data, b.count+1, max(b.greatest, r.Time)
}

// End completes the open batch, if there is one.
func (b *Builder) End() {
	if b.count == 0 {
		return
	}
	data := b.Data[b.start:]
	be.PutUint32(data[8:], uint32(len(data)-12))
	be.PutUint32(data[12:], math.MaxUint32)
	if data[16] = magic; b.AppendTime {
		be.PutUint16(data[21:], appendTime)
	}
	be.PutUint32(data[23:], uint32(b.count-1))
	be.PutUint64(data[27:], uint64(b.firstTime))
	be.PutUint64(data[35:], uint64(b.greatest))
	for i := 43; i < 57; i++ { // the producer, epoch and sequence are each -1
		data[i] = 0xff
	}
	be.PutUint32(data[57:], uint32(b.count))
	be.PutUint32(data[17:], crc32.Checksum(data[21:], castagnoli))
	b.count = 0
}

func varintSize(v int64) int { return (bits.Len64(uint64(v<<1^v>>63)|1) + 6) / 7 }

// bytesSize holds for null too, whose length takes a byte as 0 does.
func bytesSize(data []byte) int { return varintSize(int64(len(data))) + len(data) }

func appendBytes(dst, data []byte) []byte {
	if data == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}
