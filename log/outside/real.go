//go:build !faults

package outside

import (
	"context"
	"net"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Now is this machine's wall clock. Rows, versions and their expiry go by raft.Config.Now instead, and durations use package time.
func Now() time.Time { return time.Now() }

// Disk holds a data directory.
func Disk(string) vfs.FS { return vfs.Default }

// DialPeer connects to another node.
func DialPeer(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
