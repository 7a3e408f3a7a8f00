package format

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	kindGzip, kindZstd = "gzip", "zstd"
	// windowBytesMax is what zstd may ask to keep in memory. Only --long and the levels past 21 need more.
	windowBytesMax = 64 << 20

	adviceUnpack = "; decompress it first"
	adviceExport = "; save it as CSV"
)

// magics has, for a file that is recognized only to be refused, what to say of it.
var magics = []struct{ start, kind string }{
	{"\x1f\x8b", kindGzip},
	{"\x28\xb5\x2f\xfd", kindZstd},
	{"\x50\x2a\x4d\x18", kindZstd}, // the skippable frame that pzstd starts with
	{"Obj\x01", formatAvro},
	{"PAR1\x15", formatParquet},
	{"PAR1\x00", formatParquet},
	{"PARE\x15", "encrypted Parquet"},
	{"PK\x03\x04", "a spreadsheet or a ZIP archive" + adviceExport + ", or unpack it"},
	{"\xd0\xcf\x11\xe0", "an Excel workbook" + adviceExport},
	{"BZh91AY", "compressed with bzip2" + adviceUnpack},
	{"\xfd7zXZ", "compressed with xz" + adviceUnpack},
	{"\x04\x22\x4d\x18", "compressed with lz4" + adviceUnpack},
	{"%PDF-", "a PDF document"},
	{"SQLite format 3", "an SQLite database" + adviceExport},
	{"ARROW1\x00", "an Arrow file; save it as Parquet"},
	{"\xef\xbb\xbf", ""}, // byte-order marks, to have them whole
	{"\xff\xfe\x00\x00", ""},
	{"\x00\x00\xfe\xff", ""},
}

// Expands reports whether an input that starts so can hold far more than its size.
func Expands(start []byte) bool {
	kind, _ := kindOf(start)
	return kind != ""
}

// kindOf is not sure while more bytes could change its answer.
func kindOf(start []byte) (kind string, sure bool) {
	sure = len(start) >= 2
	for _, magic := range magics {
		if bytes.HasPrefix(start, []byte(magic.start)) {
			return magic.kind, true
		}
		sure = sure && !strings.HasPrefix(magic.start, string(start))
	}
	return "", sure
}

// sniffed is a whole input, whose start has been looked at.
type sniffed struct {
	io.Reader
	start  []byte
	kind   string // empty for text
	packed bool
}

func sniff(in io.Reader) (s sniffed, err error) {
	s.start = make([]byte, 0, 32)
	for sure := false; !sure && err == nil; {
		var n int
		n, err = in.Read(s.start[len(s.start):cap(s.start)])
		s.start = s.start[:len(s.start)+n]
		s.kind, sure = kindOf(s.start)
	}
	if s.Reader = bytes.NewReader(s.start); err == io.EOF { // so that a terminal is not asked again after Ctrl-D
		return s, nil
	}
	s.Reader = io.MultiReader(s.Reader, in)
	return s, err
}

// unpack undoes one layer of compression, if there is one.
func (p *pass) unpack(raw io.Reader) (sniffed, error) {
	outer, err := sniff(raw)
	if err != nil || outer.kind != kindGzip && outer.kind != kindZstd {
		return outer, err
	}
	u := unpacker{kind: outer.kind, source: &watched{Reader: outer}}
	if buffered := bufio.NewReaderSize(u.source, bufferBytes); u.kind == kindGzip {
		u.Reader, err = gzip.NewReader(buffered)
	} else {
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(windowBytesMax)); err == nil {
			u.Reader, p.closers = decoder, append(p.closers, decoder.Close)
		}
	}
	if err != nil {
		return outer, u.explain(err)
	}
	inner, err := sniff(u)
	if inner.packed = true; inner.kind == kindGzip || inner.kind == kindZstd {
		inner.kind = "compressed twice" + adviceUnpack
	}
	return inner, err
}

// watched tells the input's own errors from a decoder's.
type watched struct {
	io.Reader
	failure error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && err != io.EOF {
		w.failure = err
	}
	return n, err
}

type unpacker struct {
	io.Reader
	kind   string
	source *watched
}

func (u unpacker) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if err != nil && err != io.EOF {
		err = u.explain(err)
	}
	return n, err
}

func (u unpacker) explain(err error) error {
	switch {
	case u.source.failure != nil:
		return u.source.failure
	case errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return fmt.Errorf("its zstd window is over the limit of %d MiB%s", windowBytesMax>>20, adviceUnpack)
	}
	return fmt.Errorf("its %s is damaged or cut short: %v", u.kind, err)
}
