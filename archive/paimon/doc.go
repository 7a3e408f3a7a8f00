// Package paimon encodes and decodes the metadata of an Apache Paimon table: schemas,
// snapshots, manifests, statistics and the names of partitions' directories. It knows nothing
// of stores. It is not public API.
//
// A value here is one of package cell. A stored row is Paimon's BinaryRow after its number of
// columns, as four big-endian bytes.
//
// Invariants:
//  1. Paimon's Java and Python readers read what this package writes. Where they disagree, it
//     follows Java.
//  2. It decodes only what it wrote. Any damage to a snapshot, a manifest or a list of them is
//     disk.ErrCorrupt.
//  3. Bounds may be wide or missing, but never exclude a value: readers skip files by them.
//
// # Formats
//
// Schemas and snapshots are JSON of Paimon's version 3. A snapshot's last property is
// tarn.crc32c: in eight hex digits, the CRC-32C of all the file's bytes before them.
// Manifests and their lists are files of package avro, with records of Paimon's version 2.
// Files are found by PartitionPath, so its spelling never changes.
package paimon
