// Package evolve carries rows across changes of schema. It is not public API.
//
// Invariants:
//  1. Fields match by ID at every depth. Names and positions mean nothing.
//  2. A conversion is exact: no value is rounded or cut, and only those of dropped fields are
//     lost. Going forward none is refused either.
//  3. Widening is transitive, so a row of any past schema converts in one step, to the same
//     bytes as through every schema between.
//  4. Apache Paimon's readers can make each widening too, as they read old files.
//
// All input must have passed row.Schema.Check; nothing here checks it again.
//
// A History is stored as JSON, inside the versioned definition of its dataset. It has one
// step for each past schema, which lists only the fields that differ in the schema after it.
package evolve
