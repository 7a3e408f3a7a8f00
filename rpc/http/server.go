// Package http is the HTTP API, and the server that the console and metrics share with it. It reaches
// data through the SDK. It is not public API, though its routes are: openapi.json describes them.
//
// Invariants:
//  1. No route is served without a declared Access.
//  2. An answer that fails after it has begun ends with a line of error, and without the end of its
//     chunks, so that no client of HTTP/1.1 takes it for whole.
//  3. A client that is slow, idle or one of many costs a bounded time and memory.
package http

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	connectionsMax = 4096
	headerBytesMax = 64 << 10
	drainPoll      = 5 * time.Millisecond

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

// Patience is how long a client may take over each step.
type Patience struct{ Header, Idle, Read, Write time.Duration }

var usualPatience = Patience{Header: 10 * time.Second, Idle: time.Minute, Read: 30 * time.Second, Write: time.Minute}

// Access is who may use a route.
type Access uint8

// The zero value is none of these.
const (
	// Probe is anyone, even without TLS.
	Probe Access = iota + 1
	// Public is anyone, for what has nothing of the cluster in it.
	Public
	// SignedIn is any user. The route then works with that user's rights.
	SignedIn
	// ClusterOwner is a user who owns the whole cluster.
	ClusterOwner
)

// Route is a pattern of http.ServeMux, with a method.
type Route struct {
	Pattern string
	Access  Access
	Handle  func(*Exchange) error
}

// Config describes a Server.
type Config struct {
	Routes []Route
	// Admit returns the context that a request is served with.
	Admit func(r *http.Request, from net.Addr, access Access) (context.Context, error)
	// Hosts, unless nil, says which names the server may be asked by.
	Hosts    func(host string) bool
	Patience Patience // the zero value is the usual
	Logger   *slog.Logger
}

// Server serves HTTP/1.1.
type Server struct {
	Config
	server      http.Server
	mux         http.ServeMux
	connections atomic.Int64
	open        sync.WaitGroup // connections, each until its handler has returned
	writing     atomic.Int64   // requests other than GET
}

type peerKey struct{}

// NewServer panics on a route without Access.
func NewServer(config Config) *Server {
	s := &Server{Config: config}
	if s.Patience == (Patience{}) {
		s.Patience = usualPatience
	}
	for _, route := range config.Routes {
		if route.Access == 0 {
			panic(route.Pattern + " has no declared permission")
		}
		s.mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(route, w, r) })
	}
	s.server = http.Server{
		Handler: http.HandlerFunc(s.route), ReadHeaderTimeout: s.Patience.Header, IdleTimeout: s.Patience.Idle, MaxHeaderBytes: headerBytesMax,
		ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelWarn), ConnState: s.count,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, peerKey{}, conn.RemoteAddr())
		},
	}
	return s
}

// Serve returns after Close.
func (s *Server) Serve(listener net.Listener) { _ = s.server.Serve(listener) }

// Drain waits for the writes and statements that are under way, and has their clients connect anew.
func (s *Server) Drain(ctx context.Context) {
	s.server.SetKeepAlivesEnabled(false)
	for s.writing.Load() > 0 && ctx.Err() == nil {
		time.Sleep(drainPoll)
	}
}

// Close cuts every connection.
func (s *Server) Close() error { return s.server.Close() }

// Wait returns once no handler runs. Serve must have returned.
func (s *Server) Wait() { s.open.Wait() }

func (s *Server) count(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		if s.open.Add(1); s.connections.Add(1) > connectionsMax {
			_ = conn.Close() // nothing was written to it
		}
	case http.StateClosed:
		s.connections.Add(-1)
		s.open.Done()
	}
}

func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": contentPolicy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer",
		"Cross-Origin-Resource-Policy": "same-origin", "Cache-Control": "no-store",
	} {
		w.Header().Set(name, value)
	}
	if _, pattern := s.mux.Handler(r); pattern != "" {
		s.mux.ServeHTTP(w, r)
		return
	}
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL, Host: r.Host}); pattern != "" {
			allowed = append(allowed, method)
		}
	}
	s.serve(Route{Access: Probe, Handle: func(*Exchange) error {
		if len(allowed) == 0 {
			return &Error{Status: http.StatusNotFound, Code: "not_found", Message: "there is no such route; /v1/openapi.json lists them"}
		}
		return notAllowed(w, allowed...)
	}}, w, r)
}

func notAllowed(w http.ResponseWriter, allowed ...string) error {
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return &Error{Status: http.StatusMethodNotAllowed, Code: "method_not_allowed", Message: "this route takes " + strings.Join(allowed, " or ")}
}

func (s *Server) serve(route Route, w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		s.writing.Add(1)
		defer s.writing.Add(-1)
	}
	x := newExchange(w, r, s.Patience)
	err := s.checkOrigin(r, route.Access)
	var ctx context.Context
	if err == nil {
		ctx, err = s.Admit(r, r.Context().Value(peerKey{}).(net.Addr), route.Access)
	}
	if err == nil {
		x.Request, x.trusted = r.WithContext(ctx), route.Access >= SignedIn
		err = route.Handle(x)
	}
	x.finish(err)
}

// checkOrigin keeps another site's page from using a visitor's way to the node, also under a name that
// it has pointed there. It may still link to the console.
func (s *Server) checkOrigin(r *http.Request, access Access) error {
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	var why string
	switch from, err := url.Parse(origin); {
	case s.Hosts != nil && r.Host != "" && !s.Hosts((&url.URL{Host: r.Host}).Hostname()):
		why = fmt.Sprintf("an open node on loopback answers only as localhost, and not as %.100q; to serve other names, start it with --secure", r.Host)
	case origin != "" && site != "same-origin" && (err != nil || !strings.EqualFold(from.Host, r.Host)):
		why = fmt.Sprintf("a page from %.100q may not use this node", origin)
	case access >= SignedIn && site != "" && site != "same-origin" && site != "none":
		why = "a page from another site may not use this node"
	default:
		return nil
	}
	return &Error{Status: http.StatusForbidden, Code: "forbidden", Message: why}
}
