package avro

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	hamba "github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/log/row"
)

var fields = []row.Field{
	{Name: "n", Type: row.Type{Kind: row.KindBigInt, NotNull: true}},
	{Name: "data", Type: row.Type{Kind: row.KindBinary, NotNull: true}},
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func head(n int, data []byte) []byte {
	return binary.AppendVarint(binary.AppendVarint(nil, int64(n)), int64(len(data)))
}

// noise returns contents that do not compress.
func noise(count, size int) [][]byte {
	all := make([]byte, count*size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(all)
	return slices.Collect(slices.Chunk(all, size))
}

// write returns a file with a numbered row for each content.
func write(t testing.TB, contents [][]byte) []byte {
	var file bytes.Buffer
	w := must(NewWriter(&file, fields))
	for n, data := range contents {
		if err := w.Append(head(n, data), data); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(w.Close(), w.Close()); err != nil || w.Size() != int64(file.Len()) {
		t.Fatalf("%v; Size is %d of %d bytes", err, w.Size(), file.Len())
	}
	return file.Bytes()
}

// smallFile has three blocks in about a kilobyte.
func smallFile(t testing.TB) []byte {
	return write(t, slices.Repeat([][]byte{make([]byte, blockBytes/3)}, 5))
}

func appendContents(contents [][]byte, rows []byte, count int) [][]byte {
	for range count {
		var values [][]byte
		values, rows = cell.Split(nil, fields, rows)
		contents = append(contents, bytes.Clone(cell.Bytes(values[1])))
	}
	return contents
}

func drain(r *Reader) error {
	for {
		if _, _, err := r.Next(); err != nil {
			return err
		}
	}
}

func readerOf(file []byte) *Reader { return NewReader(Bytes(file), int64(len(file)), Position{}) }

// starts returns each block's position and the number of its first row.
func starts(t *testing.T, file []byte) (positions []Position, firsts []int64) {
	r := readerOf(file)
	r.open(0)
	for err := r.readHeader(); ; {
		at := r.Position()
		var rows []byte
		if err == nil {
			rows, _, err = r.Next()
		}
		if err == io.EOF {
			return positions, firsts
		} else if err != nil {
			t.Fatal(err)
		}
		positions, firsts = append(positions, at), append(firsts, cell.Long(rows))
	}
}

// meter counts what is asked of a Source.
type meter struct {
	file        []byte
	reads, open int
	bytes       int64
}

type meteredBody struct {
	io.Reader
	*meter
}

func (b meteredBody) Close() error { b.open--; return nil }

func (m *meter) source(offset, length int64) (io.ReadCloser, error) {
	m.reads, m.open, m.bytes = m.reads+1, m.open+1, m.bytes+length
	return meteredBody{iotest.DataErrReader(bytes.NewReader(m.file[offset:][:length])), m}, nil
}

func TestRowsComeBackHereAndInAnotherLibrary(t *testing.T) {
	for name, contents := range map[string][][]byte{
		"none":  nil,
		"one":   {{}},
		"many":  noise(30_000, 30),
		"large": slices.Concat(noise(2, 10), noise(1, row.SizeMax), noise(2, 10)),
	} {
		t.Run(name, func(t *testing.T) {
			m := meter{file: write(t, contents)}
			r := NewReader(m.source, int64(len(m.file)), Position{})
			var got [][]byte
			for {
				rows, count, err := r.Next()
				if err == io.EOF {
					break
				} else if err != nil || count > 1 && len(rows) > blockBytes {
					t.Fatalf("%d rows in %d bytes: %v", count, len(rows), err)
				}
				got = appendContents(got, rows, count)
			}
			if !slices.EqualFunc(got, contents, bytes.Equal) || drain(r) != io.EOF || m.reads != 1 || m.open != 0 {
				t.Errorf("%d of %d rows, in %d reads of which %d are open", len(got), len(contents), m.reads, m.open)
			}

			got = nil
			oracle := must(ocf.NewDecoder(bytes.NewReader(m.file), ocf.WithDecoderConfig(hamba.Config{MaxByteSliceSize: row.SizeMax}.Freeze())))
			for oracle.HasNext() {
				var record struct {
					N    int64  `avro:"n"`
					Data []byte `avro:"data"`
				}
				if err := oracle.Decode(&record); err != nil || record.N != int64(len(got)) {
					t.Fatalf("row %d is numbered %d: %v", len(got), record.N, err)
				}
				got = append(got, record.Data)
			}
			if err := errors.Join(oracle.Error(), oracle.Close()); err != nil || !slices.EqualFunc(got, contents, bytes.Equal) {
				t.Errorf("the oracle read %d of %d rows: %v", len(got), len(contents), err)
			}
		})
	}
}

func TestFieldsKeepNamesThatAvroLacks(t *testing.T) {
	inner := row.Type{Kind: row.KindStruct, Fields: []row.Field{{Name: `é "1"`, Type: fields[0].Type}, {Name: "doc", Type: fields[0].Type}}}
	schema := string(must(schemaOf([]row.Field{{Name: "my col", Type: row.Type{Kind: row.KindArray, Elem: &inner}}, {Name: "_offset", Type: fields[0].Type}})))
	for _, name := range []string{`"my col"`, `"é \"1\""`, `"doc"`, `"_offset"`} {
		if !strings.Contains(schema, `"name":`+name) {
			t.Errorf("no %s in %s", name, schema)
		}
	}
}

func TestReadingResumesAfterCloseOrFailure(t *testing.T) {
	contents := noise(1000, 1000)
	file, reads, errAway := write(t, contents), 0, errors.New("the store is away")
	flaky := func(offset, length int64) (io.ReadCloser, error) {
		if reads++; reads%3 == 0 {
			return nil, errAway
		}
		delivered := min(length, int64(reads%3)*blockBytes*2/3)
		return io.NopCloser(io.MultiReader(bytes.NewReader(file[offset:][:delivered]), iotest.ErrReader(errAway))), nil
	}
	var got [][]byte
	for r := NewReader(flaky, int64(len(file)), Position{}); ; {
		rows, count, err := r.Next()
		if err == io.EOF {
			break
		} else if err == nil {
			got, err = appendContents(got, rows, count), r.Close()
			r = NewReader(flaky, int64(len(file)), r.Position())
		}
		if err != nil && (!errors.Is(err, errAway) || errors.Is(err, disk.ErrCorrupt)) {
			t.Fatal(err)
		}
	}
	if !slices.EqualFunc(got, contents, bytes.Equal) {
		t.Errorf("read %d of %d rows", len(got), len(contents))
	}
}

func TestAnyDamageIsAnError(t *testing.T) {
	check := func(r *Reader, format string, args ...any) {
		if err := drain(r); !errors.Is(err, disk.ErrCorrupt) {
			t.Fatalf("%s: %v", fmt.Sprintf(format, args...), err)
		}
	}
	for _, file := range [][]byte{write(t, nil), smallFile(t)} {
		for at := range file {
			check(readerOf(file[:at]), "cut at %d", at)
			check(NewReader(Bytes(file[:at]), int64(len(file)), Position{}), "cut at %d, with the size known", at)
			for bit := range 8 {
				file[at] ^= 1 << bit
				check(readerOf(file), "bit %d of byte %d", bit, at)
				file[at] ^= 1 << bit
			}
		}
		check(readerOf(append(file, 0)), "a byte added")
	}
	file := smallFile(t)
	blocks, _ := starts(t, file)
	second, third := blocks[1].offset, blocks[2].offset
	check(readerOf(slices.Concat(file[:second], file[third:])), "a block dropped")
	check(readerOf(slices.Concat(file[:third], file[second:])), "a block repeated")
	check(readerOf(slices.Concat(file[:second], smallFile(t)[second:])), "another file's blocks")
}

type fullDisk struct{ room int }

func (d *fullDisk) Write(p []byte) (int, error) {
	if d.room -= len(p); d.room < 0 {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}

func TestAFailedWriteFailsTheFile(t *testing.T) {
	out, data := &fullDisk{room: 1000}, noise(1, blockBytes)[0]
	w := must(NewWriter(out, fields))
	if err := w.Append(); err == nil {
		t.Error("an empty row was taken")
	}
	first, second := w.Append(head(0, data), data), w.Append(head(1, data), data)
	out.room = 1 << 30
	if third, closed := w.Append(head(2, nil)), w.Close(); first != nil || second == nil || third == nil || closed == nil {
		t.Error(first, second, third, closed)
	}
}

func TestRowsCannotForgeABlock(t *testing.T) {
	w := must(NewWriter(io.Discard, fields))
	data := noise(1, 1000)[0]
	copy(data[500:], w.sync[:])
	if err := errors.Join(w.Append(head(0, data), data), w.Close()); err == nil || !strings.Contains(err.Error(), "sync marker") {
		t.Error(err)
	}
}

func TestSeekFindsEveryBlockInFewReads(t *testing.T) {
	other := write(t, noise(600, 1000))
	for name, contents := range map[string][][]byte{
		"one block":   noise(3, 10),
		"noise":       noise(8000, 1000),
		"tiny blocks": slices.Repeat([][]byte{make([]byte, blockBytes/2)}, 40),
		"mixed":       slices.Concat(noise(900, 1000), noise(1, 2<<20), slices.Repeat([][]byte{other, make([]byte, blockBytes), {1}}, 4)),
	} {
		t.Run(name, func(t *testing.T) {
			file := write(t, contents)
			positions, firsts := starts(t, file)
			for i, first := range firsts {
				for target, want := range map[int64]Position{first: positions[i], first - 1: positions[max(i-1, 0)]} {
					m := meter{file: file}
					got, err := Seek(m.source, int64(len(file)), func(rows []byte) (bool, error) { return cell.Long(rows) > target, nil })
					if err != nil || got != want || m.open != 0 {
						t.Fatalf("row %d is at byte %d, not %d; %d reads are open: %v", target, got.offset, want.offset, m.open, err)
					}
					if steps := bits.Len(uint(len(firsts))); name != "mixed" && (m.reads > 3*steps+3 || m.bytes > int64(steps+2)*4*blockBytes) {
						t.Errorf("%d reads of %d bytes to find one of %d blocks", m.reads, m.bytes, len(firsts))
					}
				}
			}
		})
	}
}

func TestSeekHidesNoDamage(t *testing.T) {
	file, always := smallFile(t), func([]byte) (bool, error) { return false, nil }
	positions, _ := starts(t, file)
	for at := range file {
		file[at] ^= 4
		got, err := Seek(Bytes(file), int64(len(file)), always)
		if err == nil && got != positions[2] {
			err = drain(NewReader(Bytes(file), int64(len(file)), got))
		}
		if got != positions[2] && !errors.Is(err, disk.ErrCorrupt) {
			t.Fatalf("byte %d: found %d: %v", at, got.offset, err)
		}
		file[at] ^= 4
	}
	empty := write(t, nil)
	if err := drain(NewReader(Bytes(empty), int64(len(empty)), must(Seek(Bytes(empty), int64(len(empty)), always)))); err != io.EOF {
		t.Errorf("a file of no rows: %v", err)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(write(f, nil))
	f.Add(smallFile(f))
	f.Fuzz(func(t *testing.T, file []byte) {
		read := drain(readerOf(file))
		_, sought := Seek(Bytes(file), int64(len(file)), func(rows []byte) (bool, error) { return rows[0] > 2, nil })
		if read != io.EOF && !errors.Is(read, disk.ErrCorrupt) || sought != nil && read == io.EOF {
			t.Error(read, sought)
		}
	})
}

func BenchmarkFile(b *testing.B) {
	text := make([][]byte, 50_000)
	for i := range text {
		text[i] = fmt.Appendf(nil, "user %d viewed /products/%d from 10.0.%d.%d and stayed for %d ms", i*7919%10007, i*31%997, i%251, i%13, i*i%5003)
	}
	for name, contents := range map[string][][]byte{"noise": noise(50_000, 100), "text": text} {
		size, prefix := int64(len(slices.Concat(contents...))), head(1, contents[0])
		b.Run("write "+name, func(b *testing.B) {
			b.SetBytes(size)
			for b.Loop() {
				w := must(NewWriter(io.Discard, fields))
				for _, data := range contents {
					_ = w.Append(prefix, data) // Close reports it
				}
				if err := w.Close(); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run("read "+name, func(b *testing.B) {
			b.SetBytes(size)
			for file := write(b, contents); b.Loop(); {
				if err := drain(readerOf(file)); err != io.EOF {
					b.Fatal(err)
				}
			}
		})
	}
}
