package http

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// impatient returns a connection to a server with little patience, and a function that returns once that has no connection left.
func impatient(t *testing.T, handle func(*Exchange) error) (net.Conn, func()) {
	t.Parallel()
	const short = 200 * time.Millisecond
	s := NewServer(Config{
		Routes: []Route{{"POST /", SignedIn, handle}}, Patience: Patience{short, short, short, short}, Logger: slog.New(slog.DiscardHandler),
		Admit: func(r *http.Request, _ net.Addr, _ Access) (context.Context, error) { return r.Context(), nil },
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go s.Serve(listener)
	t.Cleanup(func() { _ = s.Close() })
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	await := func(connections int64) {
		for deadline := time.Now().Add(time.Minute); s.connections.Load() != connections; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the connection is still open")
			}
		}
	}
	await(1)
	return conn, func() { await(0) }
}

func readAll(x *Exchange) error {
	_, release, err := x.Text(1 << 20)
	release()
	return err
}

func TestSlowAndIdleClientsAreCutOff(t *testing.T) {
	const head = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n"
	endless := func(x *Exchange) error {
		_, err := io.Copy(x.newStream("jsonl"), zeros{})
		return err
	}
	for name, c := range map[string]struct {
		sent     string
		trickles bool
		handle   func(*Exchange) error
	}{
		"silent":                 {"", false, readAll},
		"a trickle of headers":   {"POST / HTTP/1.1\r\nA: ", true, readAll},
		"idle":                   {fmt.Sprintf(head, 0), false, readAll},
		"a trickle of body":      {fmt.Sprintf(head, 1<<20), true, readAll},
		"a trickle that is left": {fmt.Sprintf(head, 100_000), true, func(*Exchange) error { return nil }},
		"a trickle after a 4xx":  {fmt.Sprintf(head, 1<<30), true, readAll},
		"not reading":            {fmt.Sprintf(head, 0), false, endless},
	} {
		t.Run(name, func(t *testing.T) {
			conn, closed := impatient(t, c.handle)
			go func() {
				for _, err := io.WriteString(conn, c.sent); err == nil && c.trickles; time.Sleep(20 * time.Millisecond) {
					_, err = io.WriteString(conn, "x")
				}
			}()
			closed()
		})
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

func TestSlowWorkIsNotTheClientsFault(t *testing.T) {
	conn, _ := impatient(t, func(x *Exchange) error {
		if err := readAll(x); err != nil {
			return err
		}
		select {
		case <-x.Request.Context().Done():
			return x.Request.Context().Err()
		case <-time.After(3 * x.patience.Read):
			return x.JSON("done")
		}
	})
	_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\nx")
	if text, _ := io.ReadAll(conn); !strings.Contains(string(text), `"done"`) {
		t.Errorf("%s", text)
	}
}
