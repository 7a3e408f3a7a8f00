// Package tarntest starts a real Tarn node inside a test. It is apart from the SDK so that
// programs which only use that do not link a server.
package tarntest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/tarnstore/tarn/node"
	"github.com/tarnstore/tarn/rpc/client"
)

const startTimeout = time.Minute

// Node is a cluster of one.
type Node struct {
	// Address is for client.Connect, or TARN_SERVER.
	Address string
	// Client is connected to it.
	Client *client.Client
}

// Start runs a node on a free loopback port and a temporary directory, and then the given
// SQL. Everything is removed when the test ends. The node's errors go to the test's log.
func Start(t testing.TB, statements ...string) *Node {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), startTimeout)
	defer cancel()
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	server, err := node.Start(ctx, node.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", Logger: logger})
	if err != nil {
		t.Fatalf("starting a Tarn node: %v", err)
	}
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Errorf("stopping the Tarn node: %v", err)
		}
	})
	if err := server.WaitReady(ctx); err != nil {
		t.Fatalf("waiting for the Tarn node: %v", err)
	}
	c, err := client.Connect(ctx, server.Address())
	if err != nil {
		t.Fatalf("connecting to the Tarn node: %v", err)
	}
	t.Cleanup(c.Close)
	for _, sql := range statements {
		if _, err := c.Exec(ctx, sql); err != nil {
			t.Fatalf("setting up the Tarn node: %v", err)
		}
	}
	return &Node{Address: server.Address(), Client: c}
}
