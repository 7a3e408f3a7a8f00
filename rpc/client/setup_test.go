package client_test

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tarnstore/tarn/node"
	"github.com/tarnstore/tarn/node/tarntest"
	"github.com/tarnstore/tarn/rpc/client"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type item struct {
	Key string
	N   int
}

// fixture is a node with a stream s of items.
type fixture struct {
	*testing.T
	*client.Client
}

const columns = "CREATE STREAM s (key STRING, n INT NOT NULL) "

func start(t *testing.T, options string) fixture {
	t.Parallel()
	return fixture{t, tarntest.Start(t, columns+"WITH ("+options+")").Client}
}

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) expect(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("want %q, got %v", want, err)
	}
}

func (f fixture) exec(sql string) []client.ResultSet {
	f.Helper()
	results, err := f.Exec(f.Context(), sql)
	f.check(err)
	return results
}

func (f fixture) producer(options ...client.ProducerOption) *client.Producer {
	f.Helper()
	p, err := f.NewProducer(f.Context(), "s", options...)
	f.check(err)
	return p
}

func (f fixture) subscribe(options ...client.SubscribeOption) *client.Subscription {
	f.Helper()
	sub, err := f.Subscribe(f.Context(), "s", options...)
	f.check(err)
	return sub
}

func (f fixture) write(from, to int) {
	f.Helper()
	p := f.producer()
	for n := from; n < to; n++ {
		f.check(p.Write(f.Context(), item{N: n}, nil))
	}
	f.check(p.Close(f.Context()))
}

// take reads count items, or to the end if count is negative.
func (f fixture) take(sub *client.Subscription, count int) (numbers []int) {
	f.Helper()
	for record, err := range sub.All(f.Context()) {
		var it item
		f.check(err)
		f.check(record.Scan(&it))
		if numbers = append(numbers, it.N); len(numbers) == count {
			break
		}
	}
	return numbers
}

func (f fixture) expectRange(numbers []int, from, to int) {
	f.Helper()
	slices.Sort(numbers)
	for i, n := range numbers {
		if n != from+i {
			f.Fatalf("%d is in the place of %d", n, from+i)
		}
	}
	if len(numbers) != to-from {
		f.Fatalf("%d rows, want %d", len(numbers), to-from)
	}
}

func (f fixture) until(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting until %s", what)
		}
	}
}

// proxy stands between clients and a node, and can lose the node's answers.
type proxy struct {
	target   string
	deaf     atomic.Bool
	received atomic.Int64 // bytes from the node
	mu       sync.Mutex
	conns    []net.Conn
}

// startBehindProxy has a node advertise the proxy, so that no client finds a way around it.
func startBehindProxy(t *testing.T, options ...client.Option) (fixture, *proxy) {
	t.Parallel()
	f, p := fixture{T: t}, new(proxy)
	front, err := net.Listen("tcp", "127.0.0.1:0")
	f.check(err)
	spare, err := net.Listen("tcp", "127.0.0.1:0")
	f.check(err)
	f.check(spare.Close())
	server, err := node.Start(t.Context(), node.Config{
		Dir: t.TempDir(), Listen: spare.Addr().String(), Advertise: front.Addr().String(), Logger: slog.New(slog.DiscardHandler),
	})
	f.check(err)
	p.target = spare.Addr().String()
	go p.serve(front)
	t.Cleanup(func() { f.check(errors.Join(front.Close(), server.Close())); p.cut() })
	f.Client, err = client.Connect(t.Context(), front.Addr().String(), options...)
	f.check(err)
	t.Cleanup(f.Close)
	f.until("the node is ready", func() bool { _, err := f.Exec(t.Context(), "SHOW STREAMS"); return err == nil })
	f.exec(columns)
	return f, p
}

func (p *proxy) serve(front net.Listener) {
	for {
		in, err := front.Accept()
		if err != nil {
			return
		}
		out, err := net.Dial("tcp", p.target)
		if err != nil {
			_ = in.Close()
			continue
		}
		p.mu.Lock()
		p.conns = append(p.conns, in, out)
		p.mu.Unlock()
		go func() { _, _ = io.Copy(out, in); _ = out.Close() }()
		go func() { _, _ = io.Copy(answers{p, in}, out); _ = in.Close() }()
	}
}

type answers struct {
	*proxy
	to net.Conn
}

func (a answers) Write(data []byte) (int, error) {
	if a.received.Add(int64(len(data))); a.deaf.Load() {
		return len(data), nil
	}
	return a.to.Write(data)
}

func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.conns = nil
}

// bypass returns a client that is good for SQL, which any node it reaches will do.
func (p *proxy) bypass(f fixture) *client.Client {
	c, err := client.Connect(f.Context(), p.target)
	f.check(err)
	f.Cleanup(c.Close)
	return c
}
