// Package outside is how a node reaches what it cannot control: its disk, the wall clock and
// other nodes. It is not public API.
//
// In an ordinary build these are the real ones, and nothing else is linked. Under the build tag
// "faults" they obey the Orders of the fault suite.
package outside
