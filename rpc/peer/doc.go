// Package peer carries traffic between nodes. It is not public API.
//
// Raft's messages take a link: a bare connection on which many calls are under way at once. They are
// on the path of every write and read, where gRPC would cost several times the processor time.
// All else is gRPC. A node keeps at most two connections of each kind to another, whatever the number of
// shards. Entries and images take one, so that they cannot hold up pulses and votes on the other.
//
// On a secure cluster both kinds are inside mutual TLS.
//
// A link starts with LinkStart from the caller. Then each side sends packets, little-endian, whose crc
// is CRC-32C of the rest up to the frames, since those have checksums of their own:
//
//	| crc u32 | call u64 | size of the frames u32 | size of the head u16 | head | frames |
//
// The head is a protobuf Message from the caller, and a Reply, with the same call number, from the other side.
package peer
