// Package archive keeps streams and tables as Apache Paimon tables in a store, and reads them
// back. It decides what a version holds; which version is the latest, and which are kept, is the
// catalog's to say. It is not public API.
//
// Invariants:
//  1. A file is written once, under a name that no other attempt uses. The name says which
//     dataset wrote it, for which version, and in which round, and it can enter that version only.
//     So once that version exists, a file outside it is garbage for good, whatever the clocks say.
//  2. A file belongs to an unbroken range of a dataset's versions. A branch starts with the files
//     of one version, and shares them.
//  3. A version holds each shard's log without a gap, from its Start to its End, and, for a
//     table, everything that the bucket stored at End.
//  4. Nothing is deleted on an error path. Only Sweep and Clear delete a version's data and
//     manifests, and they stop at any error in reading what must stay.
//  5. Every byte that is read back is checked. A missing or damaged file is a DamageError.
//
// # Layout
//
// Beside Paimon's own directories, DATABASE.db/NAME/ has tarn/, which Paimon ignores:
//
//	tarn/definition-STAMP       the dataset's definition, as the catalog encodes it
//	tarn/manifest[-list]-STAMP  the side files, listed as Paimon lists data files
//	tarn/N/changes-STAMP        bucket N's changelog in order of offset: Avro, like a stream's
//	                            files, with the op before each row
//	tarn/N/state-STAMP          what else bucket N stores (bucket.Stored): Parquet, like the
//	                            files of a table of bytes by bytes
//	tarn/N/producers-STAMP      shard N's resumable producers
//
// STAMP is DATASET-VERSION-ROUND-WRITER-NUMBER. The property tarn.ledger of a snapshot ties these
// together, and says how far each shard reaches. It is JSON, of format 1. Package disk seals a
// definition as TARD and producers as TARP, both of version 1.
//
// A stream's files have its columns and then _partition, _offset and _timestamp, which take the
// field IDs 0 to 2; the others are shifted by 3. Sequence numbers are offsets.
//
// A table's files form sorted runs, in each bucket of each partition. All rows of a run share a
// sequence number, which rises with the version. The oldest run is at the top level, and has no
// deletes; the others are at level 0. Paimon's changelog files repeat the changes by partition,
// for outside readers, and last as long as their version. Under the producer none the increments
// are listed in their place, since a reader that was promised a changelog skips a version without.
package archive
