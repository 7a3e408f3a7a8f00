package format

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/log/row"
)

// inferred also checks that every row fits.
func inferred(t *testing.T, tr *trial) string {
	t.Helper()
	defer tr.Close()
	fields, err := tr.Infer()
	if err != nil {
		return err.Error()
	}
	if got := tr.transcript(Target{Schema: must(row.NewSchema(fields)), Inferred: true}); got == "" || strings.Contains(got, "line ") {
		t.Errorf("%v gave %s", fields, got)
	}
	return strings.TrimSuffix(strings.TrimPrefix(row.Type{Kind: row.KindStruct, Fields: fields}.String(), "STRUCT<"), ">")
}

func TestInferredTypesLoseNothing(t *testing.T) {
	for cells, want := range map[string]string{
		"1|-2||N/A": "BIGINT", "12|007": "STRING", "0|0.5": "DOUBLE", "1e+3|2": "DOUBLE", "1.234,5|7": "DOUBLE", "1,234,567": "BIGINT", "$3.50|$(2)": "DOUBLE",
		"9223372036854775808": "DECIMAL(38, 0)", "9007199254740993|0.5": "DECIMAL(38, 1)", "0.30000000000000004": "DOUBLE", strings.Repeat("9", 39): "STRING",
		"+4912345|+4954321": "STRING", "12E3": "STRING", "$1|€1": "STRING", "1e999": "STRING", "0.5|1,5": "STRING",
		"true|FALSE": "BOOLEAN", "yes|no": "BOOLEAN", "NO|NO": "STRING", "F|M": "STRING", "1|0": "BIGINT", "": "STRING",
		"2026-02-28|13/04/2026": "DATE", "2026-02-28|2026-02-28 08:00": "TIMESTAMP(6)", "2026-02-28T08:00:00+01:00": "TIMESTAMP_LTZ(6)",
		"2026-02-28T08:00:00.123456789": "STRING", "2026-02-28T08:00:00Z|2026-02-28T08:00:00": "STRING", "2026-02-30": "STRING",
		"1.2.10": "STRING", "12-03-45": "STRING", "20260228": "BIGINT", "13/04/2026|04/13/2026": "STRING",
	} {
		input := "id\tv\n1\t" + strings.ReplaceAll(cells, "|", "\n1\t")
		for _, tr := range []*trial{fileOf(input), pipeOf(strings.NewReader(input))} {
			if got := inferred(t, tr); got != "id: BIGINT, v: "+want {
				t.Errorf("%q gave %s, want %s", cells, got, want)
			}
		}
	}
}

func TestInferredColumns(t *testing.T) {
	for _, c := range []struct{ input, option, want string }{
		{"Sales;;\n;;\n Order ID ;Café;\n1;2,5;\n2;3;\n", "", "`Order ID`: BIGINT, `Café`: DOUBLE"},
		{"ip,w\n192.168.100.200,1.250\n10.100.100.101,2.500\n", "", "ip: STRING, w: DOUBLE"},
		{"Product,2024-01,Jan 5 2026\n\nA,low,mid\nB,low,mid\n", "", "for a header on line 1 give --header 1"},
		{`{"ts_ms":1}` + "\n" + `{"status":"BEGIN"}` + "\n" + `{"op":"c","after":{"n":1}}`, "", "n: BIGINT"},
		{",a,_offset\n0,x,1\n", "", "a: STRING"},
		{"1,x\n", "header=0", "column_1: BIGINT, column_2: STRING"},
		{"1,x\n2,y\n", "", `"1" looks like a value; if it is the header give --header 1, and if there is none --header 0`},
		{"a,A\n1,2\n", "", `duplicate column "A"`},
		{"", "", "no columns"},
		{"ts,n,wait_time\n1772265600,1772265600,5\n", "epoch-unit=s", "ts: TIMESTAMP_LTZ(6), n: BIGINT, wait_time: BIGINT"},
		{`{"a":"007","b":[1,2.5],"c":{"d":null},"e":1}` + "\n" + `{"c":{"f":"2026-02-28"},"e":[true],"g":{"1":2},"h":{}}`, "",
			"a: STRING, b: ARRAY<DOUBLE>, c: STRUCT<d: STRING, f: DATE>, e: STRING, g: MAP<STRING, BIGINT>, h: MAP<STRING, STRING>"},
		{`{"a":` + strings.Repeat("[", 40) + strings.Repeat("]", 40) + "}", "", "line 1: values are nested deeper than the limit of 32"},
		{strings.Repeat("a,", 3000) + "a\n", "", "limit of 2000"},
		{typedEvent, "", "id: INT, price: DECIMAL(10, 2), day: DATE, at: TIMESTAMP(6), opens: STRING, any: STRING, raw: BINARY"},
		{`{"op":"c","after":{"n":1}}` + "\n" + `{"op":"c","after":{"n":"__debezium_unavailable_value"}}`, "", "n: BIGINT"},
		{written(t, "parquet", mixed, rowOf(mixed, 1, nil, nil, nil, nil, nil)), "", "id: INT, note: STRING, at: TIMESTAMP(3), raw: BINARY, ratio: DOUBLE, tags: ARRAY<STRING>"},
	} {
		if got := inferred(t, fileOf(c.input, c.option)); !strings.Contains(got, c.want) || strings.Contains(c.want, ": B") && got != c.want {
			t.Errorf("%.80q gave %s, want %s", c.input, got, c.want)
		}
	}
}

func TestANearMissIsReported(t *testing.T) {
	tr := fileOf("a,b,c,d\n1,1,kg,x\n1,2,1,1\n1,3,2,y\n1,4x,3,2\n")
	if inferred(t, tr); fmt.Sprint(tr.notices) != `[column "b" is STRING because of "4x" on line 5 column "c" is STRING because of "kg" on line 2]` {
		t.Errorf("got %q", tr.notices)
	}
}

func TestAPipeGoesOnAfterANewColumn(t *testing.T) {
	tr := pipeOf(strings.NewReader(`{"id":1,"later":null}` + "\n" + `{"id":2,"place":{"zip":"01"}}` + "\n" + `{"id":3,"n":1.5,"later":null}`))
	target := Target{Schema: columns("id INT, place PLACE")}
	target.AddColumns = true
	reader := must(tr.Rows(target, ""))
	must(reader.Read())
	if _, err := reader.Read(); !errors.Is(err, ErrNewColumn) {
		t.Fatalf("got %v", err)
	} else if got := fmt.Sprint(must(tr.Missing(target))); got != "[{[place zip] STRING} {[n] DOUBLE}]" {
		t.Errorf("got %s", got)
	}
	target.Schema = columns("id INT, place STRING, n DOUBLE")
	wantLines(t, tr.transcript(target)+"\n", `{"id":2,"place":"{\"zip\":\"01\"}","n":null}`, `{"id":3,"place":null,"n":1.5}`)
}
