package http

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tarnstore/tarn/log/suggest"
)

const (
	writeBytesMax = 64 << 10 // under one deadline
	queuePatience = 30 * time.Second
)

// Exchange is one request and its answer. As a ResponseWriter it gives up on a client that stops reading.
type Exchange struct {
	http.ResponseWriter
	Request *http.Request

	control  *http.ResponseController
	patience Patience
	body     *pacedBody
	trusted  bool // its sender has signed in
	begun    bool
	stream   *stream
}

func newExchange(w http.ResponseWriter, r *http.Request, patience Patience) *Exchange {
	x := &Exchange{ResponseWriter: w, Request: r, control: http.NewResponseController(w), patience: patience}
	x.body = newPacedBody(x)
	return x
}

// WriteHeader implements http.ResponseWriter.
func (x *Exchange) WriteHeader(status int) {
	x.begun = true
	x.ResponseWriter.WriteHeader(status)
}

func (x *Exchange) Write(p []byte) (n int, err error) {
	x.begun = true
	for piece := range slices.Chunk(p, writeBytesMax) {
		x.renewWriteDeadline()
		written, err := x.ResponseWriter.Write(piece)
		if n += written; err != nil {
			return n, err
		}
	}
	return n, nil
}

// A connection that takes no deadline is closed, which the next write shows.
func (x *Exchange) renewWriteDeadline() {
	_ = x.control.SetWriteDeadline(time.Now().Add(x.patience.Write))
}

func (x *Exchange) flush() error {
	x.begun = true
	x.renewWriteDeadline()
	return x.control.Flush()
}

// JSON answers with a value.
func (x *Exchange) JSON(v any) error {
	x.Header().Set("Content-Type", "application/json")
	return encode(x, v)
}

// Parameters returns the query's, and refuses any but some names.
func (x *Exchange) Parameters(names ...string) (url.Values, error) {
	values, err := url.ParseQuery(x.Request.URL.RawQuery)
	if err != nil {
		return nil, Invalid("the query string: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(names, name) {
			return nil, Invalid("this route has the parameters %s, and not %.100q%s", strings.Join(names, ", "), name, suggest.Hint(name, names))
		} else if len(values[name]) > 1 {
			return nil, Invalid("the parameter %s is given twice", name)
		}
	}
	return values, nil
}

// choose gives the first choice for a parameter that is absent.
func choose(values url.Values, name string, choices ...string) (string, error) {
	if value := strings.ToLower(values.Get(name)); !values.Has(name) {
		return choices[0], nil
	} else if slices.Contains(choices, value) {
		return value, nil
	}
	return "", Invalid("%s must be one of %s, and not %.100q", name, strings.Join(choices, ", "), values.Get(name))
}

// Queued has a handler wait for its turn.
func Queued(turns *semaphore.Weighted, handle func(*Exchange) error) func(*Exchange) error {
	return func(x *Exchange) error { return x.inTurn(turns, 1, handle) }
}

func (x *Exchange) inTurn(turns *semaphore.Weighted, weight int64, handle func(*Exchange) error) error {
	ctx, cancel := context.WithTimeout(x.Request.Context(), queuePatience)
	defer cancel()
	if turns.Acquire(ctx, weight) != nil {
		return busy("other such requests")
	}
	defer turns.Release(weight)
	return handle(x)
}

func busy(with string) error {
	return &Error{Status: http.StatusServiceUnavailable, Code: "unavailable", Message: "the node is busy with " + with + "; try again, or ask another"}
}

func (x *Exchange) finish(err error) {
	if err == nil && x.stream != nil {
		err = x.stream.close()
	}
	if x.renewWriteDeadline(); err == nil {
		return
	}
	e := ErrorOf(err)
	if x.begun {
		if x.stream != nil {
			x.stream.fail(e)
		}
		panic(http.ErrAbortHandler)
	}
	line, header := e.line(), x.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(line)))
	switch e.Status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", `Bearer realm="Tarn"`)
	case http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	}
	unread := x.body.coming()
	if unread {
		header.Set("Connection", "close")
		_ = x.control.EnableFullDuplex() // or else the answer waits for some of the body
	}
	x.WriteHeader(e.Status)
	// Many clients read no answer until they have sent all of their request.
	if _, err := x.Write(line); err == nil && unread && x.flush() == nil && x.trusted {
		_ = x.control.SetReadDeadline(time.Now().Add(x.patience.Read))
		_, _ = io.Copy(io.Discard, x.Request.Body)
	}
}
