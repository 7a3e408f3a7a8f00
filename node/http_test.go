package node_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/node/tarntest"
)

// visitor uses a node over HTTP.
type visitor struct {
	*testing.T
	address string
}

func visit(t *testing.T, sql string) visitor {
	t.Parallel()
	return visitor{t, tarntest.Start(t, sql).Address}
}

// answer is a whole one, or as much as came before err.
type answer struct {
	status int
	header http.Header
	body   string
	err    error
}

func (v visitor) begin(method, path string, body io.Reader, headers ...string) (answer, io.Reader) {
	v.Helper()
	request, err := http.NewRequestWithContext(v.Context(), method, "http://"+v.address+path, body)
	for i := 0; err == nil && i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	var response *http.Response
	if err == nil {
		response, err = (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	}
	if err != nil {
		v.Fatal(err)
	}
	v.Cleanup(func() { _ = response.Body.Close() })
	return answer{status: response.StatusCode, header: response.Header}, response.Body
}

func (v visitor) do(method, path, body string, headers ...string) answer {
	v.Helper()
	a, in := v.begin(method, path, strings.NewReader(body), headers...)
	data, err := io.ReadAll(in)
	a.body, a.err = string(data), err
	return a
}

func (v visitor) expect(a answer, status int, parts ...string) {
	v.Helper()
	for _, part := range append(parts, "") {
		if a.status != status || a.err != nil || !strings.Contains(a.body, part) {
			v.Fatalf("got %d, %v: %.500s\nwant %d with %q", a.status, a.err, a.body, status, part)
		}
	}
}

func (v visitor) value(sql string) string {
	v.Helper()
	a := v.do("POST", "/v1/sql?format=csv", sql)
	v.expect(a, 200)
	_, value, _ := strings.Cut(strings.TrimSpace(a.body), "\n")
	return value
}

func (v visitor) expectValue(sql, want string) {
	v.Helper()
	if got := v.value(sql); got != want {
		v.Fatalf("%s gives %s, want %s", sql, got, want)
	}
}

func numbers(count int) string {
	var text strings.Builder
	for n := range count {
		fmt.Fprintf(&text, "{\"n\":%d}\n", n)
	}
	return text.String()
}

func packed(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestHTTPAnswers(t *testing.T) {
	v := visit(t, `CREATE DATABASE db; CREATE STREAM db.s (n INT NOT NULL); ALTER STREAM db.s CREATE BRANCH dev EMPTY;
		CREATE TABLE t (k INT PRIMARY KEY, n TINYINT) WITH ('bucket' = '1', 'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum')`)
	const rows = "/v1/datasets/db.s@dev/rows"
	for _, c := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"POST", rows, numbers(3), 200, "{\"rows\":3}\n"},
		{"POST", rows + "?format=csv", "\uFEFFN\r\n3\r\n", 200, `{"rows":1}`},
		{"POST", rows + "?on-error=skip", "n\nx\n4\n", 200, `{"rows":1,"skipped":1,"rejects":[{"line":2,"reason":"column \"n\": `},
		{"POST", rows, "{\"n\":1}\n\n{\"n\":null}", 400, `nothing was stored","line":3,"rows":0}}`},
		{"POST", rows + "?format=xml", "", 400, "it must be one of csv, tsv, jsonl"},
		{"POST", rows + "?fromat=csv", "", 400, `did you mean \"format\"`},
		{"POST", "/v1/datasets/nothing/rows", numbers(1), 404, `"code":"not_found"`},
		{"GET", rows, "", 200, numbers(5)},
		{"GET", rows + "?limit=1&meta&format=csv", "", 200, "n,_partition,_offset,_timestamp\n0,0,0,"},
		{"GET", rows + "?group=g&limit=4", "", 200, numbers(4)},
		{"HEAD", rows + "?group=g", "", 405, ""},
		{"GET", rows + "?group=g&follow=false", "", 200, "{\"n\":4}\n"},
		{"GET", rows + "?from=2001-01-01T01:00:00+01:00&format=parquet", "", 200, "PAR1"},
		{"GET", rows + "?from=soon", "", 400, `"from \"soon\" is not earliest`},
		{"GET", rows + "?limit=-1", "", 400, "limit must not be negative"},
		{"GET", rows + "?follow=maybe", "", 400, "follow must be true or false"},
		{"GET", "/v1/datasets/db.s/changes", "", 400, "use /rows"},
		{"POST", "/v1/datasets/t/rows", "k,n\n1,100\n", 200, `{"rows":1}`},
		{"POST", "/v1/datasets/t/rows", "k,n\n2,1\n1,100\n", 422, `"line":3,"rows":0`},
		{"GET", "/v1/datasets/t/rows", "", 200, `{"k":1,"n":100}`},
		{"GET", "/v1/datasets/t/changes", "", 200, `{"_op":"+I","k":1,"n":100}`},
		{"GET", "/v1/datasets/t/rows?follow", "", 400, "/changes?from=current&follow"},
		{"POST", "/v1/sql", "SELECT 1 AS a; SELECT '<b>' AS b", 200, "{\"a\":1}\n{\"b\":\"<b>\"}\n"},
		{"POST", "/v1/sql", "CREATE USER u; SELECT * FROM nothing", 404, `"statements":1,"results":"{\"token\":\"tarn_`},
		{"POST", "/v1/sql", "SELEC 1", 400, `{"error":{"code":"invalid","message":"line 1, column 1`},
		{"POST", "/v1/sql", "CREATE DATABASE db", 409, `"code":"exists"`},
		{"POST", "/v1/sql", " ", 400, "the body is empty"},
		{"POST", "/v1/sql", strings.Repeat(" ", 16<<20+1), 413, "16 MiB"},
		{"GET", "/v1/sql", "", 405, "takes POST"},
		{"GET", "/v2", "", 404, `{"error":`},
		{"GET", "/v1/status", "", 200, `"healthy":`},
		{"GET", "/", "", 200, "<title>Tarn</title>"},
		{"GET", "/console/..%2Fconsole.go", "", 404, "no such file"},
	} {
		v.Log(c.method, c.path)
		v.expect(v.do(c.method, c.path, c.body), c.status, c.want)
	}
	if a := v.do("POST", "/v1/sql", "DELETE FROM t"); a.header.Get("Tarn-Notice") != "deleted 1 row" || a.body != "" {
		t.Errorf("%+v", a)
	}
}

func TestABodyUnderAMebibyteIsStoredWholeOrNotAtAll(t *testing.T) {
	v := visit(t, "CREATE STREAM s (n INT) WITH ('partitions' = '2')")
	const rows, many = "/v1/datasets/s/rows", 150_000
	small, large := numbers(80_000), numbers(many)
	v.expect(v.do("POST", rows, small+"{\n"), 400, `"line":80001,"rows":0`)
	v.expect(v.do("POST", rows, packed(large+"{\n"), "Content-Encoding", "gzip"), 400, `"line":150001,"rows":0`)
	v.expect(v.do("POST", rows, packed(large)[:100_000], "Content-Encoding", "gzip"), 400, "not whole gzip", `"rows":0`)
	v.expect(v.do("POST", rows, small, "Content-Encoding", "gzip"), 400, "not whole gzip")
	v.expect(v.do("POST", rows, small, "Content-Encoding", "br"), 415)
	v.expectValue("SELECT count(*) FROM s", "0")

	// The answer reaches a client that has much more to send.
	v.expect(v.do("POST", rows, large+"{\n"+strings.Repeat(large, 8), "Idempotency-Key", "k"), 400, `"line":150001,"rows":150000`, "same Idempotency-Key")
	v.expectValue("SELECT count(*) FROM s", "150000")
	for range 2 {
		v.expect(v.do("POST", rows, packed(numbers(many+5)), "Idempotency-Key", "k", "Content-Encoding", "gzip"), 200, `{"rows":150005}`)
	}
	v.expect(v.do("POST", rows, small, "Idempotency-Key", "k"), 409, `"code":"conflict"`)
	v.expectValue("SELECT count(*), count(DISTINCT n) FROM s", "150005,150005")
	if a := v.do("GET", rows, "", "Accept-Encoding", "gzip"); a.header.Get("Content-Encoding") != "gzip" || len(a.body) > len(large)/2 {
		t.Errorf("%d bytes, with %v", len(a.body), a.header)
	}
}

func TestATinyBodyOfManyRowsIsNotHeldWhole(t *testing.T) {
	v := visit(t, "CREATE STREAM s (n INT)")
	v.expect(v.do("POST", "/v1/datasets/s/rows", packed("n\n"+strings.Repeat("1\n", 600_000)), "Content-Encoding", "gzip"), 200, `{"rows":600000}`)
	// Held whole, they would be one batch, and so have one time of arrival.
	v.expectValue("SELECT min(_timestamp) < max(_timestamp) FROM s", "true")
}

func TestAFollowerIsToldOfRowsThatExpiredUnread(t *testing.T) {
	v := visit(t, "CREATE STREAM s (n INT) WITH ('retention' = '1s', 'archive.interval' = '100ms', 'hot.retention' = '0s')")
	v.expect(v.do("GET", "/v1/datasets/s/rows?group=g", ""), 200)
	v.expect(v.do("POST", "/v1/datasets/s/rows", numbers(3)), 200)
	for deadline := time.Now().Add(time.Minute); v.value("SELECT count(*) FROM s") != "0"; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the rows do not expire")
		}
	}
	if a := v.do("GET", "/v1/datasets/s/rows?group=g&follow", ""); a.err == nil || !strings.Contains(a.body, `"code":"expired","message":"offsets 0 to 2`) {
		t.Errorf("%+v", a)
	}
	v.expect(v.do("POST", "/v1/sql", "ALTER STREAM s RESET ('retention'); INSERT INTO s VALUES (7)"), 200)
	v.expect(v.do("GET", "/v1/datasets/s/rows?group=g&follow&limit=1", ""), 200, `{"n":7}`)
}

func TestABodyThatIsCutOffStoresNoPartOfARow(t *testing.T) {
	v := visit(t, "CREATE STREAM s (n INT)")
	for _, lines := range []int{10, 200_000} {
		conn, err := net.Dial("tcp", v.address)
		if err != nil {
			t.Fatal(err)
		}
		body := "n\n" + strings.Repeat("123456\n", lines) + "123"
		_, err = fmt.Fprintf(conn, "POST /v1/datasets/s/rows HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(body)+4, body)
		err = errors.Join(err, conn.(*net.TCPConn).CloseWrite())
		text, readErr := io.ReadAll(conn)
		var failed struct{ Error struct{ Rows int } }
		if err := errors.Join(err, readErr, conn.Close(), json.Unmarshal(text[max(0, bytes.IndexByte(text, '{')):], &failed)); err != nil || bytes.HasPrefix(text, []byte("HTTP/1.1 200")) {
			t.Fatalf("%v: %s", err, text)
		}
		v.expectValue("SELECT count(*), count_if(n <> 123456) FROM s", fmt.Sprint(failed.Error.Rows, ",0"))
	}
}

func TestBodiesStreamBothWays(t *testing.T) {
	v := visit(t, "CREATE STREAM s (n INT)")
	_, followed := v.begin("GET", "/v1/datasets/s/rows?from=latest&follow", nil)
	in, out := io.Pipe()
	go func() {
		_, _ = io.WriteString(out, numbers(100_000))
		lines := bufio.NewScanner(followed)
		for lines.Scan() && lines.Text() != `{"n":99999}` {
		}
		out.CloseWithError(lines.Err())
	}()
	_, written := v.begin("POST", "/v1/datasets/s/rows", in)
	if text, err := io.ReadAll(written); err != nil || string(text) != "{\"rows\":100000}\n" {
		t.Fatal(string(text), err)
	}
}

func TestAReadThatFailsMidwayIsNotTakenForWhole(t *testing.T) {
	v := visit(t, "CREATE STREAM s (n INT)")
	v.expect(v.do("POST", "/v1/datasets/s/rows", numbers(50_000)), 200)
	for _, encoding := range []string{"identity", ""} {
		headers := []string{"Accept-Encoding", encoding}[:2*min(len(encoding), 1)]
		a := v.do("POST", "/v1/sql", "SELECT repeat('x', 100) || n, 1 DIV (49999 - n) FROM s", headers...)
		lines := strings.Split(strings.TrimSpace(a.body), "\n")
		if last := lines[len(lines)-1]; a.status != 200 || a.err == nil || !strings.HasPrefix(last, `{"error":{"code":"invalid"`) || !json.Valid([]byte(lines[len(lines)-2])) {
			t.Errorf("%d, %v, and last %.200s", a.status, a.err, last)
		}
	}
	_, followed := v.begin("GET", "/v1/datasets/s/rows?from=latest&follow", nil)
	v.expect(v.do("POST", "/v1/sql", "DROP STREAM s"), 200)
	if text, err := io.ReadAll(followed); err == nil || !strings.Contains(string(text), "dropped") {
		t.Errorf("%v: %s", err, text)
	}
}

func TestAnotherSitesPageCannotDriveAnOpenNode(t *testing.T) {
	v := visit(t, "CREATE STREAM s (n INT)")
	_, port, _ := net.SplitHostPort(v.address)
	for _, headers := range [][]string{
		{"Origin", "https://example.com"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"}, {"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
		{"Host", "example.com:" + port}, {"Host", "localhost.example.com", "Origin", "http://localhost.example.com", "Sec-Fetch-Site", "same-origin"},
	} {
		v.expect(v.do("POST", "/v1/sql", "DROP STREAM s", headers...), 403)
		v.expect(v.do("GET", "/v1/datasets/s/rows?group=g", "", headers...), 403)
	}
	for _, headers := range [][]string{{"Origin", "http://" + v.address}, {"Host", "LOCALHOST:1", "Origin", "http://localhost:1"}, {"Host", "[::1]:" + port}} {
		v.expect(v.do("POST", "/v1/sql", "DESCRIBE s", headers...), 200)
	}
	a := v.do("GET", "/", "", "Sec-Fetch-Site", "cross-site")
	if v.expect(a, 200); !strings.Contains(a.header.Get("Content-Security-Policy"), "default-src 'none'") {
		t.Error(a.header)
	}
}

func TestTheConsoleGetsTheNewestRowsAndTheirTraffic(t *testing.T) {
	v := visit(t, "CREATE STREAM s (n BIGINT)")
	v.expect(v.do("POST", "/v1/datasets/s/rows", numbers(1000)+`{"n": 9007199254740993}`), 200)
	a := v.do("GET", "/console/api/datasets/s/tail", "")
	if v.expect(a, 200, `"after":"1001"`, `"offset":1000,"op":"+I","cells":["9007199254740993"]`); strings.Count(a.body, `"cells"`) != 50 {
		t.Error(a.body)
	}
	v.expect(v.do("GET", "/console/api/datasets/s/tail?after=1001", ""), 200, `"rows":[]`)
	for deadline := time.Now().Add(time.Minute); !strings.Contains(v.do("GET", "/console/api/datasets/s", "").body, `"rows":500.5`); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the write is in no moment")
		}
	}
	// A result that is too long for the page does not keep the statements after it from running.
	v.expect(v.do("POST", "/v1/datasets/s/rows", numbers(10_000)), 200)
	v.expect(v.do("POST", "/console/api/sql", "SELECT * FROM s; TRUNCATE STREAM s; SELECT 1 DIV 0"), 200, `"truncated":true`, "removed 11001 rows", `"error":`)
}

func TestTheConsoleGetsTheNewestVersions(t *testing.T) {
	v := visit(t, "CREATE STREAM `a-b` (n BIGINT)")
	v.expect(v.do("GET", "/console/api/datasets/a-b/versions", ""), 200, `"rows":[]`, `"older":0`)
	v.expect(v.do("POST", "/v1/sql", "INSERT INTO `a-b` VALUES (1); ARCHIVE `a-b`; INSERT INTO `a-b` VALUES (2); ARCHIVE `a-b`"), 200)
	v.expect(v.do("GET", "/console/api/datasets/a-b/versions", ""), 200, `"rows":[["1",`, `],["2",`, `"older":0`)
}

func TestHTTPTakesWhatTheCommandDoes(t *testing.T) {
	v := visit(t, `CREATE STREAM s (day DATE, n DOUBLE);
		CREATE TABLE t (id INT PRIMARY KEY, lsn BIGINT METADATA FROM 'source.lsn') WITH ('schema.evolution' = 'add-columns')`)
	const rows, sheet = "/v1/datasets/s/rows", "Day;N\n03/04/2026;1,5\n"
	v.expect(v.do("POST", rows, sheet), 400, "give date-order=dmy for 2026-04-03", "nothing was stored")
	a := v.do("POST", rows+"?date-order=dmy", packed(sheet))
	if v.expect(a, 200, `{"rows":1}`); !strings.Contains(fmt.Sprint(a.header["Tarn-Notice"]), `"1,5" is read as 1.5`) {
		t.Errorf("the notices: %q", a.header["Tarn-Notice"])
	}
	v.expect(v.do("POST", rows, v.do("GET", rows+"?format=parquet", "").body), 200, `{"rows":1}`)
	v.expectValue("SELECT sum(n), max(day) FROM s", "3,2026-04-03")
	v.expect(v.do("POST", rows+"?header=1", `{"n":1}`), 400, "is for csv")

	const events = "/v1/datasets/t/rows?format=debezium-json"
	v.expect(v.do("POST", events, `[{"op":"c","after":{"id":1}},null]`), 200, `{"rows":1}`)
	v.expect(v.do("POST", events, `{"op":"t"}`, "Idempotency-Key", "k"), 200, `{"rows":0}`)
	v.expect(v.do("POST", events, `{"op":"c","after":{"id":2,"note":"new"},"source":{"lsn":7}}`), 200)
	v.expect(v.do("POST", events, `{"op":"t"}`, "Idempotency-Key", "k"), 200, `{"rows":0}`)
	v.expect(v.do("POST", events, ""), 200, `{"rows":0}`)
	v.expectValue("SELECT * FROM t", "2,7,new")
}
