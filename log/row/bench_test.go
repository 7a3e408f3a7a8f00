package row

import (
	"bytes"
	"database/sql"
	"testing"
	"time"
)

// click encodes to about 100 bytes.
type click struct {
	ID       int64
	At       time.Time
	Page     string
	Referrer *string
	Price    Decimal
	Seconds  float64
	Retries  sql.NullInt32
	Bot      bool
}

var (
	clicks = schemaOf("id", notNull(tBigInt), "at", tTimestamp(6), "page", tString, "referrer", tString,
		"price", tDecimal(10, 2), "seconds", tDouble, "retries", tInt, "bot", tBoolean)
	aClick = click{
		ID: 123456789, At: time.UnixMicro(1772265600250000), Page: "/products/outdoor/tents/alpine-2p",
		Referrer: new("https://example.com/search?q=tent"), Price: must(ParseDecimal("249.9")), Seconds: 12.5,
		Retries: sql.NullInt32{Int32: 1, Valid: true},
	}
)

type borrowedClick struct {
	ID   int64
	Page sql.RawBytes
}

func TestRawBytesAreTheRowsOwnAndCannotGrowIntoIt(t *testing.T) {
	r, got := rowOf(clicks, &aClick), borrowedClick{}
	if err := r.Scan(&got); err != nil || string(got.Page) != aClick.Page || cap(got.Page) != len(got.Page) {
		t.Fatalf("%q with room for %d, %v", got.Page, cap(got.Page), err)
	}
	if &got.Page[0] != &r.Bytes()[bytes.Index(r.Bytes(), got.Page)] {
		t.Error("they are a copy")
	}
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	r, nested, buffer := rowOf(clicks, &aClick), rowOfJSON(everyKind, everyKindJSON), make([]byte, 0, 1024)
	var borrowed borrowedClick
	for name, run := range map[string]func(){
		"Append":         func() { must(clicks.Append(buffer, &aClick)) },
		"Append a Row":   func() { must(clicks.Append(buffer, &r)) },
		"Check and Next": func() { only(everyKind, nested.Bytes()) },
		"AppendKey":      func() { everyKind.AppendKey(buffer, nested, []int{14, 7, 16}) },
		"Scan":           func() { _ = r.Scan(&borrowed) },
		"Row.AppendJSON": func() { nested.AppendJSON(buffer) },
	} {
		if count := testing.AllocsPerRun(20, run); count > 0 {
			t.Errorf("%s allocates %v times", name, count)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	const count = 1000
	batch := bytes.Repeat(rowOf(clicks, &aClick).Bytes(), count)
	b.SetBytes(int64(len(batch)))
	for b.Loop() {
		if err := clicks.Check(batch, count); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkAppendStruct(b *testing.B) {
	buffer := must(clicks.Append(nil, &aClick))
	b.SetBytes(int64(len(buffer)))
	for b.Loop() {
		must(clicks.Append(buffer[:0], &aClick))
	}
}

func BenchmarkScan(b *testing.B) {
	r, dst := rowOf(clicks, &aClick), new(click)
	b.SetBytes(int64(len(r.Bytes())))
	for b.Loop() {
		if err := r.Scan(dst); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkFromJSON(b *testing.B) {
	object, buffer := rowOf(clicks, &aClick).AppendJSON(nil), make([]byte, 0, 1024)
	b.SetBytes(int64(len(object)))
	for b.Loop() {
		must(clicks.AppendJSON(buffer, object))
	}
}

func BenchmarkToJSON(b *testing.B) {
	r := rowOf(clicks, &aClick)
	buffer := r.AppendJSON(nil)
	b.SetBytes(int64(len(buffer)))
	for b.Loop() {
		r.AppendJSON(buffer[:0])
	}
}
