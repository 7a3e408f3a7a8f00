package chars

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Bad goes before text that is not in the input's encoding, to make it bad UTF-8.
const Bad = "\xff"

// Config says how to read an input's bytes.
type Config struct {
	Start    []byte            // its first few
	Encoding encoding.Encoding // nil to go by the bytes
	// Western, unless nil, allows Windows-1252, and is called once that is chosen.
	Western func()
	Live    bool // a read may take any time
}

// Encoding finds one by a name such as shift_jis.
func Encoding(name string) (encoding.Encoding, error) {
	found, err := htmlindex.Get(name)
	if err != nil || found == encoding.Replacement {
		return nil, fmt.Errorf("%q is no known encoding; some are utf-8, utf-16le, windows-1252, windows-1251, macintosh, shift_jis and gbk", name)
	}
	return found, nil
}

// NewSource takes the whole input, Start included. A byte-order mark counts for more than the Encoding.
func NewSource(in io.Reader, c Config) *Source {
	s := &Source{in: in, live: c.Live, buffer: make([]byte, chunkBytesMin), decoder: decoder{western: c.Western}}
	switch found := unicodeOf(c.Start, c.Encoding); {
	case found == unicode.UTF8, found == nil && c.Western == nil:
		s.decoder.mode = plain
	case found != nil:
		s.in, s.decoder.mode = found.NewDecoder().Reader(in), converted
	}
	return s
}

func unicodeOf(start []byte, given encoding.Encoding) encoding.Encoding {
	has := func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) }
	bare := given == nil && len(start) >= 2
	switch {
	case has(byteOrderMark):
		return unicode.UTF8
	case has("\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case has("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case has("\xff\xfe"), bare && start[0] != 0 && start[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case has("\xfe\xff"), bare && start[0] == 0 && start[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return given
}

type mode uint8

const (
	undecided mode = iota // all has been ASCII
	plain
	western
	converted // by a library, which puts U+FFFD for what it cannot read
)

type decoder struct {
	mode    mode
	western func()
}

func (d *decoder) decode(raw []byte) string {
	if d.mode == undecided && asciiPrefix(raw) < len(raw) {
		if d.mode = plain; mostlyBadUTF8(raw) {
			d.mode = western
			d.western()
		}
	}
	switch d.mode {
	case western:
		return fromWestern(raw)
	case converted:
		return strings.ReplaceAll(string(raw), "\uFFFD", Bad+"\uFFFD")
	case undecided, plain:
	}
	return string(raw)
}

func asciiPrefix(raw []byte) (n int) {
	for n+8 <= len(raw) && binary.LittleEndian.Uint64(raw[n:])&0x8080808080808080 == 0 {
		n += 8
	}
	for n < len(raw) && raw[n] < utf8.RuneSelf {
		n++
	}
	return n
}

func mostlyBadUTF8(raw []byte) bool {
	balance := 0
	for raw = raw[asciiPrefix(raw):]; len(raw) > 0; raw = raw[asciiPrefix(raw):] {
		_, size := utf8.DecodeRune(raw)
		if raw = raw[size:]; size == 1 {
			balance++
		} else {
			balance--
		}
	}
	return balance >= 0
}

func fromWestern(raw []byte) string {
	var text strings.Builder
	text.Grow(len(raw) + len(raw)/8)
	for len(raw) > 0 {
		start := asciiPrefix(raw)
		end := start
		for end < len(raw) && raw[end] >= utf8.RuneSelf {
			end++
		}
		if text.Write(raw[:start]); looksWestern(raw[start:end]) {
			for _, b := range raw[start:end] {
				text.WriteRune(charmap.Windows1252.DecodeByte(b))
			}
		} else {
			text.WriteString(Bad)
			text.Write(raw[start:end])
		}
		raw = raw[end:]
	}
	return text.String()
}

// looksWestern judges a run of bytes past ASCII. Other scripts have long runs of letters. Of the
// pairs that are also UTF-8, people do write such as ß“, but not such as Ã©.
func looksWestern(run []byte) bool {
	letters := 0
	for _, b := range run {
		if charmap.Windows1252.DecodeByte(b) == utf8.RuneError {
			return false
		} else if b >= 0xc0 {
			letters++
		}
	}
	if len(run) > 1 && utf8.Valid(run) {
		return len(run) == 2 && run[0] > 0xc5 && run[0] != 0xd0 && run[0] != 0xd1
	}
	return letters < 4
}
