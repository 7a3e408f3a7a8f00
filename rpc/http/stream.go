package http

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/tarnstore/tarn/rpc/format"
)

const (
	// heldAnswerBytes are kept back, so that an early failure can still have its status.
	heldAnswerBytes = 256 << 10
	gzipFromBytes   = 1 << 10
	noticeHeader    = "Tarn-Notice"
	noticesMax      = 32
	noticeBytesMax  = 1 << 10
)

var contentTypes = map[string]string{
	"jsonl": "application/x-ndjson", "csv": "text/csv; charset=utf-8", "table": "text/plain; charset=utf-8", "parquet": "application/vnd.apache.parquet",
}

// stream is an answer of any length.
type stream struct {
	x      *Exchange
	format string
	eager  bool // each Write is sent at once
	held   []byte
	out    io.Writer // once the status is sent
	packer *gzip.Writer
	last   byte // that was sent

	mu      sync.Mutex
	notices []string
}

func (x *Exchange) newStream(format string) *stream {
	x.stream = &stream{x: x, format: format, last: '\n'}
	return x.stream
}

func (s *stream) notice(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.notices) < noticesMax {
		s.notices = append(s.notices, headerValue(text))
	}
}

// notice is for an answer that is no stream, and has not begun.
func (x *Exchange) notice(text string) {
	if len(x.Header()[noticeHeader]) < noticesMax {
		x.Header().Add(noticeHeader, headerValue(text))
	}
}

func headerValue(text string) string {
	return format.EscapeControls(strings.Join(strings.Fields(strings.ToValidUTF8(text[:min(len(text), noticeBytesMax)], "")), " "))
}

// tell sends the notices so far as headers, or after those as trailers.
func (s *stream) tell(prefix string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.notices) > 0 {
		s.x.Header()[prefix+noticeHeader], s.notices = s.notices, nil
	}
}

func acceptsGzip(r *http.Request) bool {
	for coding := range strings.SplitSeq(strings.Join(r.Header.Values("Accept-Encoding"), ","), ",") {
		if name, weight, _ := strings.Cut(strings.ReplaceAll(coding, " ", ""), ";q="); strings.EqualFold(name, "gzip") {
			q, err := strconv.ParseFloat(weight, 64)
			return err != nil || q > 0
		}
	}
	return false
}

func (s *stream) begin(pack bool) error {
	header := s.x.Header()
	header.Set("Content-Type", contentTypes[s.format])
	header.Set("Vary", "Accept-Encoding")
	if s.out = s.x; pack && s.format != "parquet" && acceptsGzip(s.x.Request) {
		header.Set("Content-Encoding", "gzip")
		s.packer, _ = gzip.NewWriterLevel(s.x, gzip.BestSpeed) // which is a level
		s.out = s.packer
	}
	s.tell("")
	s.x.WriteHeader(http.StatusOK)
	held := s.held
	s.held = nil
	_, err := s.send(held)
	return err
}

func (s *stream) send(p []byte) (int, error) {
	if len(p) > 0 {
		s.last = p[len(p)-1]
	}
	return s.out.Write(p)
}

func (s *stream) Write(p []byte) (n int, err error) {
	if s.out != nil {
		n, err = s.send(p)
	} else if s.held, n = append(s.held, p...), len(p); len(s.held) > heldAnswerBytes {
		err = s.begin(true)
	}
	if err == nil && s.eager {
		err = s.flush()
	}
	return n, err
}

func (s *stream) flush() (err error) {
	if s.out == nil {
		err = s.begin(true)
	}
	if err == nil && s.packer != nil {
		err = s.packer.Flush()
	}
	if err != nil {
		return err
	}
	return s.x.flush()
}

func (s *stream) close() (err error) {
	if s.out == nil {
		err = s.begin(len(s.held) >= gzipFromBytes)
	}
	if s.tell(http.TrailerPrefix); err == nil && s.packer != nil {
		err = s.packer.Close()
	}
	return err
}

// fail says why, if the client still reads.
func (s *stream) fail(e *Error) {
	if s.last != '\n' {
		_, _ = s.send([]byte{'\n'})
	}
	if _, err := s.send(e.line()); err == nil {
		_ = s.flush()
	}
}
