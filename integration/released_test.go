package integration

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Each testdata/released-N.zip is the data directory of a secure node that was killed, with its archive
// inside, and its answers to releasedQueries. Its keys and tokens guard nothing else. None may ever change.
const releasedAnswers = "answers.txt"

const forGood = `'version.retention' = 'forever', 'archive.interval' = '24h'`

var releasedDefinitions = fmt.Sprintf(`
	CREATE STREAM typed (k INT, yes BOOLEAN, b TINYINT, s SMALLINT, l BIGINT, f FLOAT, d DOUBLE, money DECIMAL(38, 4), text STRING, bytes BINARY,
		day DATE, ts TIMESTAMP, instant TIMESTAMP_LTZ(3), list ARRAY<INT>, pairs MAP<STRING, DOUBLE>, nested STRUCT<a: INT, b: ARRAY<STRING>>)
		WITH ('partitions' = '2', 'key' = 'k', 'compression' = 'zstd', 'hot.retention' = '0s', %[1]s);
	CREATE STREAM raw WITH ('kafka.format' = 'raw', %[1]s);
	CREATE DATABASE shop;
	CREATE TABLE shop.latest (k INT PRIMARY KEY, part STRING, version BIGINT)
		WITH ('sequence.field' = 'version', 'dynamic-bucket.target-row-num' = '2', 'changelog-producer' = 'lookup', %[2]s, 'tombstone.retention' = '36500d');
	CREATE TABLE shop.moved (k INT PRIMARY KEY, part STRING) PARTITIONED BY (part) WITH (%[2]s);
	CREATE TABLE sums (k INT PRIMARY KEY, n INT) WITH ('bucket' = '2', 'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum', %[2]s);
	CREATE TABLE wide (k INT PRIMARY KEY, a STRING, b STRING) WITH ('merge-engine' = 'partial-update', %[2]s);
	CREATE TABLE counts (k INT PRIMARY KEY, n BIGINT, kinds BIGINT) WITH (%[2]s);
	CREATE JOB counting WITH ('checkpoint.interval' = '100ms') AS INSERT INTO counts SELECT k, count(*), count(DISTINCT text) FROM typed GROUP BY k;
	CREATE STREAM timed (ts TIMESTAMP, n INT, d DOUBLE, money DECIMAL(9, 2), WATERMARK FOR ts AS ts) WITH (%[1]s);
	CREATE STREAM days (day TIMESTAMP, n BIGINT, mean DOUBLE, money DECIMAL(19, 2), least INT, spread DOUBLE, middle DOUBLE, best INT, list ARRAY<INT>) WITH (%[1]s);
	CREATE TABLE extremes (k INT PRIMARY KEY, most INT) WITH (%[2]s);
	CREATE TABLE scores (k INT PRIMARY KEY, n INT) WITH ('changelog-producer' = 'lookup', %[2]s);
	CREATE JOB windows WITH ('checkpoint.interval' = '100ms') AS BEGIN
		INSERT INTO days SELECT window_start, sum(n), avg(d), sum(money), min(n), var_pop(n), median(n), max_by(n, d), sort_array(collect_set(n))
			FROM TUMBLE(timed, ts, INTERVAL '1' DAY) GROUP BY window_start;
		INSERT INTO extremes SELECT k %% 2, max(n) FROM scores GROUP BY k %% 2;
	END;
	GRANT viewer ON sums TO analyst`, forGood, forGood+`, 'changelog.retention' = 'forever'`)

const releasedRows = `
	INSERT INTO typed VALUES (1, true, -128, 300, 9007199254740993, 0.5, -1e300, 12345678901234567890.1234, 'Zürich', X'00ff', '2026-02-28', '2026-02-28 08:00:00.25',
		'2026-02-28 08:00:00Z', array(1, NULL), map('a', 1.5), named_struct('a', 1, 'b', array('x')));
	INSERT INTO typed (k, text) VALUES (2, ''), (3, NULL);
	INSERT INTO shop.latest VALUES (1, 'a', 1), (2, 'a', 1), (3, 'a', 1), (4, 'b', 1), (1, 'b', 2); DELETE FROM shop.latest WHERE k = 2;
	INSERT INTO shop.moved VALUES (1, 'a'), (2, NULL); INSERT INTO shop.moved VALUES (1, 'b');
	INSERT INTO sums VALUES (1, 1), (2, 2), (1, 10); INSERT INTO wide VALUES (1, 'a', NULL);
	INSERT INTO timed VALUES ('2026-02-28 08:00:00', 1, 4.5, 0.25), ('2026-02-28 09:00:00', 4, 1, 1); INSERT INTO scores VALUES (1, 5), (3, 9)`

const releasedArchive = `ARCHIVE typed; ARCHIVE raw; ARCHIVE shop.latest; ARCHIVE shop.moved; ARCHIVE sums; ARCHIVE wide; ARCHIVE counts`

// Those up to the first blank line hold after a recovery too.
const releasedQueries = `SELECT *, _partition, _offset FROM typed WHERE k < 10 ORDER BY k;
	SELECT * FROM raw; SELECT * FROM shop.latest ORDER BY k; SELECT * FROM sums VERSION AS OF 'first' ORDER BY k; SELECT * FROM sums@dev ORDER BY k;
	SELECT * FROM shop.moved ORDER BY k; SHOW CREATE typed; SHOW CREATE shop.latest; SHOW GRANTS FOR analyst;

	SELECT *, _timestamp FROM typed ORDER BY k; SELECT * FROM sums ORDER BY k; SELECT * FROM wide; SELECT * FROM counts ORDER BY k;
	SHOW TAGS FROM sums; SHOW GROUPS; SELECT id, user, statement FROM system.audit WHERE id <= 10 ORDER BY id`

func (c *Cluster) releasedAnswers() string {
	return c.Must("sql", releasedQueries) + strings.Join(slices.Sorted(strings.Lines(c.Must("changes", "shop.latest"))), "")
}

// releasedNode keeps its archive in its data directory, where that moves with it.
func releasedNode(t *testing.T) (*Cluster, *Node) {
	c := &Cluster{TB: t, Secure: true, Kafka: true}
	n := c.NewNode()
	n.Flags = []string{"--secure", "--kafka", n.Broker}
	return c, n
}

func writeRelease(t *testing.T, path string) {
	c, n := releasedNode(t)
	n.Start()
	c.Must("sql", "CREATE USER analyst;"+releasedDefinitions+";"+releasedRows)
	c.Must("write", "sums", c.File("once.csv", "k,n\n7,7\n"), "--idempotency-key", "once")
	kafka, err := kgo.NewClient(append(c.KafkaOptions(), kgo.SeedBrokers(n.Broker))...)
	c.Check(err)
	defer kafka.Close()
	c.Check(kafka.ProduceSync(t.Context(), &kgo.Record{Topic: "raw", Key: []byte("k"), Value: []byte{0}}).FirstErr())
	c.Must("read", "typed", "--group", "export")
	c.Must("sql", `ALTER TABLE sums CREATE TAG first; ALTER TABLE sums CREATE BRANCH dev; INSERT INTO sums@dev VALUES (2, 100); ARCHIVE sums@dev;
		ALTER STREAM typed RENAME COLUMN yes TO agreed, ADD COLUMN added STRING, ALTER COLUMN b TYPE INT;`+releasedArchive)
	c.Until("the catalog is archived", func() bool { return c.recoveredAnswers(n.Dir) == c.Must("sql", archivedQueries()) })
	// These are in the logs alone.
	c.Must("sql", "INSERT INTO typed (k, added) VALUES (10, 'hot'); INSERT INTO sums VALUES (1, 100); INSERT INTO wide VALUES (1, NULL, 'b')")
	c.awaitJob("counting", "running")
	c.awaitJob("windows", "running")
	c.Until("the job has counted", func() bool { return c.Run("", "get", "counts", "10").Code == 0 })
	worker, err := c.Connect().NewTransactor(t.Context(), "worker")
	c.Check(err)
	tx, err := worker.Begin()
	c.Check(err)
	c.Check(tx.Write(t.Context(), "sums", []any{3, 3}))
	_, err = tx.Commit(t.Context())
	c.Check(err)
	answers := c.releasedAnswers()
	n.Kill()
	c.Check(os.WriteFile(filepath.Join(n.Dir, releasedAnswers), []byte(answers), 0o600))
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	c.Check(w.AddFS(os.DirFS(n.Dir)))
	c.Check(w.Close())
	c.Check(os.WriteFile(path, packed.Bytes(), 0o644))
}

func archivedQueries() string {
	queries, _, _ := strings.Cut(releasedQueries, "\n\n")
	return queries
}

// recoveredAnswers are those of a new cluster, from a copy of the archive in a data directory.
func (c *Cluster) recoveredAnswers(dir string) string {
	heir := &Cluster{TB: c.TB, Archive: filepath.Join(c.TempDir(), "archive")}
	if os.CopyFS(heir.Archive, os.DirFS(filepath.Join(dir, "archive"))) != nil { // a running node may delete a file
		return ""
	}
	n := heir.AddNode("--recover", "--secure")
	defer n.Kill()
	heir.TrustIn(n)
	return heir.Run("", "sql", archivedQueries()).Out
}

func TestWhatEachReleaseStoredOpens(t *testing.T) {
	t.Parallel()
	releases, _ := filepath.Glob("testdata/released-*.zip")
	if *pin {
		releases = append(releases, fmt.Sprintf("testdata/released-%d.zip", len(releases)+1))
		writeRelease(t, releases[len(releases)-1])
	} else if len(releases) == 0 {
		t.Fatal("testdata has no release")
	}
	for _, path := range releases {
		t.Run(filepath.Base(path), func(t *testing.T) { openRelease(t, path) })
	}
}

func openRelease(t *testing.T, path string) {
	c, n := releasedNode(t)
	packed, err := zip.OpenReader(path)
	c.Check(err)
	c.Check(os.CopyFS(n.Dir, packed))
	want, err := fs.ReadFile(packed, releasedAnswers)
	c.Check(err)
	c.Check(packed.Close())
	if got := c.recoveredAnswers(n.Dir); strings.Count(got, "\n") < 10 || !strings.HasPrefix(string(want), got) {
		t.Errorf("the archive gives\n%s\nwant the start of\n%s", got, want)
	}
	n.Start()
	if got := c.releasedAnswers(); got != string(want) {
		t.Fatalf("the data directory gives\n%s\nwant\n%s", got, want)
	}

	// What no query shows must be there too: tombstones, keys' buckets, the job's state and the group's position.
	c.Must("sql", "INSERT INTO shop.latest VALUES (2, 'a', 0), (3, 'c', 5); INSERT INTO sums VALUES (1, 1000); INSERT INTO typed (k, text) VALUES (1, 'Zürich')")
	c.Until("the job has gone on", func() bool { return c.Must("get", "counts", "1") == `{"k":1,"n":2,"kinds":1}`+"\n" })
	c.Must("sql", "INSERT INTO timed VALUES ('2026-02-28 10:00:00', 7, 0.5, 2), ('2026-03-02 00:00:00', 0, 0, 0); DELETE FROM scores WHERE k = 3")
	c.Until("the open window has closed, and the greatest value is taken back", func() bool {
		return c.Must("sql", "SELECT * FROM days; SELECT * FROM extremes") ==
			`{"day":"2026-02-28T00:00:00","n":12,"mean":2,"money":"3.25","least":1,"spread":6,"middle":4,"best":1,"list":[1,4,7]}`+"\n"+`{"k":1,"most":5}`+"\n"
	})
	_, err = c.Connect().NewTransactor(t.Context(), "worker")
	c.Check(err)
	c.Must("sql", releasedArchive)
	c.Must("scrub")
	got := c.Must("sql", "SELECT k, part FROM shop.latest ORDER BY k; SELECT sum(n) FROM sums", "--format", "csv")
	if unread := strings.Count(c.Must("read", "typed", "--group", "export"), "\n"); unread != 2 || strings.Join(strings.Fields(got), " ") != "k,part 1,b 3,c 4,b sum(n) 1123" {
		t.Errorf("the group has %d rows to read, and the tables give %s", unread, got)
	}
}
