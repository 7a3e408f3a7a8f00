// Package fault runs workloads on real tarn processes while it injects faults, records what every
// client saw, and has checkers judge that history. It holds only tests; docs/development.md says how
// to run them. It is not public API.
package fault
