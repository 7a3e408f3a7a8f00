package http

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/semaphore"
)

const (
	// paceBytes must arrive within each Patience.Read, which a trickle of single bytes would otherwise renew.
	paceBytes = 1 << 10
	// heldBytesMax is for the bodies, or their starts, that all requests have in memory.
	heldBytesMax = 256 << 20
	holdStep     = 16 << 10
)

// pacedBody gives up on a client that sends too slowly.
type pacedBody struct {
	x      *Exchange
	waited time.Duration // for the bytes since the last paceBytes
	bytes  int

	mu             sync.Mutex // guards the rest, and the deadline
	begun, reading bool
	ended          bool // all of it has come
	err            error
}

func newPacedBody(x *Exchange) *pacedBody {
	b := &pacedBody{x: x, ended: x.Request.ContentLength == 0}
	if b.ended {
		b.err = io.EOF
	} else { // the server reads what a handler leaves
		_ = x.control.SetReadDeadline(time.Now().Add(x.patience.Read))
	}
	return b
}

// Read sets no deadline past the end, where the server would take it for the client's leaving.
func (b *pacedBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return 0, b.err
	}
	started := time.Now()
	_ = b.x.control.SetReadDeadline(started.Add(b.x.patience.Read - b.waited)) // a failure shows in the read
	b.begun, b.reading = true, true
	b.mu.Unlock()
	n, err := b.x.Request.Body.Read(p)
	b.mu.Lock()
	if b.bytes, b.waited, b.reading = b.bytes+n, b.waited+time.Since(started), false; b.bytes >= paceBytes {
		b.bytes, b.waited = 0, 0
	}
	switch {
	case err == nil || b.err != nil:
	case err == io.EOF:
		b.ended, b.err = true, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.err = &Error{Status: http.StatusRequestTimeout, Code: "too_slow", Message: fmt.Sprintf("the body came slower than 1 KiB in %v", b.x.patience.Read)}
	default:
		b.err = Invalid("the body was cut off: %v", err)
	}
	return n, b.err
}

// stop fails a Read that is waiting, and all later ones.
func (b *pacedBody) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err = cmp.Or(b.err, context.Canceled); b.reading {
		_ = b.x.control.SetReadDeadline(time.Now())
	}
}

// coming reports whether the client is still sending.
func (b *pacedBody) coming() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.ended && !errors.As(b.err, new(*Error)) && (b.begun || b.x.Request.Header.Get("Expect") == "")
}

var held = semaphore.NewWeighted(heldBytesMax)

// hold reads up to a limit into memory, and reports whether that was all. release is never nil.
func hold(in io.Reader, limit int) (data []byte, whole bool, release func(), err error) {
	var buffer bytes.Buffer
	var taken int64
	for step := int64(holdStep); err == nil && buffer.Len() < limit; step = min(taken, int64(limit-buffer.Len())) {
		if !held.TryAcquire(step) {
			err = busy("other requests' bodies")
		} else {
			taken += step
			_, err = io.CopyN(&buffer, in, step)
		}
	}
	if whole = err == io.EOF; whole {
		err = nil
	}
	return buffer.Bytes(), whole, func() { held.Release(taken) }, err
}

// decoder undoes a Content-Encoding.
type decoder func(io.Reader) (io.Reader, error)

// decoder returns nil for a request that needs none.
func (x *Exchange) decoder() (decoder, error) {
	switch encoding := strings.ToLower(strings.TrimSpace(strings.Join(x.Request.Header.Values("Content-Encoding"), ", "))); encoding {
	case "", "identity":
		return nil, nil
	case "gzip", "x-gzip":
		return gunzip, nil
	default:
		x.Header().Set("Accept-Encoding", "gzip")
		return nil, &Error{Status: http.StatusUnsupportedMediaType, Code: "invalid", Message: fmt.Sprintf("the Content-Encoding can be gzip, and not %.100q", encoding)}
	}
}

func gunzip(in io.Reader) (io.Reader, error) {
	unpacked, err := gzip.NewReader(bufio.NewReaderSize(in, 32<<10))
	if err != nil {
		return nil, notGzip(err)
	}
	return gunzipped{unpacked}, nil
}

type gunzipped struct{ io.Reader }

func (g gunzipped) Read(p []byte) (int, error) {
	n, err := g.Reader.Read(p)
	if err != nil && err != io.EOF {
		err = notGzip(err)
	}
	return n, err
}

// notGzip keeps a stream that ends early from passing for the end of the rows.
func notGzip(err error) error {
	if errors.As(err, new(*Error)) {
		return err
	}
	return Invalid("the body is not whole gzip, as its Content-Encoding says: %v", err)
}

// Text returns a body of up to a limit, which stays counted until release is called.
func (x *Exchange) Text(limit int) (text string, release func(), err error) {
	tooLarge := &Error{Status: http.StatusRequestEntityTooLarge, Code: "too_large", Message: fmt.Sprintf("the body is larger than the limit of %d MiB", limit>>20)}
	var in io.Reader = x.body
	decode, err := x.decoder()
	if err == nil && x.Request.ContentLength > int64(limit) {
		err = tooLarge
	} else if decode != nil {
		in, err = decode(in)
	}
	if err != nil {
		return "", func() {}, err
	}
	data, whole, release, err := hold(in, limit+1)
	if err == nil && !whole {
		err = tooLarge
	}
	return string(data), release, err
}
