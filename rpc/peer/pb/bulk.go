// Package peerpb is the protocol between nodes, generated from its .proto files by
// ../../generate.sh. It is not public API.
package peerpb

// Bulk marks the field that package wire sends without copying.
func (x *Message) Bulk() *[]byte { return &x.Frames }
