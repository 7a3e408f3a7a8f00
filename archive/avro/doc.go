// Package avro writes and reads Avro container files of rows that package row has encoded.
// Any Avro reader can read what it writes; it reads only its own files. It is not public API.
//
// Invariants:
//  1. A checksum covers every byte, and the last block says that it is the last. So damage,
//     a cut at any point, and a block out of place are all disk.ErrCorrupt.
//  2. A file's sync marker is random, and occurs only after its header and after each block.
//  3. No length in a file is trusted further than the file's size and blockBytesMax.
//
// # Format
//
// The header's metadata is tarn.format (the version, 1), avro.codec, avro.schema and
// tarn.crc32c, in that order. The last is eight hex digits: the CRC-32C of the header up to
// that key, the sync marker, and a byte that is 1 if the file has no blocks.
//
// Avro protects neither a block's row count nor a file's end. So each block's data is a
// Zstandard frame of its rows and then a seal, which is a skippable frame to other readers:
//
//	| rows varint | size varint | frame | 0x184d2a5a u32 | 5 u32 | last u8 | crc u32 | sync marker |
//
// Numbers are little-endian. crc is the CRC-32C of the block's offset in the file, as a u64,
// and of all that precedes it in the block.
package avro
