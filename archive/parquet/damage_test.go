package parquet

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"reflect"
	"slices"
	"testing"

	"github.com/tarnstore/tarn/log/row"
)

// sample is a small file with several row groups and pages.
func sample() (fields []row.Field, rows [][][]byte, file []byte) {
	fields = columns(notNull(of(row.KindBigInt)), of(row.KindString),
		mapOf(of(row.KindInt), structOf(arrayOf(of(row.KindBoolean)), notNull(row.Type{Kind: row.KindDecimal, Precision: 20}))))
	rows = parse(fields,
		`{"c0":1,"c1":"one","c2":{"2":{"c0":[true,null],"c1":"-5"},"1":null}}`,
		`{"c0":2,"c2":{}}`,
		`{"c0":3,"c1":""}`,
		`{"c0":4,"c1":"four","c2":{"4":{"c0":[],"c1":"0"}}}`)
	return fields, rows, write(fields, rows, sizes(16, 60))
}

func TestOpenRefusesAnyChangedByteOrLength(t *testing.T) {
	fields, _, file := sample()
	refuses := func(what string, at int, damaged []byte) {
		if _, err := open(damaged, fields); !errors.Is(err, errDamaged) {
			t.Fatalf("%s at %d of %d: %v", what, at, len(file), err)
		}
	}
	for at := range file {
		for bit := range 8 {
			changed := bytes.Clone(file)
			changed[at] ^= 1 << bit
			refuses("flipped", at, changed)
		}
		refuses("cut", at, file[:at])
		refuses("a byte missing", at, slices.Concat(file[:at], file[at+1:]))
	}
	refuses("doubled", len(file), slices.Concat(file, file))
	if _, err := Open(bytes.NewReader(file[:100]), int64(len(file)), fields); !errors.Is(err, errDamaged) || errors.Is(err, io.EOF) {
		t.Errorf("shorter than its stated size: %v", err)
	}
}

func TestDamageToAPageAfterOpenGivesNoWrongRow(t *testing.T) {
	fields, rows, file := sample()
	for at := range must(open(file, fields)).footer.start {
		for bit := range 8 {
			changing := bytes.Clone(file)
			r := must(open(changing, fields))
			changing[at] ^= 1 << bit
			got, err := drain(r)
			if err == nil && len(got) != len(rows) || err != nil && !errors.Is(err, errDamaged) ||
				len(got) > 0 && !reflect.DeepEqual(got, rows[:len(got)]) {
				t.Fatalf("bit %d of byte %d: %x, %v", bit, at, got, err)
			}
		}
	}
}

// reseal gives a changed file the checksum that fits it.
func reseal(file []byte) []byte {
	file = bytes.Clone(file)
	if _, at, err := findChecksum(bytes.NewReader(file), int64(len(file))); err == nil && len(file) <= tailBytesLeast {
		copy(file[at:], digits(crc32.Checksum(slices.Concat(file[:at], file[at+checksumDigits:]), castagnoli)))
	}
	return file
}

// FuzzRead gets past the file's checksum, to the parsers behind it.
func FuzzRead(f *testing.F) {
	fields, rows, file := sample()
	f.Add(file)
	f.Add(write(fields, nil))
	f.Add(write(fields, rows))
	f.Fuzz(func(t *testing.T, file []byte) {
		r, err := open(reseal(file), fields)
		if err == nil {
			r.Keep(func(bounds func(int) (low, high []byte)) bool {
				for i := range fields {
					bounds(i)
				}
				return true
			})
			_, err = drain(r)
		}
		if errors.Is(err, io.EOF) {
			t.Fatalf("%v passes for the end of the rows", err)
		}
	})
}

func FuzzLevels(f *testing.F) {
	levels := []byte{0, 1, 2, 3, 0, 1, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3, 1}
	f.Add(new(scratch).appendLevels(nil, levels, 3), byte(3), uint16(len(levels)))
	f.Add([]byte{6, 0, 0, 0, 0xfe, 0xff, 0xff, 0xff, 0x0f, 1}, byte(1), uint16(1)) // a run of 2 billion
	f.Fuzz(func(t *testing.T, page []byte, most byte, count uint16) {
		levels, _, err := cutLevels(nil, page, most|1, int(count))
		if err == nil && len(levels) != int(count) {
			t.Fatalf("%d levels for %d", len(levels), count)
		}
	})
}

var errBroken = errors.New("broken")

// flaky fails its nth call, and only that.
type flaky struct {
	io.ReaderAt
	n int
}

func (f *flaky) ReadAt(p []byte, offset int64) (int, error) {
	if f.n--; f.n == -1 {
		return 0, errBroken
	}
	return f.ReaderAt.ReadAt(p, offset)
}

func (f *flaky) Write(p []byte) (int, error) {
	if f.n--; f.n == -1 {
		return 0, errBroken
	}
	return len(p), nil
}

func TestEveryFailedReadIsReportedAsItself(t *testing.T) {
	fields, _, file := sample()
	for n := 0; ; n++ {
		source := &flaky{bytes.NewReader(file), n}
		r, err := Open(source, int64(len(file)), fields)
		if err == nil {
			_, err = drain(r)
		}
		if source.n >= 0 && err == nil {
			return
		} else if !errors.Is(err, errBroken) || errors.Is(err, errDamaged) {
			t.Fatalf("read %d: %v", n, err)
		}
	}
}

func TestEveryFailedWriteFailsClose(t *testing.T) {
	fields, rows, _ := sample()
	for n := 0; ; n++ {
		sink := &flaky{n: n}
		w := must(NewWriter(sink, fields, Options{}))
		sizes(16, 60)(w)
		for _, values := range rows {
			if err := w.Write(values); (err != nil) != (sink.n < 0) {
				t.Fatalf("write %d: %v", n, err)
			}
		}
		if err := w.Close(); sink.n >= 0 && err == nil {
			return
		} else if !errors.Is(err, errBroken) || sink.n != -1 {
			t.Fatalf("write %d: %v, and %d more writes", n, err, -1-sink.n)
		}
	}
}

func TestMisuseIsRefused(t *testing.T) {
	fields, rows, file := sample()
	var out bytes.Buffer
	w := must(NewWriter(&out, fields, Options{}))
	for _, bad := range [][][]byte{rows[0][:2], {nil, nil, nil}, {long(1), {}, nil}, {long(1), make([]byte, row.SizeMax+1), nil}} {
		if w.Write(bad) == nil {
			t.Errorf("wrote a bad row of %d values", len(bad))
		}
	}
	check(errors.Join(w.Write(rows[0]), w.Close(), w.Close()))
	if got, err := read(out.Bytes(), fields); w.Write(rows[0]) == nil || err != nil || !reflect.DeepEqual(got, rows[:1]) {
		t.Errorf("after refused rows: %x, %v", got, err)
	}
	for _, bad := range [][]row.Field{nil, {fields[0], fields[0]}} {
		if _, err := NewWriter(&out, bad, Options{}); err == nil {
			t.Errorf("took the fields %v", bad)
		}
	}
	for _, bad := range []row.Field{
		{Name: "absent", Type: fields[0].Type},
		{Name: "c0", Type: of(row.KindBigInt)},
		{Name: "c0", Type: notNull(of(row.KindTimestamp))},
		{Name: "c1", Type: of(row.KindBinary)},
		{Name: "c2", Type: mapOf(notNull(of(row.KindInt)), structOf(arrayOf(of(row.KindBoolean))))},
	} {
		if _, err := open(file, []row.Field{bad}); err == nil {
			t.Errorf("opened %v", bad)
		}
	}
}
