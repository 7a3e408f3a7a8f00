package chars

import (
	"io"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	chunkBytesMin, chunkBytesMax = 4 << 10, 256 << 10
	// heldMax is how much of a run of bytes past ASCII waits for the rest of the run.
	heldMax       = 8
	byteOrderMark = "\uFEFF"
)

// Source is the input behind some cursors. It is not safe for concurrent use.
type Source struct {
	in      io.Reader
	live    bool
	decoder decoder

	buffer  []byte
	held    int       // bytes at the buffer's start that are yet to be decoded
	pending chan read // of a read that a look ahead has given up on
	begun   bool
	err     error
}

type read struct {
	bytes int
	err   error
}

// Start returns the one cursor that the others are forked from.
func (s *Source) Start() Cursor { return Cursor{Line: 1, source: s, last: &chunk{}} }

// Close waits for a read that is under way, which the caller must have made to end.
func (s *Source) Close() {
	if s.pending != nil {
		<-s.pending
		s.pending = nil
	}
}

// next returns some text, or an error.
func (s *Source) next(reach Reach) (text string, _ error) {
	for text == "" {
		if s.err != nil {
			return "", s.err
		}
		got, ok := s.read(reach)
		if !ok {
			return "", ErrFar
		}
		raw := s.buffer[:s.held+got.bytes]
		whole := len(raw)
		if s.err = got.err; s.err == nil {
			whole = beforeLastRun(raw)
		}
		if text = s.decoder.decode(raw[:whole]); !s.begun && text != "" {
			text, s.begun = strings.TrimPrefix(text, byteOrderMark), true
		}
		if len(raw) == len(s.buffer) && len(raw) < chunkBytesMax {
			s.buffer = make([]byte, 4*len(raw))
		}
		s.held = copy(s.buffer, raw[whole:])
	}
	return text, nil
}

func (s *Source) read(reach Reach) (got read, ok bool) {
	room, waits := s.buffer[s.held:], s.live && reach.Patience > 0
	if s.pending == nil && !waits {
		got.bytes, got.err = s.in.Read(room)
		return got, true
	} else if s.pending == nil {
		done := make(chan read, 1)
		s.pending = done
		go func() {
			n, err := s.in.Read(room)
			done <- read{n, err}
		}()
	}
	var timeout <-chan time.Time
	if waits {
		// Past the deadline, what flows is still taken, so that a slow machine sees as far as a fast one.
		timeout = time.After(max(min(reach.Patience, time.Until(reach.deadline)), time.Millisecond))
	}
	select {
	case got = <-s.pending:
		s.pending = nil
		return got, true
	case <-timeout:
		return got, false
	}
}

// beforeLastRun leaves out what may be the first part of a character.
func beforeLastRun(raw []byte) int {
	end := len(raw)
	for end > 0 && raw[end-1] >= utf8.RuneSelf {
		if end--; len(raw)-end == heldMax {
			for end < len(raw) && !utf8.RuneStart(raw[end]) {
				end++
			}
			break
		}
	}
	return end
}
