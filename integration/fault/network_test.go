package fault

import (
	"bufio"
	"context"
	"net"
	"strings"
	"sync"
	"testing"
	"time"
)

// network carries all traffic between nodes, and disturbs each direction of each pair by itself.
type network struct {
	t testing.TB

	mu      sync.Mutex
	nodes   map[string]bool
	links   map[route]link
	changed chan struct{} // closed, and replaced, when links is
}

type route struct{ from, to string }

// link is how bytes fare on a route. A cut holds them back, as TCP would, and closes nothing.
type link struct {
	cut   bool
	delay time.Duration
}

func newNetwork(t testing.TB) *network {
	return &network{t: t, nodes: map[string]bool{}, links: map[route]link{}, changed: make(chan struct{})}
}

func (n *network) edit(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	close(n.changed)
	n.changed = make(chan struct{})
}

func (n *network) set(from, to string, l link) { n.edit(func() { n.links[route{from, to}] = l }) }

func (n *network) heal() { n.edit(func() { clear(n.links) }) }

// open waits until a route is not cut, and returns its delay.
func (n *network) open(ctx context.Context, r route) time.Duration {
	for ctx.Err() == nil {
		n.mu.Lock()
		l, changed := n.links[r], n.changed
		n.mu.Unlock()
		if !l.cut {
			return l.delay
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return 0
}

// proxyFor returns the address through which a node is to call the others.
func (n *network) proxyFor(node string) string {
	n.edit(func() { n.nodes[node] = true })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go n.carry(node, caller)
		}
	}()
	return listener.Addr().String()
}

func (n *network) carry(from string, caller net.Conn) {
	ctx, cancel := context.WithCancel(n.t.Context())
	defer cancel()
	context.AfterFunc(ctx, func() { _ = caller.Close() })
	in := bufio.NewReader(caller)
	to, err := in.ReadString('\n')
	to = strings.TrimSpace(to)
	n.mu.Lock()
	known := n.nodes[to]
	n.mu.Unlock()
	if err != nil || !known {
		return
	}
	n.open(ctx, route{from, to})
	callee, err := net.Dial("tcp", to)
	if err != nil {
		n.open(ctx, route{to, from}) // not even a refusal crosses a cut
		return
	}
	context.AfterFunc(ctx, func() { _ = callee.Close() })
	go func() {
		defer cancel()
		n.pump(ctx, route{to, from}, bufio.NewReader(callee), caller)
	}()
	n.pump(ctx, route{from, to}, in, callee)
}

// pump reads ahead of its writes, so that a delay does not also limit the rate.
func (n *network) pump(ctx context.Context, r route, in *bufio.Reader, out net.Conn) {
	type packet struct {
		data []byte
		sent time.Time
	}
	packets := make(chan packet, 256)
	go func() {
		defer close(packets)
		for {
			if _, err := in.Peek(1); err != nil {
				return
			}
			data := make([]byte, in.Buffered())
			_, _ = in.Read(data) // of what is buffered
			select {
			case packets <- packet{data, time.Now()}:
			case <-ctx.Done():
				return
			}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.sent.Add(n.open(ctx, r))))
		if _, err := out.Write(p.data); err != nil {
			return
		}
	}
	n.open(ctx, r)
}
