//go:build browser

package console

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tarnstore/tarn/integration"
)

const markup = `<img src=x onerror=alert(1)><b>bold</b>`

func TestBrowserDefinesAStreamAndWatchesItsRows(t *testing.T) {
	c := integration.StartCluster(t, 3)
	page := open(c)
	page.see("main", "The cluster is healthy.", "3 of 3", c.Nodes[2].Address)
	page.follow("Datasets", "main", "Define a stream", "no streams or tables yet")
	page.follow("Define a stream", "h1", "Define a stream")
	// By keyboard alone, from the field that has the focus.
	const add = "\t\t\t\t\r"
	page.do(chromedp.KeyEvent("orders\t\t" + "<i>item</i>\tSTRING" + add + "n\tBIGINT\t\t\t\t\t" + strings.Repeat(kb.ArrowRight, 3)))
	page.see("#partitions", "20 MB/s: 4 partitions")
	page.do(chromedp.KeyEvent("\t \t\t\t\r"))
	page.see("main", "4 partitions", "No rows yet")
	if got := c.Must("sql", "SHOW STREAMS"); !strings.Contains(got, `"name":"orders","partitions":4,"key":null,"type":"high-throughput","compression":"none"`) {
		t.Fatal(got)
	}

	c.Must("sql", "INSERT INTO orders VALUES ('"+markup+"', 9007199254740993)")
	page.see("#arrivals", markup, "<i>item</i>", "9007199254740993")
	page.keys("textarea", `{"n": "many"}`)
	page.click("#write")
	page.see("[role=alert]", "line 1", "nothing was stored")
	if found := page.evaluate("document.querySelector(%s)?.outerHTML ?? ''", "main img, main b, main i"); found != "" {
		t.Errorf("a row's text has become %s", found)
	}

	page.follow("Settings", "main", "Compression")
	page.click("[name=compression]")
	page.click("[name=type]")
	page.keys("[name='archive.interval']", "5min\r")
	page.see("main", "Saved.")
	if got := c.Must("sql", "SHOW CREATE STREAM orders"); strings.Contains(got, "high-throughput") || !strings.Contains(got, `'compression' = 'zstd'`) || !strings.Contains(got, "'5min'") {
		t.Error(got)
	}

	c.Must("sql", "ALTER STREAM orders CREATE TAG first; ALTER STREAM orders CREATE BRANCH dev")
	c.Must("read", "orders", "--group", markup, "--limit", "0")
	for _, part := range [][]string{
		{"Traffic", "Batch size", "The limit is 512 KiB"}, {"Schema", "<i>item</i>", "CREATE STREAM"}, {"Shards", c.Nodes[1].Address},
		{"Versions", "first"}, {"Groups", markup + "\t0\t1"}, {"Permissions", "The cluster is open"}, {"Branches", "dev"},
	} {
		page.follow(part[0], "main", part[1:]...)
	}
	page.follow("dev", "main", "orders@dev", markup)

	page.run(`SELECT '=1+1' AS ` + "`@a`" + `, -1 AS b, ' +cmd' AS c, 'x;"=y"' AS d, CAST(NULL AS INT) AS e, '` + markup + `' AS f`)
	page.see("#results", markup)
	page.click(".download")
	var saved []byte
	c.Until("the result is downloaded", func() bool {
		saved, _ = os.ReadFile(filepath.Join(page.downloads, "result.csv"))
		return len(saved) > 0
	})
	if want := "\uFEFF" + `"'@a","b","c","d","e","f"` + "\r\n" + `"'=1+1",-1,"' +cmd","x;""=y""",,"` + markup + "\"\r\n"; string(saved) != want {
		t.Errorf("the file has %q", saved)
	}

	background := func() string {
		return page.evaluate("getComputedStyle(document.querySelector(%s)).backgroundColor", "body")
	}
	light := background()
	if page.click("#theme"); background() == light {
		t.Error("both themes have the background", light)
	}
	c.Nodes[2].Kill()
	page.follow("Cluster", "main", "The cluster is not healthy.", "2 of 3")
}

func TestBrowserKeepsLiveRowsTrueThroughChangesAndSilence(t *testing.T) {
	c := integration.StartCluster(t, 1)
	c.Must("sql", "CREATE STREAM s (word STRING, x DOUBLE); INSERT INTO s VALUES ('one', 1), ('two', 2), ('three', 3)")
	page := open(c)
	page.follow("Datasets", "main", "Define a stream")
	page.follow("s", "#arrivals", "three")

	// The first answer is lost on its way, so the row is written again.
	page.evaluate(`{
		const real = fetch;
		window.fetch = (path, init) => real(path, init).then((answer) => path.endsWith(%s) ? (window.fetch = real, Promise.reject()) : answer);
		""
	}`, "/rows")
	page.keys("textarea", "word;x\ronce;1,5")
	page.click("#write")
	page.see("[role=alert]", "does not answer")
	// The next attempt meets the first, which still holds their key.
	page.evaluate(`{
		const real = fetch, busy = Response.json({ error: { message: "the key is in use" } }, { status: 409 });
		window.fetch = async (path, init) => path.endsWith(%s) ? (window.fetch = real, busy) : real(path, init);
		""
	}`, "/rows")
	page.click("#write")
	page.see("[role=alert]", "in use")
	page.click("#write")
	page.see("main", "Stored 1 row.", "is read as 1.5")
	c.Must("sql", "ALTER STREAM s ADD COLUMN extra INT; INSERT INTO s VALUES ('wider', 5, 5)")
	page.see("#arrivals", "extra", "wider", "three")
	if text := page.text("#arrivals"); strings.Count(text, "once") != 1 || strings.Count(text, "wider") != 1 {
		t.Error(text)
	}

	page.click("#arrivals button") // so that the page does not see it missing
	c.Must("sql", "DROP STREAM s; CREATE STREAM s (word STRING, x DOUBLE, extra INT); INSERT INTO s VALUES ('successor', 1, 1)")
	page.click("#arrivals button")
	if page.see("#arrivals", "successor"); strings.Contains(page.text("#arrivals"), "three") {
		t.Error(page.text("#arrivals"))
	}

	page.follow("Cluster", "main", "The cluster is healthy.")
	c.Nodes[0].Signal(syscall.SIGSTOP)
	page.see("main", "has not answered")
	c.Nodes[0].Signal(syscall.SIGCONT)
	c.Until("the warning has gone", func() bool { return !strings.Contains(page.text("main"), "has not answered") })
}

func TestBrowserWatchesAJob(t *testing.T) {
	c := integration.StartCluster(t, 1)
	c.Must("sql", `CREATE STREAM s (k STRING, n INT); CREATE TABLE t (k STRING PRIMARY KEY, n BIGINT);
		CREATE JOB sums WITH ('checkpoint.interval' = '100ms', 'on-error' = 'skip') AS INSERT INTO t SELECT k, sum(10 DIV n) FROM s GROUP BY k;
		INSERT INTO s VALUES ('a', 1), ('`+markup+`', 0)`)
	page := open(c)
	page.follow("Jobs", "main", "running")
	page.follow("sums", "[aria-label=Graph]", "stream s", "Backpressure", "Rows/s", "table t")
	if got := page.evaluate("(s => `${document.querySelectorAll(s).length > 0}`)(%s)", "svg.graph path.edge"); got != "true" {
		t.Error("the graph has no arrows")
	}
	page.see("#rejects", markup)
	latest := func() int {
		n, _ := strconv.Atoi(page.text("#checkpoints td"))
		return n
	}
	first := latest()
	c.Until("the checkpoints advance", func() bool { return latest() > first })
	page.see("#checkpoints", "completed", "B\t", " ms")

	page.click("#control")
	page.see("#state", "paused")
	c.Must("sql", "CREATE OR REPLACE JOB sums AS INSERT INTO t SELECT k, sum(10 DIV n) FROM s GROUP BY k; INSERT INTO s VALUES ('fatal', 0)")
	page.click("#control")
	page.see("#state", "failed")
	page.see("#error", "fatal")
	page.follow("table t", "main", "Current rows", "Live changes", "+I")
}

func TestBrowserSignsInAsAViewer(t *testing.T) {
	c := &integration.Cluster{TB: t, Secure: true}
	c.AddNode()
	c.Must("sql", "CREATE STREAM shown (n INT); CREATE STREAM hidden (n INT); INSERT INTO shown VALUES (4711)")
	token := integration.Decode[struct{ Token string }](c, c.Must("sql", "CREATE USER analyst"))[0].Token
	page := open(c)
	page.keys("[name=token]", c.Token+"\r")
	page.follow("Datasets", "main", "Your role", "hidden")
	page.follow("shown", "h1", "shown")
	page.follow("Permissions", "main", "Grant a role")
	page.keys("[name=holder]", "analyst\r")
	page.see("table", "analyst")
	page.click("#sign-out")

	page.keys("[name=token]", token+"x\r")
	page.see("[role=alert]", "not valid")
	page.keys("[name=token]", kb.Backspace+"\r")
	page.see("#user", "analyst")
	if page.follow("Datasets", "main", "Your role", "viewer"); strings.Contains(page.text("main"), "hidden") || strings.Contains(page.text("main"), "Define") {
		t.Error(page.text("main"))
	}
	page.run("INSERT INTO shown VALUES (1)")
	page.see("[role=alert]", "permission denied: user analyst needs the role editor on stream shown")
	page.follow("Datasets", "main", "Your role")
	page.follow("shown", "#arrivals", "4711")
	c.Must("sql", "ALTER USER analyst REVOKE TOKENS")
	page.see("main", "Sign in", "no longer valid")
	if got := c.Must("sql", "SELECT count(*) AS n FROM shown"); got != "{\"n\":1}\n" {
		t.Error(got)
	}
}
