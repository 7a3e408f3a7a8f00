package row

import (
	"database/sql"
	"reflect"
	"testing"
	"time"
)

type Audit struct {
	CreatedAt time.Time
	Note      string // hidden by order's own
}

type item struct {
	SKU   [2]byte
	Price Decimal
}

type order struct {
	*Audit
	ID      uint16 `tarn:"order id"`
	Note    *string
	Coupon  sql.NullString
	Items   []item
	Counts  map[int8]float32
	Extra   any
	Ignored chan int `tarn:"-"`
	private int
}

var orders = schemaOf(
	"order id", notNull(tBigInt), "created_at", tLTZ(3), "note", tString, "coupon", tString,
	"items", tArray(tStruct("sku", tBinary, "price", tDecimal(5, 2))), "counts", tMap(tInt, tDouble),
	"extra", tArray(tInt), "unmapped", tInt,
)

func TestStructsReadBack(t *testing.T) {
	want := order{
		Audit:  &Audit{CreatedAt: time.Date(2026, 2, 28, 8, 0, 0, 0, time.UTC)},
		ID:     7,
		Note:   new("gift"),
		Coupon: sql.NullString{String: "", Valid: true},
		Items:  []item{{SKU: [2]byte{0, 255}, Price: must(ParseDecimal("4.50"))}},
		Counts: map[int8]float32{2: 0.5, -1: 1},
		Extra:  []any{int32(1)},
	}
	r := rowOf(orders, want)
	wantRow(t, r, `{"order id":7,"created_at":"2026-02-28T08:00:00Z","note":"gift","coupon":"",`+
		`"items":[{"sku":"AP8=","price":"4.50"}],"counts":{"-1":1,"2":0.5},"extra":[1],"unmapped":null}`)
	var got order
	if err := r.Scan(&got); err != nil {
		t.Fatal(err)
	}
	clear(r.Bytes())
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}

	kept := got.Note
	if err := rowOfJSON(orders, `{"order id":8,"created_at":"2026-03-01","note":"next"}`).Scan(&got); err != nil {
		t.Fatal(err)
	}
	if *kept != "gift" || got.Coupon.Valid || got.Items != nil || got.Counts != nil || got.Extra != nil {
		t.Errorf("the second Scan left %+v, and the first note is %q", got, *kept)
	}
}

func TestAGoMapIsStoredInTheOrderOfItsDecimalKeys(t *testing.T) {
	prices := map[string]int{"1.28": 4, "-0.01": 2, "300": 5, "1.27": 3, "-2": 1}
	wantRow(t, rowOf(schemaOf("m", tMap(tDecimal(5, 2), tInt)), []any{prices}), `{"m":{"-2.00":1,"-0.01":2,"1.27":3,"1.28":4,"300.00":5}}`)
}

func TestNilEmbeddedStructIsNull(t *testing.T) {
	if got := must(rowOf(orders, &order{private: 1}).Get("CREATED_AT")); got != nil {
		t.Errorf("got %v", got)
	}
}

func TestAppendRefusesRows(t *testing.T) {
	type twice struct{ UserID, UserId int }
	s := schemaOf("user_id", notNull(tInt), "a_b", tInt, "ab_", tInt)
	for _, c := range []struct {
		row  any
		want string
	}{
		{nil, "cannot be nil"},
		{(*Builder)(nil), "cannot be nil"},
		{Row{}, "Row is empty"},
		{"text", "a row must be"},
		{[]byte{2, 0, 0}, "a row must be"},
		{[]any{1}, "for each column; it has 1, and there are 3"},
		{struct{}{}, `column "user_id": null`},
		{map[string]any{}, `column "user_id": null`},
		{map[string]int{"user_id": 1, "USER_ID": 2}, "duplicate column"},
		{struct{ UsrID int }{}, `unknown column "UsrID"; did you mean "user_id"?`},
		{struct{ AB int }{}, "give it a tarn tag"},
		{twice{}, `both match column "user_id"`},
		{rowOf(schemaOf("user_id", tBigInt), []any{1 << 40}), "must be from"},
		{rowOf(schemaOf("other", tInt), []any{1}), `unknown column "other"`},
	} {
		_, err := s.Append(nil, c.row)
		wantError(t, err, c.want)
	}
}

func TestConvertingARowCutsNothing(t *testing.T) {
	r := rowOfJSON(schemaOf("at", tTimestamp(6)), `{"at":"2026-02-28T08:00:00.1234"}`)
	_, err := schemaOf("at", tTimestamp(3)).Append(nil, r)
	wantError(t, err, "too many digits")
}

// scanned scans a value of typ, given as JSON, into a T.
func scanned[T any](typ Type, value string) (T, error) {
	var dst struct{ X T }
	err := rowOfJSON(schemaOf("x", typ), `{"x":`+value+`}`).Scan(&dst)
	return dst.X, err
}

func refusal[T any](_ T, err error) error { return err }

func TestScanConverts(t *testing.T) {
	for _, c := range []struct{ got, want any }{
		{must(scanned[float64](tInt, "3")), 3.0},
		{must(scanned[int](tDouble, "3")), 3},
		{must(scanned[Decimal](tInt, "-3")).String(), "-3"},
		{must(scanned[int](tDecimal(5, 2), "-3")), -3},
		{must(scanned[uint64](tDecimal(38, 2), "18446744073709551615")), uint64(1<<64 - 1)},
		{must(scanned[float64](tDecimal(5, 2), "0.1")), 0.1},
		{must(scanned[string](tDecimal(5, 2), "0.1")), "0.10"},
		{must(scanned[string](tDate, `"2026-02-28"`)), "2026-02-28"},
		{must(scanned[[]byte](tString, `"a"`)), []byte("a")},
		{must(scanned[[2]int](tArray(tInt), "[1,2]")), [2]int{1, 2}},
		{must(scanned[[]MapEntry](tMap(tInt, tInt), `{"1":null}`)), []MapEntry{{int32(1), nil}}},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("got %#v, want %#v", c.got, c.want)
		}
	}
}

func TestScanRefuses(t *testing.T) {
	r := rowOfJSON(schemaOf("x", tInt), `{}`)
	for want, err := range map[string]error{
		`column "x": cannot scan null of type INT: int cannot be null`: refusal(scanned[int](tInt, "null")),
		`cannot scan "300" of type INT: it does not fit in a Go int8`:  refusal(scanned[int8](tInt, "300")),

		"Go uint":             refusal(scanned[uint](tInt, "-1")),
		"Go float64":          refusal(scanned[float64](tBigInt, "9007199254740993")),
		"Go float32":          refusal(scanned[float32](tDouble, "1e39")),
		"Go int32":            refusal(scanned[int32](tDouble, "1.5")),
		"Go int64":            refusal(scanned[int64](tDecimal(5, 2), "1.5")),
		"Go string":           refusal(scanned[string](tInt, "1")),
		"Go [1]int":           refusal(scanned[[1]int](tArray(tInt), "[1,2]")),
		`column "x[1]"`:       refusal(scanned[[]int](tArray(tInt), "[1,null]")),
		"key of a Go map":     refusal(scanned[map[any]int](tMap(tBinary, tInt), `{"AA==":1}`)),
		"into struct {}":      r.Scan(struct{}{}),
		"into *int":           r.Scan(new(int)),
		"into <nil>":          r.Scan(nil),
		"Row is empty":        Row{}.Scan(new(item)),
		`unknown column "xy"`: refusal(r.Get("xy")),
	} {
		wantError(t, err, want)
	}
}

func TestBuilder(t *testing.T) {
	s := schemaOf("id", notNull(tInt), "page", tString)
	b := s.NewBuilder()
	wantError(t, refusal(b.Row()), `column "id": null`)
	wantError(t, b.Set("paeg", "/"), `did you mean "page"?`)
	wantError(t, b.SetAt(2, 1), "no column at position 2")
	if b.Set("PAGE", "/") != nil || b.SetAt(0, 1) != nil {
		t.Fatal("good values were refused")
	}
	wantError(t, b.Set("id", 1.5), `column "id": "1.5"`)
	first := must(b.Row()).Clone()
	wantRow(t, rowOf(schemaOf("page", tString, "id", tBigInt), b), `{"page":"/","id":1}`)

	b.Reset()
	if err := b.Set("id", 2); err != nil {
		t.Fatal(err)
	}
	wantRow(t, must(b.Row()), `{"id":2,"page":null}`)
	wantRow(t, rowOf(s, b), `{"id":2,"page":null}`)
	wantRow(t, first, `{"id":1,"page":"/"}`)
}
