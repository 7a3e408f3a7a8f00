// Package query plans SELECT, INSERT ... SELECT, UPDATE, DELETE, DROP PARTITION and jobs, and has
// the operators that run them. It does no I/O. It is not public API.
//
// A [Plan] has two parts. A [Local] runs at each shard: it filters rows, and ships only the
// values that the rest needs. One [Final] takes what all shards ship:
//
//	source row ─ filter ─ ship ═▶ group ─ having ─ distinct ─ sort ─ limit ─ result row
//	└───────── Local ────────┘    └─────────────────── Final ─────────────────────────┘
//
// A job has a [Graph] instead, whose flows take changes through a [Stage] for each SELECT. A [Runner]
// computes a flow; package job keeps the state of the groupings between flows.
//
// Invariants:
//  1. A Plan depends only on the statement, the source and the time, so every node makes the
//     same one. It never changes, and goroutines may share it.
//  2. [Plan.Ranges] and [Local.MayMatchPartition] never exclude a row that the filter keeps.
//  3. Every row that is shipped, edited or emitted passes its schema's Check.
//  4. Memory that grows with the number of rows is taken from the [Budget].
//  5. A mistake in the statement, even one that only a row reveals, is a [*syntax.Error].
//  6. A job's checkpoint knows groupings, their aggregates and their inputs by position, and only its
//     text is stored. So the same text must give them in the same order in every release.
package query
