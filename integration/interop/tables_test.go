//go:build shared

package interop

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/integration"
)

// churn is some seeded changes to the columns id, part, n and v. Unless deletes is 0, one in that many is a delete.
func churn(seed, changes, keys, deletes int) (rows []string) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	for range changes {
		op, id, v := "+I", random.IntN(keys), "null"
		if deletes > 0 && random.IntN(deletes) == 0 {
			op = "-D"
		}
		if random.IntN(3) > 0 {
			v = fmt.Sprintf(`"v%d"`, random.IntN(4))
		}
		rows = append(rows, fmt.Sprintf(`{"_op":%q,"id":%d,"part":%d,"n":%d,"v":%s}`, op, id, id%3, random.IntN(100), v))
	}
	return rows
}

const churned = "id INT, part INT, n BIGINT, v STRING"

// The archive has merged rows, so a reader that applied any of these options would merge them twice.
func engines(s *scene) {
	for name, options := range map[string]string{
		"deduplicate": "'merge-engine' = 'deduplicate'",
		"sequence":    "'sequence.field' = 'n'",
		"ignoring":    "'ignore-delete' = 'true'",
		"first_row":   "'merge-engine' = 'first-row', 'ignore-delete' = 'true'",
		"partial":     "'merge-engine' = 'partial-update', 'partial-update.remove-record-on-delete' = 'true'",
		"groups":      "'merge-engine' = 'partial-update', 'fields.n.sequence-group' = 'v'",
		"sums":        "'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum'",
		"lists": "'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'max', 'fields.v.aggregate-function' = 'listagg', " +
			"'aggregation.remove-record-on-delete' = 'true'",
	} {
		d := s.create("TABLE", name, "("+churned+", PRIMARY KEY (id)) WITH ('bucket' = '2', "+options+")")
		for round := range 2 {
			d.write(churn(round, 40, 20+10*round, 4)...)
			d.archive()
		}
		if name != "first_row" {
			d.sql("DELETE FROM $ WHERE id = 1; UPDATE $ SET n = -1 WHERE id < 5")
		}
		latest := d.latest()
		latest.filter("id", "1")
		latest.filter("id", "2")
		latest.filter("v", "v1") // not the rows that once had it
		latest.filterByNull("v")
		latest.replays("id")
	}
}

func fixedBuckets(s *scene) {
	for name, bucketKey := range map[string]string{"whole": "", "one": ", 'bucket-key' = 'v'", "reversed": ", 'bucket-key' = 'v,id'"} {
		d := s.create("TABLE", name, "("+churned+", PRIMARY KEY (id, part, v)) PARTITIONED BY (part) WITH ('bucket' = '5'"+bucketKey+")")
		d.write(numbered(0, 90, func(id int) string { return fmt.Sprintf(`"part":%d,"v":"key number %d"`, id%3, id%7) })...)
		d.archive()
		d.sql("DELETE FROM $ WHERE id % 10 = 0; ALTER TABLE $ DROP PARTITION (part = 2); UPDATE $ SET n = id WHERE id % 4 = 0")
		latest := d.latest().has(54)
		for id := 40; id < 48; id++ {
			latest.prunes(2, "id", fmt.Sprint(id), "part", fmt.Sprint(id%3), "v", fmt.Sprint("key number ", id%7))
		}
		latest.filter("v", "key number 3")
		latest.filter("part", "1")
		latest.filter("part", "2")
	}
}

func dynamicBuckets(s *scene) {
	const spilling = " WITH ('dynamic-bucket.initial-buckets' = '2', 'dynamic-bucket.target-row-num' = '10')"
	for _, d := range []*dataset{
		s.create("TABLE", "plain", "("+churned+", PRIMARY KEY (id))"+spilling),
		s.create("TABLE", "partitioned", "("+churned+", PRIMARY KEY (part, id)) PARTITIONED BY (part)"+spilling),
	} {
		for round := range 3 {
			d.write(churn(round, 80, 30+25*round, 5)...)
			d.version()
		}
		if buckets := len(s.Buckets(d.quoted())); buckets <= 2 {
			s.Errorf("%s has not spilled from its %d buckets", d.name(), buckets)
		}
		latest := d.latest()
		for id := 0; id < 80; id += 9 {
			latest.filter("id", fmt.Sprint(id), "part", fmt.Sprint(id%3))
		}
		latest.replays("id")
	}
}

func movingKeys(s *scene) {
	for _, producer := range []string{"none", "input", "lookup"} {
		d := s.create("TABLE", producer, "(id INT PRIMARY KEY, city STRING, n INT) PARTITIONED BY (city) "+
			"WITH ('dynamic-bucket.initial-buckets' = '2', 'changelog-producer' = '"+producer+"')")
		cities := []string{`"Oslo"`, `"Lima"`, "null", `""`}
		for round := range 4 {
			d.write(numbered(round, 12, func(id int) string { return fmt.Sprintf(`"city":%s,"n":%d`, cities[(id+round*(id%3))%4], round) })...)
			if round != 1 { // so that one version has two moves of a key
				d.version().has(12)
			}
		}
		d.write(`{"_op":"-D","id":5}`)
		d.sql("UPDATE $ SET n = 9 WHERE id = 7")
		latest := d.latest().has(11)
		latest.filterByEach("city")
		latest.filterByNull("city")
		latest.filter("id", "4")
		latest.filter("id", "5")
		latest.replays("city", "id")
	}
}

// versionsOfKind counts those that SHOW VERSIONS lists.
func (d *dataset) versionsOfKind(kind string) (count int) {
	for _, v := range integration.Decode[struct{ Kind string }](d.Cluster, d.sql("SHOW VERSIONS FROM $")) {
		if v.Kind == kind {
			count++
		}
	}
	return count
}

// Increments pile up, are merged among themselves and then into the top level, and so are manifests.
func rewrites(s *scene) {
	d := s.create("TABLE", "t", "("+churned+", PRIMARY KEY (part, id)) PARTITIONED BY (part) WITH ('bucket' = '1', 'target-file-size' = '4 kb')")
	d.write(churn(0, 3000, 1500, 0)...)
	d.version()
	for round := range 16 {
		d.write(churn(round+1, 20+round/8*400, 1500, 3)...)
		if d.archive(); round%4 == 3 {
			d.version()
		}
	}
	if count := d.versionsOfKind("compact"); count < 2 {
		s.Errorf("the files were merged %d times", count)
	}
	latest := d.latest()
	for id := 0; id < 1500; id += 187 {
		latest.filter("id", fmt.Sprint(id))
	}
	latest.filter("n", "7")
	latest.replays("id")
}

// sameChanges expects a streaming read to give what tarn changes does, in the same order for each id.
func (d *dataset) sameChanges(from int64, flags ...string) {
	want := lines(d.Must(append([]string{"changes", d.name()}, flags...)...))
	d.follow(from, func(got Result) error {
		for _, changes := range [][]string{want, got.Rows} {
			slices.SortStableFunc(changes, func(a, b string) int { return strings.Compare(string(membersOf(a)["id"]), string(membersOf(b)["id"])) })
		}
		if err := got.Match(want); err != nil || len(want) > 0 && slices.Equal(got.Rows, want) {
			return err
		}
		return fmt.Errorf("the changes came as\n%v\nand not as\n%v", got.Rows, want)
	})
}

func changelogs(s *scene) {
	for _, producer := range []string{"input", "lookup", "full-compaction"} {
		d := s.create("TABLE", producer, "("+churned+", PRIMARY KEY (part, id)) PARTITIONED BY (part) WITH ('bucket' = '2', 'changelog-producer' = '"+producer+"')")
		for round := range 9 { // past a merge of the files, which is no change
			d.write(churn(round, 20, 12, 4)...)
			if round%3 != 1 {
				d.sql("UPDATE $ SET n = n + 1 WHERE id < 4; COMPACT TABLE $")
			}
			d.archive()
		}
		d.latest().replays("id")
		d.sameChanges(1)
	}
}

// Paimon's streaming read skips a version without a changelog if the table promises one.
func changedProducer(s *scene) {
	for _, producers := range [][2]string{{"lookup", "none"}, {"none", "lookup"}} {
		d := s.create("TABLE", producers[0], "(id INT PRIMARY KEY, n INT) WITH ('bucket' = '1', 'changelog-producer' = '"+producers[0]+"')")
		d.write(`{"id":1,"n":1}`, `{"id":2,"n":1}`)
		first := d.archive()
		d.alter("SET ('changelog-producer' = '" + producers[1] + "')")
		d.write(`{"id":1,"n":2}`)
		d.latest().replays("id")
		want := []string{`{"_op":"+I","id":1,"n":2}`}
		if producers[1] == "lookup" {
			want = []string{`{"_op":"-U","id":1,"n":1}`, `{"_op":"+U","id":1,"n":2}`}
		}
		d.follow(first+1, func(got Result) error { return got.Match(want) })
	}
}
