package unpack

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/tarnstore/tarn/rpc/format/internal/fittest"
)

var pairs = []struct {
	name  string
	pack  func([]byte) []byte
	whole Codec
	flow  Flow
}{
	{"none", bytes.Clone, Copy, CopyFlow},
	{"snappy", fittest.Snappy, Snappy, SnappyFlow},
	{"gzip", fittest.Gzip, Gzip, GzipFlow},
	{"brotli", fittest.Brotli, Brotli, BrotliFlow},
	{"zstd", fittest.Zstd, Zstd, ZstdFlow},
	{"lz4", fittest.LZ4, LZ4, LZ4Flow},
	{"lz4 by Hadoop's name", fittest.LZ4, HadoopLZ4, HadoopLZ4Flow},
	{"lz4 in Hadoop's framing", fittest.HadoopLZ4, HadoopLZ4, HadoopLZ4Flow},
}

type memory []byte

func (m memory) ReadAt(p []byte, at int64) (int, error)  { return copy(p, m[at:]), nil }
func (m memory) WriteAt(p []byte, at int64) (int, error) { return copy(m[at:], p), nil }

func (f Flow) codec(s *State, dst, src []byte) (int, error) {
	n, err := f.Run(s, memory(dst), int64(len(dst)), bytes.NewReader(src))
	return int(n), err
}

// echoes is noise that repeats itself at every distance.
func echoes(size int) (data []byte) {
	random := rand.New(rand.NewPCG(uint64(size), 0))
	for len(data) < size {
		for range 1 + random.IntN(1<<random.IntN(10)) {
			data = append(data, byte(random.Uint32()))
		}
		distance := 1 + random.IntN(min(len(data), 1<<random.IntN(22)))
		for range random.IntN(1 << random.IntN(12)) {
			data = append(data, data[len(data)-distance])
		}
	}
	return data[:size]
}

func TestDataComesBackAndNeverOverflows(t *testing.T) {
	var s State
	for _, size := range []int{1, 300, outputBytes, 3*outputBytes + 5} {
		data := echoes(size)
		for _, p := range pairs {
			packed := p.pack(data)
			for _, codec := range []Codec{p.whole, p.flow.codec} {
				dst := make([]byte, size)
				if n, err := codec(&s, dst, packed); err != nil || !bytes.Equal(dst[:n], data) {
					t.Errorf("%s: got %d of %d bytes, and %v", p.name, n, size, err)
				}
				if _, err := codec(&s, dst[:size-1:size-1], packed); err == nil {
					t.Errorf("%s: %d bytes fit into one less", p.name, size)
				}
				if n, err := codec(&s, dst, packed[:len(packed)/2]); err == nil && n == size || errors.Is(err, io.EOF) {
					t.Errorf("%s: half the data gave %d bytes and %v", p.name, n, err)
				}
			}
		}
	}
}

// FuzzFlows holds the decoders that we wrote to those of the libraries.
func FuzzFlows(f *testing.F) {
	for i, p := range pairs {
		f.Add(uint8(i), p.pack(echoes(300)))
	}
	var s State
	f.Fuzz(func(t *testing.T, pick uint8, packed []byte) {
		p, whole, flown := pairs[int(pick)%len(pairs)], make([]byte, 4096), make([]byte, 4096)
		n, err := p.whole(&s, whole, packed)
		m, flowErr := p.flow.codec(&s, flown, packed)
		if err == nil && flowErr == nil && !bytes.Equal(whole[:n], flown[:m]) {
			t.Fatalf("%s: the flow gave %q, and the codec %q", p.name, flown[:m], whole[:n])
		}
	})
}
