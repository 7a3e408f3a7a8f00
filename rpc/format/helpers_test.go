package format

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/tarnstore/tarn/log/row"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	id   = row.Field{Name: "id", Type: row.Type{Kind: row.KindInt, NotNull: true}}
	note = row.Field{Name: "note", Type: row.Type{Kind: row.KindString}}

	notes    = must(row.NewSchema([]row.Field{id, note}))
	onlyID   = must(row.NewSchema([]row.Field{id}))
	onlyNote = must(row.NewSchema([]row.Field{note}))
)

// columns makes a schema of such as "id INT!, at TIMESTAMP(3)", where ! is NOT NULL.
func columns(list string) *row.Schema {
	text := row.Type{Kind: row.KindString}
	types := map[string]row.Type{
		"DECIMAL": {Kind: row.KindDecimal, Precision: 30, Scale: 3}, "TIMESTAMP": {Kind: row.KindTimestamp, Precision: 6},
		"TIMESTAMP(3)": {Kind: row.KindTimestamp, Precision: 3}, "TIMESTAMP_LTZ": {Kind: row.KindTimestampLTZ, Precision: 6},
		"TEXTS": {Kind: row.KindArray, Elem: &text}, "DATES": {Kind: row.KindArray, Elem: &row.Type{Kind: row.KindDate}},
		"PLACE": {Kind: row.KindStruct, Fields: []row.Field{{Name: "city_name", Type: text}}},
	}
	for kind := row.KindBoolean; kind <= row.KindDate; kind++ {
		if kind != row.KindDecimal {
			types[kind.String()] = row.Type{Kind: kind}
		}
	}
	var fields []row.Field
	for column := range strings.SplitSeq(list, ", ") {
		name, kind, _ := strings.Cut(column, " ")
		t := types[strings.TrimSuffix(kind, "!")]
		t.NotNull = strings.HasSuffix(kind, "!")
		fields = append(fields, row.Field{Name: name, Type: t})
	}
	return must(row.NewResultSchema(fields))
}

// trial is an input, and what has been said about it.
type trial struct {
	*File
	notices []string
}

// newTrial takes options such as "header=0", and "name=a.csv".
func newTrial(open func() io.Reader, size int, options ...string) *trial {
	tr := new(trial)
	in := Input{
		Options: Options{}, Size: int64(size), Flag: CommandFlag, Notify: func(n string) { tr.notices = append(tr.notices, n) },
		Open: func(string) (io.Reader, error) { return open(), nil },
	}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		if at := slices.IndexFunc(ReadOptions, func(o Option) bool { return o.Name == name }); at < 0 {
			in.Name = value
		} else if err := in.Options.Set(ReadOptions[at], value); err != nil {
			panic(err)
		}
	}
	tr.File = NewFile(in)
	return tr
}

func fileOf(input string, options ...string) *trial {
	return newTrial(func() io.Reader { return strings.NewReader(input) }, len(input), options...)
}

func pipeOf(in io.Reader, options ...string) *trial {
	return newTrial(func() io.Reader { return in }, -1, options...)
}

// transcript has a line for each change, bad row and final error of one pass.
func (tr *trial) transcript(t Target) string {
	var lines []string
	reader, err := tr.Rows(t, "reading")
	for err == nil {
		var c *Change
		c, err = reader.Read()
		if bad, ok := errors.AsType[*RowError](err); ok {
			lines, err = append(lines, fmt.Sprintf("%q %v", bad.Raw, bad)), nil
		} else if err == nil {
			lines = append(lines, describeChange(c, t))
		}
	}
	if err != io.EOF {
		lines = append(lines, "final: "+err.Error())
	}
	return strings.Join(lines, "\n")
}

func describeChange(c *Change, t Target) string {
	if err := t.Schema.Check(c.Row.Bytes(), 1); err != nil {
		panic(err)
	}
	line := c.Row.String()
	if t.Changelog != "" {
		line = []string{c.Op.String(), "carry", "truncate"}[c.Action] + " " + line
	}
	if c.Kept != nil && t.Changelog != "" {
		line += fmt.Sprint(" keeps ", c.Kept)
	}
	return line
}

func transcript(input string, schema *row.Schema, options ...string) string {
	tr := fileOf(input, options...)
	defer tr.Close()
	return tr.transcript(Target{Schema: schema})
}

// inEveryWay reads a file twice, and a pipe that gives a byte at a time, and wants the same of each.
func inEveryWay(t *testing.T, target Target, input string, options ...string) (got, notices string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { // where no look ahead runs out of time
		file, pipe := fileOf(input, options...), pipeOf(iotest.OneByteReader(strings.NewReader(input)), options...)
		defer file.Close()
		defer pipe.Close()
		got = file.transcript(target)
		if again, piped := file.transcript(target), pipe.transcript(target); again != got || piped != got {
			t.Errorf("%q gave\n%s\nthen\n%s\nand piped\n%s", input, got, again, piped)
		}
		notices = strings.Join(file.notices, "\n")
	})
	return got, notices
}

func wantTranscript(t *testing.T, schema *row.Schema, input string, want ...string) {
	t.Helper()
	if got, _ := inEveryWay(t, Target{Schema: schema}, input); got != strings.Join(want, "\n") {
		t.Errorf("%q gave\n%s\nwant\n%s", input, got, strings.Join(want, "\n"))
	}
}

func utf16Of(text string, order unicode.Endianness, mark unicode.BOMPolicy) string {
	return must(unicode.UTF16(order, mark).NewEncoder().String(text))
}

func gzipOf(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	must(io.WriteString(w, text))
	must(0, w.Close())
	return packed.String()
}

func zstdOf(text string) string {
	return string(must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))).EncodeAll([]byte(text), nil))
}
