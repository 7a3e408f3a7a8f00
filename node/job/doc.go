// Package job runs each job on the leader of its shard, which is a system bucket. It reads and writes
// through the node's own client. It is not public API.
//
// A run is goroutines that push batches to each other through bounded inboxes: a few readers for each
// source, a grouper for each GROUP BY, and a writer for each sink. Flows run on the goroutine of their
// origin. A barrier starts at the readers, and a task passes it on once all its inputs have sent it.
//
// Invariants:
//  1. A checkpoint is one atomic commit of the read positions, the changed state, the rejects, and the
//     shards that hold its transaction's rows. That commit alone decides the transaction.
//  2. A decided transaction is published before any later one is decided, aborted or fenced.
//  3. Every run has a new epoch, and fences its sinks before it writes. A checkpoint's number is used once.
//  4. State leaves memory only once the ledger has it, so a reader of the ledger needs no snapshot.
//  5. A watermark passes a partition only on its own rows, or once it was found read to its end.
//
// The ledger's keys, with numbers big-endian and END a window's end with its sign bit flipped, or else 0:
//
//	c                             the record: sealed JSON
//	g GROUPING END g KEY          a group: its rows, its encoded keys, and each aggregate's state
//	g GROUPING END v KEY N VALUE  how often aggregate N has a value, which follows, for DISTINCT or a retraction
//	r NUMBER                      a rejected row: its time, the reason, and the row as JSON
//	s NUMBER                      likewise, a late row
//
// The record, of version 1 under the magic TJOB, has the version for them all. Package eval describes an
// aggregate's state. GROUPING and N are positions in the plan, which is made again from the job's text.
package job
