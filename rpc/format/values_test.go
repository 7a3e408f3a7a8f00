package format

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
)

// TestValuesAsPeopleWriteThem gives one column, beside another so that the separator shows.
func TestValuesAsPeopleWriteThem(t *testing.T) {
	value := regexp.MustCompile(`(?m)^\{"id":1,"v":"?|"?\}$`)
	for _, c := range []struct{ kind, separator, cells, option, want, notice string }{
		{"BOOLEAN", ",", "TRUE|no|Y|0| t ", "", "true|false|true|false|true", `"no" is read as false`},
		{"INT", ",", `"1,234"| 7 |N/A|-|3.0|+5`, "", "1234|7|null|null|3|5", `"1,234" is read as 1234`},
		{"INT", ";", "1.234|12.345.678", "", "1234|12345678", `going by "12.345.678"`},
		{"INT", ",", "1.500", "", `"1.500" is not a valid INT`, ""},
		{"DOUBLE", ";", "1.234|2,5|1 000,25|-1.000.000", "", "1234|2.5|1000.25|-1000000", `the decimal mark is a comma, going by "2,5"`},
		{"DOUBLE", ";", "1,234", "", "1.234", "as is usual"},
		{"DOUBLE", ";", "1.234", "", `final: line 2: column "v": "1.234" is ambiguous, with nothing else to go by; give --decimal-mark point for 1.234, or --decimal-mark comma for 1234`, ""},
		{"DOUBLE", ";", "1.234", "decimal-mark=comma", "1234", "as --decimal-mark comma says"},
		{"DOUBLE", "\t", "1,234", "", "is ambiguous", ""},
		{"DOUBLE", "\t", "1,234|0.5|(2)|inf|nan|1'000.5", "", "1234|0.5|-2|Infinity|NaN|1000.5", ""},
		{"DOUBLE", "\t", "0.5|1,5", "", `0.5|"1\t1,5" line 3: column "v": "1,5" needs --decimal-mark comma`, ""},
		{"DOUBLE", "\t", "1,23|1.234|2.5|3.75", "", `final: line 5: column "v": "3.75" needs --decimal-mark point`, ""},
		{"DOUBLE", "\t", "0.5|1.5|2.5|1,5|2,5|3.5", "", `|3.5`, ""},
		{"DATE", ",", "13/02/2026|02/14/2026|02/15/2026", "", `final: line 4: column "v": "02/15/2026" is no date`, ""},
		{"DECIMAL", "\t", "$ -|$2", "", "0.000|2.000", ""},
		{"STRING", ",", "Jos\xe9 CAF\xc9\x92S", "", "José CAFÉ’S", "read as Windows-1252"},
		{"DECIMAL", "\t", "$1,234.50|€3", "", `1234.500|"1\t€3" line 3: column "v": "€3" is in another currency`, ""},
		{"DATE", ",", "03/04/2026|13/04/2026", "", "2026-04-03|2026-04-13", `(day first, going by "13/04/2026")`},
		{"DATE", ",", "03/04/2026|4/13/2026|13/4/2026", "", `2026-03-04|2026-04-13|"1,13/4/2026" line 4: column "v": "13/4/2026" is no date with the month first`, ""},
		{"DATE", ",", "03/03/2026|03/04/2026", "", `2026-03-03|final: line 3: column "v": "03/04/2026" is ambiguous, with nothing else to go by; give --date-order dmy for 2026-04-03, or --date-order mdy for 2026-03-04`, ""},
		{"DATE", ",", "03/04/26|1/2/70", "date-order=mdy", "2026-03-04|1970-01-02", "years are from 1969 to 2068"},
		{"DATE", ",", "13/02/30", "first-year=1920", "1930-02-13", ""},
		{"DATE", ",", "26-03-04", "", "--date-order ymd for 2026-03-04", ""},
		{"DATE", ",", `03.04.2026|2026/4/3|3 Apr 2026|"April 3rd, 2026"|20260403|2026-04-03 00:00:00`, "", strings.Repeat("2026-04-03|", 5) + "2026-04-03", ""},
		{"DATE", ",", "2026-04-03 08:00", "", "is not a valid DATE", ""},
		{"DATE", ",", "31/02/2026", "", "is not a valid DATE", ""},
		{"DATE", ",", "46115", "epoch-unit=excel", "2026-04-03", ""},
		{"TIMESTAMP", ",", "4/13/2026 8:05 PM|2026-04-13 22:05:00 +02:00|13-Apr-2026 20:05:00 UTC", "", "2026-04-13T20:05:00|2026-04-13T20:05:00|2026-04-13T20:05:00", ""},
		{"TIMESTAMP", ",", "2026-04-13 20:05 CST", "", "is not a valid TIMESTAMP", ""},
		{"TIMESTAMP", ",", "1772265600", "", `"1772265600" is a number without a unit; if it counts from 1970 give --epoch-unit s`, ""},
		{"TIMESTAMP", ",", "1772265600.25|-1", "epoch-unit=s", "2026-02-28T08:00:00.25|1969-12-31T23:59:59", ""},
		{"TIMESTAMP", ",", "1772265600250", "epoch-unit=s", "is no time in the years 1 to 9999", ""},
		{"STRING", ",", `NA|-|007| a |\N|"\N"`, "", `NA|-|007| a |null|\\N`, ""},
		{"STRING", ",", "NULL", "", "NULL", "to make it null give --null NULL"},
		{"STRING", ",", `NA|"NA"|\N`, "null=NA", `null|NA|\\N`, ""},
		{"STRING", ",", "Caf\xe9 \x80", "", "Café €", "read as Windows-1252"},
		{"STRING", ",", "\xcf\xf0\xe8\xe2\xe5\xf2", "", "--encoding windows-1251", ""},
		{"STRING", ",", "\xcf\xf0\xe8\xe2\xe5\xf2", "encoding=windows-1251", "Привет", ""},
		{"DATES", ";", `["13/04/2026",null]`, "", `["2026-04-13",null]`, ""},
	} {
		input := "id" + c.separator + "v\n1" + c.separator + strings.ReplaceAll(c.cells, "|", "\n1"+c.separator)
		got, notices := inEveryWay(t, Target{Schema: columns("id INT, v " + c.kind)}, input, c.option)
		got = strings.ReplaceAll(value.ReplaceAllString(got, ""), "\n", "|")
		if got != c.want && (!strings.Contains(got, "line ") || !strings.Contains(got, c.want)) || !strings.Contains(notices, c.notice) {
			t.Errorf("%q gave\n%s\nwant\n%s\nwith the notices\n%s", input, got, c.want, notices)
		}
	}
}

func TestColumnsLendTheirHabits(t *testing.T) {
	wantTranscript(t, columns("a DATE, b DATE"), "a,b\n03/04/2026,\n,4/30/2026", `{"a":"2026-03-04","b":null}`, `{"a":null,"b":"2026-04-30"}`)
	wantTranscript(t, columns("a STRING, b INT"), "a,b\nNULL,1\n\"NULL\",NULL", `{"a":null,"b":1}`, `{"a":"NULL","b":null}`)
}

func TestJSONValues(t *testing.T) {
	schema := columns("big_id BIGINT, price DECIMAL, day DATE, ok BOOLEAN, place PLACE")
	want := `{"big_id":9007199254740993,"price":"123456789012345678901.125","day":"2026-04-03","ok":true,"place":{"city_name":"Oslo"}}`
	wantTranscript(t, schema, want+"\n"+
		`{"Big Id":"9007199254740993","price":123456789012345678901.125,"day":"3/4/2026","ok":1,"place":{"cityName":"Oslo"}}`+"\n"+
		`{"price":"1,5"}`+"\n"+`{"ok":true,"OK":true}`+"\n"+`{"dya":1}`+"\n7\n"+`{"day":"13/4/2026","big_id":""}`,
		want, want,
		`"{\"price\":\"1,5\"}" line 3: column "price": "1,5" has a comma; give --decimal-mark comma if that is its decimal mark, and --decimal-mark point if not`,
		`"{\"ok\":true,\"OK\":true}" line 4: duplicate column "OK"`,
		`"{\"dya\":1}" line 5: unknown column "dya"; did you mean "day"?`,
		`"7" line 6: a row must be a JSON object, not "7"`,
		`{"big_id":null,"price":null,"day":"2026-04-13","ok":null,"place":null}`)
}

func TestAFileIsSearchedToItsEndForWhatSettlesAColumn(t *testing.T) {
	filler := strings.Repeat("1,,"+strings.Repeat("x", 100_000)+"\n", lookBytes/100_000+10)
	input, schema := "id,day,note\n1,03/04/2026,\n"+filler+"1,04/30/2026,\n", columns("id INT, day DATE, note STRING")
	if got := transcript(input, schema); !strings.HasPrefix(got, `{"id":1,"day":"2026-03-04"`) {
		t.Errorf("a file gave %.200s", got)
	}
	if got := pipeOf(strings.NewReader(input)).transcript(Target{Schema: schema}); !strings.Contains(got, "--date-order") {
		t.Errorf("a pipe, which cannot be held whole, gave %.200s", got)
	}
}

func TestASilentPipeEndsALookAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, out := io.Pipe()
		go func() { must(fmt.Fprint(out, "id,v\n1,1.234\n")) }()
		tr := pipeOf(in)
		reader := must(tr.Rows(Target{Schema: columns("id INT, v DOUBLE")}, ""))
		got := must(reader.Read()).Row.String()
		go func() { must(fmt.Fprint(out, "2,5\n")) }()
		if got += must(reader.Read()).Row.String(); got != `{"id":1,"v":1.234}{"id":2,"v":5}` {
			t.Errorf("got %s", got)
		}
		tr.Close()
	})
}

func TestTypedFilesAreConvertedByName(t *testing.T) {
	from := columns("N INT, raw BINARY, text STRING, at BIGINT, day STRING, tags TEXTS, _op STRING")
	input := written(t, "parquet", from,
		rowOf(from, 7, []byte("é"), "ab", 1772265600000, "13/04/2026", []string{"2026-01-02"}, "-D"), rowOf(from, 300, nil, nil, nil, nil, nil, nil))
	got, _ := inEveryWay(t, Target{Schema: columns("at TIMESTAMP, n TINYINT, raw STRING, text BINARY, day DATE, tags DATES, more INT"), Changelog: "none"}, input, "epoch-unit=ms")
	wantLines(t, got+"\n", `-D {"at":"2026-02-28T08:00:00","n":7,"raw":"é","text":"YWI=","day":"2026-04-13","tags":["2026-01-02"],"more":null}`,
		`"{\"N\":300,\"raw\":null,\"text\":null,\"at\":null,\"day\":null,\"tags\":null,\"_op\":null}" row 2: column "n": "300" is not a valid TINYINT: it must be from -128 to 127`)
}

func TestALookAheadGoesPastAStrayValue(t *testing.T) {
	got, _ := inEveryWay(t, Target{Schema: columns("a DATE, b DATE")}, "a,b\n13/02/2026,\n14/02/2026,\n,03/04/2026\n02/14/2026,\n,04/30/2026\n")
	if !strings.Contains(got, `"b":"2026-03-04"`) || strings.Contains(got, "final") {
		t.Errorf("got\n%s", got)
	}
}
