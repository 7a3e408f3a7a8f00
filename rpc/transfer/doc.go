// Package transfer moves rows between a dataset and a file or connection, for the command and the
// HTTP API alike. It is not public API.
//
// Invariants:
//  1. An input that can be read again is checked in full before any row is stored, or any column made.
//  2. What an Upload stores is a prefix of its input, in each partition or bucket.
//  3. Under an idempotency key, every run gives its producer the same rows. Whatever depends on a
//     table's contents goes through another producer (sidestep.go).
//  4. A Download lets its group commit only rows that it has written out.
package transfer
