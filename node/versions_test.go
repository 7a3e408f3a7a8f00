package node_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/node/tarntest"
	"github.com/tarnstore/tarn/rpc/client"
)

type shownVersion struct {
	Version, Rows  int64
	Time           time.Time
	Location, Kind string
}

func showVersions(t *testing.T, c *client.Client, name string) []shownVersion {
	t.Helper()
	results, err := c.Exec(t.Context(), "SHOW VERSIONS FROM "+name)
	if err != nil {
		t.Fatal(err)
	}
	versions := make([]shownVersion, len(results[0].Rows))
	for i, r := range results[0].Rows {
		if err := r.Scan(&versions[i]); err != nil {
			t.Fatal(err)
		}
	}
	return versions
}

func printed(t *testing.T, c *client.Client, sql string) string {
	t.Helper()
	var out strings.Builder
	if err := printResults(t, &out, c, sql); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

var bothKinds = map[string]string{"STREAM": "CREATE STREAM d (k INT)", "TABLE": "CREATE TABLE d (k INT PRIMARY KEY) WITH ('bucket' = '2')"}

func TestAVersionLastsFromItsTimeToThatOfTheNext(t *testing.T) {
	t.Parallel()
	for kind, create := range bothKinds {
		c := tarntest.Start(t, create).Client
		for k := range 3 {
			printed(t, c, fmt.Sprintf("INSERT INTO d VALUES (%d); ARCHIVE d", k))
		}
		versions := showVersions(t, c, "d")
		expect := func(at time.Time, layout string, rows int) {
			sql := fmt.Sprintf("SELECT count(*) AS n FROM d TIMESTAMP AS OF '%s'", at.Format(layout))
			if got := printed(t, c, sql); got != fmt.Sprintf("{\"n\":%d}\n", rows) {
				t.Errorf("%s: %s gave %s, want %d", kind, sql, got, rows)
			}
		}
		for i, v := range versions {
			expect(v.Time, time.RFC3339Nano, i+1)
			expect(v.Time.In(time.FixedZone("", 2*60*60)), time.RFC3339Nano, i+1)
			if i > 0 {
				expect(v.Time.Add(-time.Microsecond), "2006-01-02 15:04:05.999999", i)
			}
		}
		printed(t, c, fmt.Sprintf("ALTER %s d CREATE BRANCH b AS OF TIMESTAMP '%s'", kind, versions[1].Time.Format(time.RFC3339Nano)))
		if got := showVersions(t, c, "d@b"); len(got) != 1 || got[0] != versions[1] {
			t.Errorf("%s: the branch has the versions %v, want %v", kind, got, versions[1])
		}
	}
}

func TestABranchCopiesNoArchivedFile(t *testing.T) {
	t.Parallel()
	for kind, create := range bothKinds {
		c := tarntest.Start(t, create, "INSERT INTO d VALUES (1), (2), (3); ARCHIVE d").Client
		root := showVersions(t, c, "d")[0].Location
		files := func() (names []string) {
			err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() {
					names = append(names, filepath.ToSlash(path[len(root):]))
				}
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
			return names
		}
		before := files()
		if got := printed(t, c, "ALTER "+kind+" d CREATE BRANCH b; ARCHIVE d@b; SELECT sum(k) AS n FROM d@b"); got != "{\"version\":1}\n{\"n\":6}\n" {
			t.Fatal(kind, got)
		}
		added := slices.DeleteFunc(files(), func(name string) bool { return slices.Contains(before, name) })
		const own = "/branch/branch-b/"
		if want := []string{own + "schema/schema-0", own + "snapshot/EARLIEST", own + "snapshot/LATEST", own + "snapshot/snapshot-1"}; !slices.Equal(added, want) {
			t.Errorf("%s: the branch added %v, want %v", kind, added, want)
		}
	}
}
