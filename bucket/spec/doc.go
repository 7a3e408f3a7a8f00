// Package spec checks a table's definition, and compiles it into the form that buckets run.
// It is not public API.
//
// Invariants:
//  1. A definition that cannot work is refused by [Define] or [AlterAdded], never at a later write.
//     Whatever they return, [Compile] accepts.
//  2. A [Definition] has each option once, under one spelling: in lower case, with columns as
//     they were declared. Defaults are left out, except one that depends on the cluster.
//  3. AlterAdded and [Evolve] never change where a key is placed, or what a stored row or its
//     Memory means.
//  4. An option that is accepted but has no effect gets a notice.
//  5. Results, errors and notices do not depend on map order.
package spec
