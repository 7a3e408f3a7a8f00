package batch

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

func build(rows []byte, compress bool, edit func(*Header)) []byte {
	data := append(make([]byte, HeaderSize), rows...)
	h := Header{Count: 1, RawSize: uint32(len(rows)), Schema: 3, Sequence: 9, Producer: ProducerID{7}}
	if compress {
		data, h.Codec = Compress(data)
	}
	if edit != nil {
		edit(&h)
	}
	Stamp(data, h)
	return data
}

func TestRowsSurviveBothCodecs(t *testing.T) {
	rows := bytes.Repeat([]byte("tarn"), 1000)
	for compress, codec := range map[bool]Codec{false: None, true: Zstd} {
		h, got, err := Open(build(rows, compress, nil), new([]byte))
		if err != nil || !bytes.Equal(got, rows) || h.Codec != codec || h.Sequence != 9 || h.Schema != 3 {
			t.Fatalf("compress=%v: %+v, %v", compress, h, err)
		}
	}
}

func TestEveryFlippedBitIsRefused(t *testing.T) {
	data := build([]byte("some rows"), false, nil)
	for bit := range 8 * len(data) {
		damaged := bytes.Clone(data)
		damaged[bit/8] ^= 1 << (bit % 8)
		if _, _, err := Open(damaged, new([]byte)); err == nil {
			t.Fatalf("bit %d went unnoticed", bit)
		}
	}
}

func TestLyingHeadersAreRefused(t *testing.T) {
	bomb := make([]byte, 4*SizeMax)
	for want, data := range map[string][]byte{
		"16 MiB":              build(bomb, true, nil),
		"does not decompress": build(bomb, true, func(h *Header) { h.RawSize = 100 }),
		"decompresses to 500": build(bomb[:500], true, func(h *Header) { h.RawSize = 600 }),
		"cannot hold 0 rows":  build(bomb[:5], false, func(h *Header) { h.Count = 0 }),
		"cannot hold 6 rows":  build(bomb[:5], false, func(h *Header) { h.Count = 6 }),
		"codec 9":             build(bomb[:5], false, func(h *Header) { h.Codec = 9 }),
		"shorter than":        {1, 2, 3},
	} {
		var scratch []byte
		_, _, err := Open(data, &scratch)
		if err == nil || !strings.Contains(err.Error(), want) || cap(scratch) > 1000 {
			t.Errorf("want %q, got %v with %d bytes of scratch", want, err, cap(scratch))
		}
	}
	if _, err := ParseHeader(build(bomb[:SizeMax+1], false, nil)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("oversized batch: %v", err)
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(build(bytes.Repeat([]byte("ab"), 99), true, nil)[HeaderSize:], uint32(198), true)
	f.Fuzz(func(t *testing.T, stored []byte, size uint32, compressed bool) {
		data := build(stored, false, func(h *Header) {
			if h.RawSize = size; compressed {
				h.Codec = Zstd
			}
		})
		if h, rows, err := Open(data, new([]byte)); err == nil && len(rows) != int(h.RawSize) {
			t.Fatalf("%d bytes under %+v", len(rows), h)
		}
	})
}

func TestRenamingKeepsAChecksumRightOrWrong(t *testing.T) {
	for _, size := range []int{1, 2, 3, 255, 4096, 1<<20 + 7} {
		data := append(make([]byte, HeaderSize), bytes.Repeat([]byte{byte(size)}, size)...)
		Stamp(data, Header{Count: 1, RawSize: uint32(size), Producer: ProducerID{1, 2, 3}})
		to := ProducerID{15: byte(size), 0: 0xFF}
		Rename(data, to)
		if h, _, err := Open(data, new([]byte)); err != nil || h.Producer != to {
			t.Errorf("%d bytes: %v, from %x", size, err, h.Producer)
		}
		data[len(data)-1]++
		Rename(data, ProducerID{9})
		if _, _, err := Open(data, new([]byte)); err == nil {
			t.Errorf("%d bytes: renaming has hidden damage", size)
		}
	}
}
