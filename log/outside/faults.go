//go:build faults

package outside

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const ordersEvery = 10 * time.Millisecond

var (
	control = os.Getenv(ControlVariable)
	latest  atomic.Pointer[Orders]
	follow  sync.Once
)

func orders() *Orders {
	follow.Do(func() {
		if latest.Store(new(Orders)); control == "" {
			return
		}
		readOrders()
		go func() {
			for range time.Tick(ordersEvery) {
				readOrders()
			}
		}()
	})
	return latest.Load()
}

func readOrders() {
	data, err := os.ReadFile(filepath.Join(control, OrdersFile))
	must(err)
	o := new(Orders)
	must(json.Unmarshal(data, o))
	latest.Store(o)
}

// must keeps a failure of the hooks from passing for a fault that was ordered.
func must(err error) {
	if err != nil {
		panic(fmt.Errorf("fault hooks: %w", err))
	}
}

// Now is for times that are stored, or compared with stored ones. Durations use package time.
func Now() time.Time { return time.Now().Add(orders().Skew).Round(0) }

// Disk holds a data directory.
func Disk(dir string) vfs.FS {
	if control == "" {
		return vfs.Default
	}
	return &faultyDisk{FS: vfs.Default, platter: openPlatter(dir, control), orders: orders}
}

// DialPeer connects to another node.
func DialPeer(ctx context.Context, address string) (net.Conn, error) {
	if orders().Proxy == "" {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", orders().Proxy)
	if err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintln(conn, address); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
