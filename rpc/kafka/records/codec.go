package records

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/tarnstore/tarn/log/batch"
)

// xerialStart begins the framing that Java's clients put around Snappy's blocks.
const xerialStart, xerialHeaderSize = "\x82SNAPPY\x00", 16

var (
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	lz4Readers  = sync.Pool{New: func() any { return lz4.NewReader(nil) }}
	// The window may be larger than the data, since DecodeAll sets none aside. Java's highest level has 128 MiB.
	zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(128<<20))
	})

	codecs = [codecMask + 1]func(dst, src []byte) ([]byte, error){1: gunzip, 2: unsnappy, 3: unLZ4, 4: unzstd}
)

// Unpack decompresses the records into scratch, which it returns, perhaps grown. Past 16 MiB it gives batch.ErrTooLarge.
func (b *Batch) Unpack(scratch []byte) ([]byte, error) {
	unpack := codecs[b.codec]
	if unpack == nil {
		return scratch, fmt.Errorf("the batch's codec %d is unknown", b.codec)
	}
	plain, err := unpack(scratch[:0], b.records)
	if err != nil {
		return scratch, fmt.Errorf("decompressing the batch: %w", err)
	}
	b.codec, b.records = 0, plain
	return plain, nil
}

func drain(dst []byte, from io.Reader) ([]byte, error) {
	into := bytes.NewBuffer(dst)
	n, err := into.ReadFrom(io.LimitReader(from, batch.SizeMax+1))
	if n > batch.SizeMax {
		err = batch.ErrTooLarge
	}
	return into.Bytes(), err
}

func gunzip(dst, src []byte) ([]byte, error) {
	r := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(r)
	if err := r.Reset(bytes.NewReader(src)); err != nil {
		return nil, err
	}
	return drain(dst, r)
}

func unLZ4(dst, src []byte) ([]byte, error) {
	r := lz4Readers.Get().(*lz4.Reader)
	defer lz4Readers.Put(r)
	r.Reset(bytes.NewReader(src))
	return drain(dst, r)
}

// unzstd grows its room in steps, since a frame need not say its size.
func unzstd(dst, src []byte) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	for room := max(cap(dst), 8*len(src), 256<<10); ; room *= 4 {
		room = min(room, batch.SizeMax)
		dst = slices.Grow(dst[:0], room)
		if plain, err := decoder.DecodeAll(src, dst[:0:room]); err == nil {
			return plain, nil
		} else if room == batch.SizeMax && err == zstd.ErrDecoderSizeExceeded {
			return nil, batch.ErrTooLarge
		} else if room == batch.SizeMax { // a block that outgrows its room gives errors of other kinds too
			return nil, err
		}
	}
}

func unsnappy(dst, src []byte) (_ []byte, err error) {
	if len(src) < xerialHeaderSize || string(src[:len(xerialStart)]) != xerialStart {
		return appendSnappy(dst, src)
	}
	for src = src[xerialHeaderSize:]; len(src) > 0 && err == nil; {
		if len(src) < 4 || int64(be.Uint32(src)) > int64(len(src)-4) {
			return nil, io.ErrUnexpectedEOF
		}
		end := 4 + int(be.Uint32(src))
		dst, err = appendSnappy(dst, src[4:end])
		src = src[end:]
	}
	return dst, err
}

func appendSnappy(dst, block []byte) ([]byte, error) {
	size, err := snappy.DecodedLen(block)
	if err != nil {
		return nil, err
	} else if size > batch.SizeMax-len(dst) {
		return nil, batch.ErrTooLarge
	}
	start := len(dst)
	dst = slices.Grow(dst, size)[:start+size]
	_, err = snappy.Decode(dst[start:], block)
	return dst, err
}
