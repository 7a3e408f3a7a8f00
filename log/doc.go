// Package log stores one shard's entries in append-only segment files. It is the
// shard's Raft log and its hot buffer at once. It is not public API.
//
// Invariants:
//  1. Indexes rise by one, an entry's offset is the end of the entry before it,
//     and terms and times never fall. Appending and recovery both check this.
//  2. Append returns after the entries are synced, in their segment or in the Journal. A failed
//     write or sync of a segment is never retried: the log refuses every later change.
//  3. A place in a segment never gets other bytes. A suffix is removed by starting
//     a new segment at that index, which supersedes what came before.
//  4. Recovery cuts only bytes past the watermark. Any other fault is
//     disk.ErrCorrupt.
//  5. Every frame is checked against its checksums each time it is read.
//  6. A prefix is removed by whole segments, and is gone once the watermark's base
//     is synced. The files are deleted later, in any order. To trim within a
//     segment, the few entries that follow are first carried into a new one.
//
// Every format here has version 1. A directory holds these files; the small ones are sealed by
// package disk:
//
//	NNNNNNNNNNNNNNNN.seg   a sealed header with the Tip before the segment and a nonce, then frames
//	NNNNNNNNNNNNNNNN.idx   marks into a finished segment; rebuilt when missing or stale
//	watermark              a segment's number, how many of its bytes are durable, and the log's base
//
// A frame is little-endian. The first crc is CRC-32C of the rest of the 52-byte
// header, the second of the payload:
//
//	| crc u32 | version u8 | kind u8 | zero u16 | payload crc u32 | size u32 | count u32 |
//	| index u64 | term u64 | first offset u64 | time, Unix microseconds u64 | payload |
//
// The payload of KindStaged has big-endian numbers. In place of the batch, that of KindSettled has
// nothing in a stream, and the byte 1 in a table:
//
//	| version u8 | owner 16 bytes | epoch u64 | number u64 | batch |
//
// The watermark is what tells a torn tail from damage. It is rewritten after each
// sync, and so never runs ahead of the disk. It is itself synced only by SyncWatermark,
// a trim, recovery and Close, so a power failure can leave it behind by the time since then.
//
// A journal file is groups, each sealed, and all of one random generation. A record is varints and
// strings, and says what was written where; Open first writes that again if it may have been lost:
//
//	group:   | size of the rest u32 | envelope | generation u64 | records |
//	record:  | the log's directory | segment | nonce | position | frames |
//
// Producers and Owners are what a shard works out from its committed entries. They are encoded as
// varints and strings, inside package raft's marker. Resumable seals some producers for an archive:
//
//	producers:  | forgotten | count | each: ID, spread, schema, count, receipts |
//	receipt:    | sequence | count | checksum | digest | offset | time |
//	owners:     | count | each: ID, floor's epoch and number, time, count, open batches |
//	open batch: | epoch | number | index | count | released | bytes |
package log
