// Package bucket keeps a table's current rows on top of a shard's log. The leader merges
// each batch against the stored rows and its own uncommitted results, and replicates the
// outcome: changelog rows, which take the shard's offsets, and puts and deletes, which every
// replica applies to the node's one Pebble store. It is not public API.
//
// Invariants:
//  1. Applying an entry merges nothing, and reads no row, clock or definition.
//  2. A replica's keys are always those of some committed entry, whose index is stored in
//     the same Pebble batch. Pebble's own log is off: after a crash the shard's log is replayed.
//  3. A Leader lasts no longer than its raft.Leader. It starts once every earlier entry is
//     applied, and builds one entry at a time. What it refuses changes no row.
//  4. A key of a dynamic table is assigned to a bucket once, by its home, and for good.
//  5. Under lookup and full-compaction, the changelog replays to the rows, less the keys that
//     have a before-image waiting for the period's end.
//  6. A change of schema rewrites nothing. Each record and before-image names its schema, and is
//     brought to the current one as it is read. No change alters a key's bytes, or a rank's.
//  7. A staged row is merged only once its transaction has committed. The entry that uses it up
//     either stores it or adds it to the reject list.
//
// A write goes from write.go to parse.go and fold.go, which fill a draft (draft.go) from the keys
// as find.go has them. leader.go proposes it, and every replica applies it in bucket.go. Reads are
// in get.go and view.go. The store, entries, rejects and an image's chunks all have version 1.
//
// # Stored keys
//
// Every key starts with a big-endian u64, its space. Space 0 holds the store's format
// version, and under each replica's ID that replica's space. A replica moves to a new space
// when it receives an image. In a space the first byte tells these apart; place and ID are
// those of package key, and numbers in values are varints:
//
//	a                   the applied index, and the changelog's end there
//	b ID                full-compaction: a schema's ID and the row, if any, as of the last period's end
//	e TIME EDIT         how many rows an edit has changed, and its last position, so that a retry resumes
//	j TXN               how many of a transaction's rows were rejected
//	j TXN NUMBER        one of them: a version, the time, the length and text of the reason, then the
//	                    row as JSON. No archive has these
//	k ID                a locator: the key's level, 0 for this bucket; and, where keys can move,
//	                    the place of its record. Elsewhere a key with a record needs none
//	m                   the summary: rows, bytes, and the state of the period
//	p PARTITION         at a home: the level that takes new keys, and how many it has
//	r PLACE             a record: status and flags, its schema's ID unless that is 0, for a tombstone
//	                    its time, the length and bytes of the engine's memory, then the row
//	t TIME ID           a tombstone's turn to expire
//	s KEY               in a Ledger: a value as it was given
//	w CHUNK             in a Ledger: mutations that wait for the bare key w, which commits them all
//
// Level n of home h is bucket h + n × homes. TIME is big-endian Unix microseconds, TXN is that
// of batch.Txn.Append, and NUMBER a big-endian u64.
//
// # Entries
//
// The payload of a log.KindChanges entry is:
//
//	| header of the causing batch, 48 bytes | version u8 | number of batches | each: length, batch |
//	| mutations, to the end |
//
// The batches are the changelog, as readers get it. A mutation is a key and a value, each
// after its length, and then the length of a tail. If that is not 0, a batch's number and a
// position in its rows follow, and those bytes end the value; so no row is logged twice. An
// empty value deletes. A key of x and then another deletes from that one up to the value.
package bucket
