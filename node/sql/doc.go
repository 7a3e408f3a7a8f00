// Package sql runs statements. Definitions go to the catalog; rows go through the SDK, so routing
// and exactly-once have one implementation. It is not public API.
//
// Package syntax parses a statement, query plans it, eval computes its expressions, and local runs
// its part at each shard. A new statement needs a case in both natureOf and run.
//
// Invariants:
//  1. All of a request's text is parsed before any of it runs. Its statements then run in order, until one fails.
//  2. A statement finds names in its caller's view of the catalog, and cannot run without a declared role.
//  3. An edit of the catalog can run several times, so whatever it relies on is checked in its draft.
//  4. INSERT computes and checks all its rows before it stores any. UPDATE and DELETE are rehearsed on
//     every bucket before any changes a row.
//  5. Once the catalog has a change, a shard, job or archive that is slow to follow gives a notice, not an error.
package sql
