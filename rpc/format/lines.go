package format

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/tarnstore/tarn/log/row"
)

const (
	bufferBytes = 64 << 10
	// textBytesMax bounds one row's text. It is above the limit on a stored row
	// to leave room for base64, quotes and escapes.
	textBytesMax = 4 * row.SizeMax

	byteOrderMark = "\uFEFF"
)

var errTextTooLong = fmt.Errorf("the row is over the limit of %d MiB as text (%d MiB once stored)",
	textBytesMax>>20, row.SizeMax>>20)

// lines collects the text of one row at a time, which may take several lines.
type lines struct {
	in     *bufio.Reader
	text   []byte // of the current row, with its line ends
	first  int    // the number of text's first line
	count  int    // of lines read
	peeked bool   // text has not been returned by next yet
	ended  bool   // so that a terminal is not asked again after Ctrl-D
}

func newLines(in io.Reader) *lines { return &lines{in: bufio.NewReaderSize(in, bufferBytes)} }

// peek returns the first line that is not blank, and leaves it for next.
func (l *lines) peek() ([]byte, error) {
	err := l.nextFilled()
	l.peeked = err == nil
	return l.text, err
}

// next starts a new row with the next line.
func (l *lines) next() error {
	if l.peeked {
		l.peeked = false
		return nil
	}
	l.text, l.first = l.text[:0], l.count+1
	err := l.extend()
	if l.first == 1 {
		l.text = bytes.TrimPrefix(l.text, []byte(byteOrderMark))
	}
	return err
}

// nextFilled is next, skipping blank lines.
func (l *lines) nextFilled() error {
	for {
		if err := l.next(); err != nil || len(trimBlanks(l.text)) > 0 {
			return err
		}
	}
}

// extend adds the next line to the current row, or returns io.EOF.
func (l *lines) extend() error {
	start := len(l.text)
	for !l.ended {
		part, err := l.in.ReadSlice('\n')
		if len(l.text)+len(part) > textBytesMax {
			return l.fail(errTextTooLong)
		}
		l.text = append(l.text, part...)
		if err == nil {
			break
		}
		// Only a bare io.EOF is a clean end; a wrapped one is a broken connection.
		if l.ended = err == io.EOF; !l.ended && !errors.Is(err, bufio.ErrBufferFull) {
			return l.fail(err)
		}
	}
	if len(l.text) == start {
		return io.EOF
	}
	l.count++
	return nil
}

// content returns the current row's text without its last line end.
func (l *lines) content() []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(l.text, []byte("\n")), []byte("\r"))
}

// reject reports that the current row is bad, and fail that reading must stop.
func (l *lines) reject(err error) error {
	return &RowError{Line: l.first, Raw: bytes.Clone(l.content()), Err: err}
}

func (l *lines) fail(err error) error { return fmt.Errorf("line %d: %w", l.first, err) }

func trimBlanks(text []byte) []byte { return bytes.Trim(text, " \t\r\n") }
