// Package auth decides who a caller is, and what it may do. It is not public API.
//
// Every call and route passes the Guard, which signs its caller in, and every decision is one of Rights.
// A node that works for a user, as on an HTTP request, calls others with its own certificate and names
// that user, so the same checks apply and no token travels further.
//
// Invariants:
//  1. No call can be served without an entry in the table of permissions.
//  2. A dataset, database or job that a user may not see gives the answers of one that does not exist.
//  3. A user is refused only by a current catalog, unless none can be had.
//  4. An ID that a user chooses is stored only as a hash with that user's, so no other can use it.
package auth

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/direct"
)

// Caller is who a request is from. Without a user it is a node, or anyone on an open cluster, and may do everything.
type Caller struct {
	User    catalog.UserID
	Token   uint64 // the ID of the one that it signed in with
	Address string
}

type callerKey struct{}

func withCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf returns the caller that the Guard has let in.
func CallerOf(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}

const actingForm = "%d/%d"

// Through returns a client that makes a node's calls with this caller's rights. It is not to be closed.
func (c Caller) Through(node *client.Client) *client.Client {
	if c.User == 0 {
		return node
	}
	return direct.ActingFor(node, fmt.Sprintf(actingForm, c.User, c.Token), c.Address).(*client.Client)
}

// Own turns the ID of a producer, an edit or a transaction's owner into the one that is stored. That is
// never a job's, nor any other that is reserved.
func (c Caller) Own(id [16]byte) [16]byte {
	if c.User == 0 {
		return id
	}
	sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(make([]byte, 0, 24), uint64(c.User)), id[:]...))
	sum[0] |= 0x80
	return [16]byte(sum[:])
}
