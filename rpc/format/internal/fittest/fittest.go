// Package fittest holds what the tests of packages avrofile and parquetfile share: reading a file
// while checking the promises of both readers, and random rows of every type. It is not public API.
package fittest

import (
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// Reader is an open file.
type Reader interface {
	Fields() []row.Field
	Next(dst []byte) (encoded []byte, unfit error, err error)
	Close()
}

// Result is what a file holds.
type Result struct {
	Types string   // like "a INT, b STRING"
	Rows  []string // as JSON, cut after 64 KiB; an unfit one is followed by " ! " and the reason
	Err   error    // nil for io.EOF
}

// Must is for errors that only a mistake in a test can cause.
func Must[T any](v T, err error) T {
	Check(err)
	return v
}

// Check is Must without a value.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Read reads up to rowsMax rows and closes r. It fails the test if r breaks a promise.
func Read(t testing.TB, r Reader, rowsMax int) Result {
	t.Helper()
	defer r.Close()
	const before = "kept"
	schema, buffer := Must(row.NewResultSchema(r.Fields())), []byte(before)
	result := Result{Types: Types(r.Fields())}
	for range rowsMax {
		encoded, unfit, err := r.Next(buffer[:len(before)])
		if buffer = encoded; !strings.HasPrefix(string(encoded[:len(before)]), before) {
			t.Fatal("Next changed what dst held")
		}
		if err != nil {
			if _, _, again := r.Next(nil); again != err || len(encoded) > len(before) || err != io.EOF && errors.Is(err, io.EOF) {
				t.Fatalf("Next gave %d bytes with %v, and then %v", len(encoded)-len(before), err, again)
			} else if err != io.EOF {
				result.Err = err
			}
			break
		}
		if err := schema.Check(encoded[len(before):], 1); err != nil {
			t.Fatalf("row %d is invalid: %v", len(result.Rows)+1, err)
		}
		text := JSON(schema, encoded[len(before):])
		if unfit != nil {
			text += " ! " + unfit.Error()
		}
		result.Rows = append(result.Rows, text)
	}
	return result
}

// JSON prints a row as Result has it.
func JSON(schema *row.Schema, encoded []byte) string {
	r, _, err := schema.Next(encoded)
	Check(err)
	return string(cell.AppendJSON(nil, r, 64<<10))
}

// Types prints columns as Result has them.
func Types(fields []row.Field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = f.Name + " " + f.Type.String()
	}
	return strings.Join(parts, ", ")
}

// Want fails the test unless the whole file was read as these types and rows. The reason given
// for an unfit row need only be a part of the real one.
func (r Result) Want(t testing.TB, types string, rows ...string) {
	t.Helper()
	if r.Err != nil || r.Types != types || len(r.Rows) != len(rows) {
		t.Fatalf("got %d rows of %s and the error %v, want %d rows of %s", len(r.Rows), r.Types, r.Err, len(rows), types)
	}
	for i := range rows {
		got, gotReason, gotUnfit := strings.Cut(r.Rows[i], " ! ")
		want, wantReason, wantUnfit := strings.Cut(rows[i], " ! ")
		if got != want || gotUnfit != wantUnfit || !strings.Contains(gotReason, wantReason) {
			t.Fatalf("row %d is\n%.1000s, want\n%.1000s", i+1, r.Rows[i], rows[i])
		}
	}
}

// WantError fails the test unless reading ended with an error that contains part.
func (r Result) WantError(t testing.TB, part string) {
	t.Helper()
	if r.Err == nil || !strings.Contains(r.Err.Error(), part) {
		t.Errorf("got %d rows and the error %v, want an error with %q", len(r.Rows), r.Err, part)
	}
}

// AllocatedMiB returns how much f allocates, garbage included.
func AllocatedMiB(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int((after.TotalAlloc - before.TotalAlloc) >> 20)
}

// AllocationsPerRow reads a thousand rows after the first.
func AllocationsPerRow(t testing.TB, r Reader) float64 {
	defer r.Close()
	buffer := make([]byte, 0, 64<<10)
	return testing.AllocsPerRun(1000, func() {
		if _, unfit, err := r.Next(buffer); unfit != nil || err != nil {
			t.Fatal(unfit, err)
		}
	})
}
