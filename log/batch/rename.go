package batch

import (
	"encoding/binary"
	"hash/crc32"
)

// Rename replaces the producer of a batch, which has at least a header. It reads none of the rows, and
// the checksum is right afterwards only if it was before.
func Rename(data []byte, to ProducerID) {
	var zero, change ProducerID
	id := data[HeaderSize-len(to) : HeaderSize]
	for i := range to {
		change[i], id[i] = id[i]^to[i], to[i]
	}
	// A CRC is linear, so it changes by that of the change, moved up by the bytes that follow.
	delta := crc32.Checksum(change[:], castagnoli) ^ crc32.Checksum(zero[:], castagnoli)
	for bytes, shift := len(data)-HeaderSize, uint32(1<<31>>8); bytes > 0; bytes, shift = bytes/2, multiply(shift, shift) {
		if bytes%2 == 1 {
			delta = multiply(delta, shift)
		}
	}
	binary.LittleEndian.PutUint32(data, binary.LittleEndian.Uint32(data)^delta)
}

// multiply takes polynomials whose highest bit is the constant term, modulo Castagnoli's.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b * (a >> 31)
		b = b>>1 ^ crc32.Castagnoli*(b&1)
	}
	return product
}
