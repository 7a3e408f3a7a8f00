package format

import (
	"io"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/log/row"
)

func (tr *trial) rejects(schema *row.Schema) string {
	var rejects []byte
	reader := must(tr.Rows(Target{Schema: schema}, ""))
	for _, err := reader.Read(); err != io.EOF; _, err = reader.Read() {
		if err != nil {
			rejects = tr.AppendReject(rejects, err.(*RowError))
		}
	}
	return string(rejects)
}

func TestRejectsCanBeMendedAndReadAgain(t *testing.T) {
	wide := columns("id STRING, note STRING")
	for input, option := range map[string]string{
		"Title\n\nid;note\n1;ok\nBAD;\"a;\nb\"\n":                "",
		"\"id\",\"note\"\n\"BAD\",\"a;\nb\"\n":                   "",
		"id, note\nBAD, \"a;\nb\"\n":                             "",
		"BAD\t\"a;\nb\"\n":                                       "header=0",
		"[{\n \"id\": \"BAD\",\n \"note\": \"a;\\nb\"\n}]":       "",
		written(t, "parquet", wide, rowOf(wide, "BAD", "a;\nb")): "",
	} {
		for round := range 2 {
			tr := fileOf(input, option, "name=rejects.jsonl"[:round*len("name=rejects.jsonl")])
			rejects := tr.rejects(notes)
			if input, option = rejects, ""; !strings.Contains(input, "is not a valid INT") {
				t.Errorf("%q has no reason", input)
			}
			wantTranscript(t, notes, strings.ReplaceAll(input, "BAD", "2"), `{"id":2,"note":"a;\nb"}`)
		}
	}
}

func TestAMendedRejectIsReadAsItsInputWas(t *testing.T) {
	swapped, schema := columns("id STRING, s BINARY, b STRING"), columns("id INT, s STRING, b BINARY, p DOUBLE, day DATE")
	for _, c := range []struct{ input, option, want string }{
		{"id,s,p,day\nNULL,,\"2,5\",4/13/2026\nBAD,NULL,1.234,3/4/2026\n", "", `"s":null,"b":null,"p":1234,"day":"2026-03-04"`},
		{"id,s,day\nBAD,NA,13/4/30\n", "null=NA first-year=1900", `"s":null,"b":null,"p":null,"day":"1930-04-13"`},
		{`{"id":"BAD","p":"1.234"}`, "decimal-mark=comma", `"s":null,"b":null,"p":1234,"day":null`},
		{written(t, "parquet", swapped, rowOf(swapped, "BAD", []byte("abcd"), "abcd")), "", `"s":"abcd","b":"YWJjZA==","p":null,"day":null`},
	} {
		tr := fileOf(c.input, strings.Fields(c.option)...)
		rejects := tr.rejects(schema)
		wantTranscript(t, schema, strings.ReplaceAll(rejects, "BAD", "2"), `{"id":2,`+c.want+"}")
	}
}

func TestRejectsThatAProgramHasLaidOutAnew(t *testing.T) {
	schema := columns("id INT, day DATE")
	rejects := fileOf(`{"id":"BAD","day":"3/4/2026"}`, "date-order=mdy").rejects(schema)
	for _, start := range []string{`{"_rejected": `, "{\n  \"_rejected\" : "} {
		input := strings.Replace(rejects, `{"_rejected":`, start, 1)
		again := fileOf(input).rejects(schema)
		if strings.Count(again, rejectedName) != 1 {
			t.Errorf("%q was rejected again as %q", input, again)
		}
		for _, input := range []string{input, again} {
			wantTranscript(t, schema, strings.ReplaceAll(input, "BAD", "2"), `{"id":2,"day":"2026-03-04"}`)
		}
	}
}

func TestJoinedRejectsOfLoadsThatGuessedDifferently(t *testing.T) {
	schema := columns("id INT, day DATE")
	for _, input := range []string{"id,day\nBAD,3/4/2026\n", `{"id":"BAD","day":"3/4/2026"}`} {
		joined := fileOf(input, "date-order=mdy").rejects(schema) + fileOf(input, "date-order=dmy").rejects(schema)
		joined = strings.ReplaceAll(joined, "BAD", "2")
		if got, _ := inEveryWay(t, Target{Schema: schema}, joined); !strings.Contains(got, "final: ") || !strings.Contains(got, "--date-order") {
			t.Errorf("%q gave\n%s", joined, got)
		}
		if got := transcript(joined, schema, "date-order=dmy"); strings.Count(got, "2026-04-03") != 2 {
			t.Errorf("with the flag, %q gave\n%s", joined, got)
		}
	}
}

func TestARejectWhoseReasonIsBroken(t *testing.T) {
	for _, input := range []string{`{"_rejected":}`, `{"_rejected":`, `{"_rejected":"cut`, `{"_rejected"`} {
		if got := fileOf(input).rejects(notes); !strings.Contains(got, "invalid JSON") || !strings.HasSuffix(got, input[1:]+"\n") {
			t.Errorf("%q gave %q", input, got)
		}
	}
}
