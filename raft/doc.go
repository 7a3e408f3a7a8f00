// Package raft runs many replicated logs in one process. Each Shard is one
// hashicorp/raft group whose log store is the shard's own segment files. It is
// not public API.
//
// Invariants:
//  1. A proposal succeeds only once it is synced on a majority and applied here.
//  2. A Leader lasts at most one term. It starts from a barrier, so what it has
//     applied plus what it has proposed is the whole log. A proposal that reaches
//     the log in another term, or without its predecessor, is stored void.
//  3. The leader decides offsets, times and duplicates, and the entry records the
//     result. Applying reads no clock, disk, setting or map order.
//  4. Readers see entries only up to the applied index.
//  5. A replica whose disk fails, or whose bytes are damaged, sends and answers
//     nothing from then on.
//  6. A replica trims only what its marker, its durable keyed state and the archive
//     all cover (trim.go). An image holds every entry that is not archived.
//  7. A staged batch is neither trimmed nor left out of an image while it is open. Each of
//     its rows is released at most once, since the entry that does so also records it (settle.go).
//
// The library decides what is committed and who wins a vote. All else is done
// around it:
//   - It sees references, never payloads (store.go). The transport loads frames
//     from the log, a bounded number of bytes at a time (wire.go).
//   - It takes no snapshots. We write small markers, and show it the latest as its
//     snapshot (marker.go). An image is built only when sent (image.go), and installed
//     with the group closed (install.go).
//   - A table's rows are in neither. They follow the committed log from outside (keyed.go).
//   - Its timers are minutes long, so idle shards cost little. Nodes watch each
//     other (liveness.go), and each reviews its shards by that (review.go), to start
//     elections (election.go) and to end a leadership that cannot commit.
//   - Its futures can hang at shutdown, so none is ever awaited.
//
// A write goes from propose.go through store.go and wire.go to state.go, and on a follower from
// deliver.go to store.go. Reads are in read.go.
//
// Every format here has version 1, and is sealed by package disk. A replica's directory, named
// SHARD-REPLICA, holds:
//
//	vote          the current term, the vote cast and the floor (force.go); it survives an image
//	diverged      present once an audit has outvoted the replica (audit.go)
//	log/          segments, or for the metadata group entries.bolt and its last index
//	log/marker    the applied state as of some entry
//	log.new/      an image being received; it replaces log/ by two renames
//	log.new/keyed the ID of the image's keyed state; once that is installed, so is the log
//	log.old/      the log that was given up, until it is deleted
//
// A vote and a marker are varints and strings. The owners are left out while there are none, and
// image.go describes an image:
//
//	vote:    | term | term of the vote | floor | candidate |
//	marker:  | tip | indexes of the members, settings, last change, last rows and origin | hash |
//	         | members | settings | producers | machine | owners |
package raft
