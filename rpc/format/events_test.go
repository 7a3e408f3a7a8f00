package format

import (
	"strings"
	"testing"

	"github.com/tarnstore/tarn/log/row"
)

const typedEvent = `{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[` +
	`{"field":"id","type":"int32"},` +
	`{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"10"}},` +
	`{"field":"day","type":"int32","name":"io.debezium.time.Date"},{"field":"at","type":"int64","name":"io.debezium.time.MicroTimestamp"},` +
	`{"field":"opens","type":"int64","name":"io.debezium.time.MicroTime"},` +
	`{"field":"any","type":"struct","name":"io.debezium.data.VariableScaleDecimal"},{"field":"raw","type":"bytes"}]}]},` +
	`"payload":{"op":"c","after":{"id":1,"price":"z8c=","day":20512,"at":1772265600250000,"opens":30600500000,"any":{"scale":3,"value":"BQ=="},"raw":"aGk="}}}`

// productTable has its first column for a key.
func productTable(schema *row.Schema) Target {
	t := Target{Schema: schema, Changelog: "none"}
	t.Key, t.Engine = []int{0}, "deduplicate"
	return t
}

func wantEvents(t *testing.T, target Target, option string, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		got, _ := inEveryWay(t, target, pairs[i], "format=debezium-json", option)
		if want := pairs[i+1]; got != want && (want == "" || !strings.Contains(got, "line ") || !strings.Contains(got, want)) {
			t.Errorf("%s gave\n%s\nwant\n%s", pairs[i], got, want)
		}
	}
}

func TestEvents(t *testing.T) {
	const unchanged = `"__debezium_unavailable_value"`
	wantEvents(t, productTable(columns("id INT!, name STRING!, tags TEXTS")), "",
		`{"op":"r","before":null,"after":{"id":1,"name":"a"}}`, `+I {"id":1,"name":"a","tags":null}`,
		`{"schema":null,"payload":{"op":"c","after":{"id":1,"name":"a"}}}`, `+I {"id":1,"name":"a","tags":null}`,
		`{"op":"u","before":null,"after":{"id":1,"name":"b"}}`, `+U {"id":1,"name":"b","tags":null}`,
		`{"op":"u","before":{"id":1.0,"gone":2},"after":{"id":1,"name":"b"}}`, `+U {"id":1,"name":"b","tags":null}`,
		`{"op":"u","before":{"id":1,"name":null},"after":{"id":2,"name":"b"}}`, `-D {"id":1,"name":"","tags":null}`+"\n"+`+I {"id":2,"name":"b","tags":null}`,
		`{"op":"d","before":{"id":1},"after":null}`+"\nnull\n\n"+`{"schema":null,"payload":null}`, `-D {"id":1,"name":"","tags":null}`,
		`{"op":"u","after":{"id":1,"name":`+unchanged+`,"tags":[ `+unchanged+` ]}}`, `+U {"id":1,"name":"","tags":null} keeps [1 2]`,
		`{"op":"u","before":{"id":1},"after":{"id":2,"name":`+unchanged+`}}`,
		`carry {"id":2,"name":"","tags":null} keeps [1]`+"\n"+`-D {"id":1,"name":"","tags":null}`+"\n"+`+I {"id":2,"name":"","tags":null} keeps [1]`,
		`{"op":"t","source":{"table":"a"}}`, `truncate {"id":0,"name":"","tags":null} keeps [0 1 2]`,
		`[{"ts_ms":1},{"status":"BEGIN","id":"7"},{"op":"m","message":{}},{"ddl":"ALTER …"},null]`, "",
		"null\n"+`{"op":"d","before":null}`, `line 2: the event names no row`,
		`{"op":"d","before":{"name":"a"}}`, `line 1: the event names no row: its "before" has no value for the key column "id"`,
		`{"op":"u","before":{"id":1},"after":null}`, `line 1: the event names no row`,
		`{"op":"c","after":{"id":1,"name":"a","extra":1}}`, `unknown column "extra"`,
		`{"op":"x","after":{}}`, `must be "r", "c", "u", "d" or "t"`,
		`{"id":1,"name":"a"}`, `it has no "op"`,
		`{"op":"d","before":{"id":1},"source":{"table":"a"}}{"op":"t","source":{"table":"b"}}`, "the input has events of several",
		`{"op":"d","before":{"id":1},"source":{"schema":"x","table":"a"}}{"op":"t","source":{"schema":"y","table":"a"}}`, "the input has events of several",
	)
}

func TestEventsGiveAnOldRowOnlyWhereItIsNeeded(t *testing.T) {
	target := productTable(columns("id INT!, n INT"))
	target.Engine = "aggregation"
	wantEvents(t, target, "",
		`{"op":"u","before":{"id":1,"n":2},"after":{"id":1,"n":3}}`, `-U {"id":1,"n":2}`+"\n"+`+U {"id":1,"n":3}`,
		`{"op":"u","before":{"id":1,"n":0},"after":{"id":1,"n":3}}`, `-U {"id":1,"n":0}`+"\n"+`+U {"id":1,"n":3}`,
		`{"op":"u","before":null,"after":{"id":1,"n":3}}`, "REPLICA IDENTITY FULL")
}

func TestMetadataAndSequence(t *testing.T) {
	target := productTable(columns("id INT!, lsn BIGINT, seen TIMESTAMP_LTZ, kind STRING"))
	target.Sequence, target.Metadata = []int{1}, map[uint32]string{1: "source.lsn", 2: "source.ts_ms", 3: "op"}
	wantEvents(t, target, "",
		`{"op":"d","before":{"id":1},"source":{"lsn":9,"ts_ms":1772265600250}}`, `-D {"id":1,"lsn":9,"seen":"2026-02-28T08:00:00.25Z","kind":"d"}`,
		`{"op":"t","source":{"lsn":9}}`, `truncate {"id":0,"lsn":9,"seen":null,"kind":"t"} keeps [0]`,
		`{"op":"c","after":{"id":1},"source":{"lsn":null}}`, `the event has no source.lsn for "lsn"`)
	target.Changelog = ""
	wantEvents(t, target, "", `{"op":"d","before":{"id":1}}`, `{"id":1,"lsn":null,"seen":null,"kind":"d"}`)
	target.Metadata = nil
	wantEvents(t, target, "", `{"op":"d","before":{"id":1}}`, "a stream only takes new rows")
	target.Changelog = "none"
	wantEvents(t, target, "", `{"op":"d","before":{"id":1,"lsn":0}}`, "is only a key")
}

func TestEventValues(t *testing.T) {
	wantEvents(t, Target{Schema: columns("id INT, price DECIMAL, day DATE, at TIMESTAMP(3), opens STRING, any DOUBLE, raw STRING")}, "",
		typedEvent, `{"id":1,"price":"-123.450","day":"2026-02-28","at":"2026-02-28T08:00:00.25","opens":"08:30:00.5","any":0.005,"raw":"hi"}`)

	event := func(value string) string { return `{"op":"c","after":{"v":` + value + "}}\n" }
	bare := func(kind string) Target { return Target{Schema: columns("v " + kind)} }
	wantEvents(t, bare("DECIMAL"), "",
		event(`"MDk="`)+event(`"1234"`), `{"v":"12.345"}`+"\n"+`{"v":"-2658.824"}`,
		event(`"1234"`)+event(`"1.5"`), `{"v":"1234.000"}`+"\n"+`{"v":"1.500"}`,
		event(`2.5`)+event(`{"scale":1,"value":"Dw=="}`), `{"v":"2.500"}`+"\n"+`{"v":"1.500"}`,
		event(`"1234"`), "give --decimals text for 1234, or --decimals base64 for -2658.824")
	wantEvents(t, bare("DECIMAL"), "decimals=text", event(`"1234"`), `{"v":"1234.000"}`)
	wantEvents(t, bare("DATE"), "", event("-1")+event(`"2026-02-28Z"`), `{"v":"1969-12-31"}`+"\n"+`{"v":"2026-02-28"}`)
	wantEvents(t, bare("TIMESTAMP(3)"), "", event("1772265600250"), `{"v":"2026-02-28T08:00:00.25"}`, event("1772265600250000"), "--epoch-unit")
	wantEvents(t, bare("TIMESTAMP"), "", event("1772265600250000"), `{"v":"2026-02-28T08:00:00.25"}`, event("1772265600250"), "--epoch-unit")
	wantEvents(t, bare("TIMESTAMP"), "epoch-unit=ms", event("1772265600250"), `{"v":"2026-02-28T08:00:00.25"}`)
	wantEvents(t, productTable(columns("id INT, v BINARY")), "",
		`{"op":"u","after":{"id":1,"v":"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="}}`, `+U {"id":1,"v":null} keeps [1]`)
}

func TestEventsAreRecognizedUnlessTheDatasetIsForThem(t *testing.T) {
	const event = `{"op":"c","after":{"city_name":"Oslo"}}`
	wantTranscript(t, columns("city_name STRING"), "null\n"+event, `{"city_name":"Oslo"}`)
	wantTranscript(t, columns("op STRING, after PLACE"), event, event)
}

func TestRowsAreNotTakenForEventsThatSayNothing(t *testing.T) {
	const message = `{"id":1,"op":"m"}`
	wantTranscript(t, columns("id INT, op STRING"), message, message)
	growing := Target{Schema: onlyID}
	growing.AddColumns = true
	for _, input := range []string{`{"id":1,"status":"END"}`, `{"id":1,"ddl":"DROP TABLE t","source":"web"}`} {
		if got, _ := inEveryWay(t, growing, input); got != "final: "+ErrNewColumn.Error() {
			t.Errorf("%s gave %q", input, got)
		}
	}
	for _, idle := range []string{
		`{"ts_ms":1}`, `{"schema":{},"payload":{"ts_ms":1}}`, `{"status":"BEGIN","id":"7","event_count":null}`, `{"op":"m","source":{}}`, `{"ddl":"","source":{}}`,
	} {
		if got, _ := inEveryWay(t, growing, idle); got != "" {
			t.Errorf("%s gave %q", idle, got)
		}
	}
	wantTranscript(t, onlyID, `{"status":"BEGIN"}`+"\n"+`{"op":"c","after":{"id":1}}`, `{"id":1}`)
}
