//go:build shared

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

func labelled(label string) func(int) string {
	return func(id int) string { return fmt.Sprintf(`"v":"%s %d"`, label, id%4) }
}

// appended expects a streaming read of a stream to give its rows once, whatever was merged.
func (v view) appended() {
	var want []string
	for _, row := range v.rows {
		want = append(want, `{"_op":"+I",`+row[1:])
	}
	v.follow(1, func(got Result) error { return got.Match(want) })
}

func streams(s *scene) {
	d := s.create("STREAM", "s", "(id INT, v STRING) WITH ('partitions' = '3', 'key' = 'id', 'compression' = 'zstd')")
	d.write(numbered(0, 3000, labelled(strings.Repeat("long", 50)))...) // several blocks
	d.version().has(3000)
	for round := range 13 {
		d.write(numbered(3000+20*round, 3020+20*round, labelled(fmt.Sprintf("round %02d", round)))...)
		d.archive()
	}
	if d.versionsOfKind("compact") == 0 {
		s.Errorf("no files were merged")
	}
	latest := d.latest().has(3260)
	latest.filterByEach("_partition")
	latest.prunes(1, "_partition", "1", "_offset", "1050")
	latest.prunes(3, "_offset", "0")
	latest.prunes(3, "v", "round 12 1")
	latest.prunes(3, "id", "3100")
	latest.prunes(3, "_timestamp", text(string(membersOf(latest.rows[len(latest.rows)-1])["_timestamp"])))
	latest.appended()

	grown := s.create("STREAM", "grown", "(id INT, v STRING)")
	grown.write(numbered(0, 5, labelled("one"))...)
	grown.version()
	grown.alter("SET ('partitions' = '3')")
	for range 3 {
		grown.write(numbered(0, 5, labelled("three"))...)
	}
	grown.latest().has(20).appended()
}

func empty(s *scene) {
	for _, d := range s.streamAndTable("v STRING") {
		d.tag("nothing").has(0)
		d.branch("untouched", "").latest().has(0)
		d.write(`{"id":1}`)
		d.branch("blank", "EMPTY").latest().has(0)
		filled := d.branch("filled", "EMPTY")
		filled.write(`{"id":2}`)
		filled.latest().has(1)
		d.latest().has(1)
	}
	s.create("STREAM", "never", "(id INT)").latest().has(0)
	d := s.create("TABLE", "emptied", "(id INT PRIMARY KEY)")
	d.sql("INSERT INTO $ VALUES (1), (2); ARCHIVE $; DELETE FROM $")
	d.latest().has(0)
}

func branches(s *scene) {
	for _, d := range s.streamAndTable("v STRING") {
		d.write(numbered(0, 6, labelled("first"))...)
		first := d.version().request.Snapshot
		d.alter("ADD COLUMN of_main DATE")
		d.write(numbered(4, 8, labelled("second"))...)
		d.tag("release")

		dev := d.branch("dev", "")
		dev.alter("ADD COLUMN of_dev INT, RENAME v TO w")
		dev.write(`{"id":1,"w":"dev","of_dev":1}`, `{"id":20,"of_dev":2}`)
		dev.tag("release")
		nested := dev.branch("nested", "")
		nested.write(`{"id":1,"w":"nested"}`)
		nested.latest()
		dev.write(`{"id":2,"w":"later"}`)
		dev.latest().filterByEach("of_dev")

		old := d.branch("old", fmt.Sprint("AS OF VERSION ", first))
		old.version().has(6)
		old.write(`{"id":0,"v":"old"}`)
		old.latest()

		// Main's next schema and version have the numbers of dev's.
		d.alter("ADD COLUMN later BOOLEAN")
		d.write(`{"id":1,"later":true}`)
		d.latest()
	}
}

func restore(s *scene) {
	d := s.create("TABLE", "t", "("+churned+", PRIMARY KEY (id)) PARTITIONED BY (part) WITH ('changelog-producer' = 'lookup')")
	d.write(churn(0, 40, 20, 0)...)
	first := d.version()
	dev := d.branch("dev", "")
	d.write(churn(1, 40, 30, 3)...)
	d.version()
	d.sql(fmt.Sprint("RESTORE TABLE $ TO VERSION AS OF ", first.request.Snapshot))
	d.version().has(len(first.rows))
	dev.alter("ADD COLUMN of_dev INT")
	dev.write(append(churn(2, 40, 30, 3), `{"id":99,"of_dev":1}`)...)
	promoted := dev.latest()
	d.sql("RESTORE TABLE $ TO BRANCH dev")
	d.latest().has(len(promoted.rows)).only("id", "part", "n", "v").replays("part", "id") // in the first version's columns
}

func retention(s *scene) {
	truncated := s.create("STREAM", "truncated", "(id INT, v STRING) WITH ('partitions' = '2', 'key' = 'id')")
	truncated.write(numbered(0, 10, labelled("archived"))...)
	truncated.tag("before").has(10)
	truncated.write(numbered(10, 20, labelled("hot"))...)
	truncated.sql("TRUNCATE STREAM $")
	truncated.version().has(0)
	truncated.write(numbered(20, 25, labelled("after"))...)
	truncated.latest().has(5)

	aged := s.create("STREAM", "aged", "(id INT, v STRING)")
	aged.write(numbered(0, 10, labelled("old"))...)
	aged.tag("before").has(10)
	aged.alter("SET ('retention' = '1s')")
	s.Until("the rows have expired", func() bool { aged.archive(); return aged.versionsOfKind("overwrite") > 0 })
	aged.alter("RESET ('retention')")
	aged.write(numbered(10, 13, labelled("new"))...)
	aged.latest().has(3)
}

// Files are rewritten and their versions expire. Those that a tag or a branch uses must stay.
func expiry(s *scene) {
	for _, d := range s.streamAndTable("v STRING") {
		d.write(numbered(0, 8, labelled("first"))...)
		d.tag("kept").has(8)
		d.write(numbered(4, 12, labelled("second"))...)
		d.branch("dev", "").latest()
		for round := range 10 {
			d.write(numbered(round, round+8, labelled(fmt.Sprint("round ", round)))...)
			d.archive()
		}
		dir := filepath.Join(s.Archive, s.database+".db", d.place.Table)
		dataFiles := func() int {
			count := 0
			s.Check(filepath.WalkDir(dir, func(_ string, entry os.DirEntry, err error) error {
				if err == nil && strings.HasPrefix(entry.Name(), "data-") {
					count++
				}
				return nil // a sweep may be removing it
			}))
			return count
		}
		before := dataFiles()
		d.alter("SET ('version.retention' = '1s')")
		s.Until("the old files are gone", func() bool { return len(lines(d.sql("SHOW VERSIONS FROM $"))) <= 2 && dataFiles() < before })
		d.latest()
	}
}
