// Package merge folds the records written for one key of a table into that key's row.
// It is not public API. Values are those of package cell: encoded, with nil for null.
//
// An [Engine] holds a table's rules. A [Folder] loads a key's [State], takes records, and
// gives the next State.
//
// Invariants:
//  1. A result depends only on the loaded State and the records: on no clock, random
//     source or map order.
//  2. A State holds all that the folder knew. Storing and loading it between two records
//     changes no result.
//  3. Every row produced passes row.Schema.Check.
//  4. After a removal the key starts empty. Under sequence.field, records older than the
//     removal have no effect, also once the key has a row again.
//  5. Under sequence.field, the arrival order of adds with different sequence values does not
//     matter to deduplicate, to partial-update's plain columns, or to a first or last function.
//  6. Folding takes time in proportion to the stored row plus the records.
//
// # Ranks
//
// A rank is a record's place in the merge order, as bytes that sort. For each sequence column
// it has 0 for null, or else 1 and the value's cell.AppendOrdered form as a NOT NULL type, with
// that form's bits flipped if the order is descending. Without sequence.field every record has
// the rank 0. Within a sequence group, the version columns come first, always ascending.
//
// # Memory
//
// [State.Memory] is a stored format. It is empty, or the version byte 1 and one or more entries,
// in ascending order of tag and then of column or group position:
//
//	| tag u8 | subject uvarint | size uvarint | content (size bytes) |
//
//	Tag  Subject      Content                         If there is no entry
//	1    0            a Hidden key's values: a row    (only Hidden has one, and always)
//	                  with every column nullable
//	2    0            the rank of the last removal    none; a Tombstone has this entry alone
//	3    0            the key's highest rank          that of the row's sequence columns
//	4    group index  the rank that set the group;    the row's version and the highest rank,
//	                  empty if none has               or none if the version is all null
//	5    field ID     the rank that set a column      none for null; else that of the column's
//	                  with a first or last function   group, or the highest rank
//
// So a row whose columns all came from its newest record needs no Memory.
package merge
