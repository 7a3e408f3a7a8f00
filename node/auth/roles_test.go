package auth_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/rpc/client"
)

var (
	times    = regexp.MustCompile(`"\d{4}-\d\d-\d\dT[^"]*"`)
	receiver = regexp.MustCompile(`CREATE USER (\w+)|ALTER USER (\w+) ROTATE`)
)

// Each command of the story is the user who runs its statements, with the last token that it was given.
func TestRoles(t *testing.T) {
	s := start(t)
	datadriven.RunTest(t, "testdata/roles", func(t *testing.T, d *datadriven.TestData) string {
		var out strings.Builder
		var results []client.ResultSet
		c, err := s.connect(d.Cmd)
		if err == nil {
			results, err = c.Exec(t.Context(), d.Input)
		}
		for _, result := range results {
			for _, r := range result.Rows {
				fmt.Fprintln(&out, r)
			}
			for _, notice := range result.Notices {
				fmt.Fprintln(&out, "notice:", notice)
			}
		}
		receivers := receiver.FindAllStringSubmatch(d.Input, -1)
		for i, token := range auth.Secrets.FindAllString(out.String(), -1) {
			s.tokens[receivers[i][1]+receivers[i][2]] = token
		}
		if failure, ok := errors.AsType[*client.Error](err); ok {
			message, _, _ := strings.Cut(failure.Error(), "\n")
			fmt.Fprintf(&out, "%s: %s\n", failure.Code, message)
		} else {
			s.check(err)
		}
		return strings.ReplaceAll(times.ReplaceAllString(auth.Secrets.ReplaceAllString(out.String(), "TOKEN"), "TIME"), s.node.Address(), "NODE")
	})
}

// leastRoles has a statement of each kind that names a dataset, which is NAME, by the least role that may run it.
var leastRoles = map[string][]string{
	"viewer": {
		"SELECT * FROM NAME_t", "SELECT * FROM NAME_s VERSION AS OF 'v'", "SELECT * FROM NAME_t@b", "EXPLAIN DELETE FROM NAME_t", "DESCRIBE NAME_t", "SHOW CREATE NAME_t",
		"SHOW PARTITIONS FROM NAME_t", "SHOW PARTITIONS FROM NAME_s", "SHOW BUCKETS FROM NAME_t", "SHOW GROUPS FROM NAME_s", "SHOW VERSIONS FROM NAME_s",
		"SHOW TAGS FROM NAME_s", "SHOW BRANCHES FROM NAME_t", "SHOW REJECTS FROM TABLE NAME_t", "SHOW GRANTS ON NAME_s", "INSERT INTO own SELECT n FROM NAME_s",
		"EXPLAIN INSERT INTO NAME_s SELECT n FROM own", "EXPLAIN CREATE JOB e AS INSERT INTO own SELECT n FROM NAME_s",
		"EXPLAIN JOB NAME_j", "SHOW CREATE JOB NAME_j", "SHOW CHECKPOINTS FROM NAME_j", "SHOW REJECTS FROM JOB NAME_j",
	},
	"editor": {
		"INSERT INTO NAME_s VALUES (1)", "INSERT INTO NAME_s SELECT n FROM own WHERE false", "UPDATE NAME_t SET n = 1", "DELETE FROM NAME_t",
		"ALTER TABLE NAME_t DROP IF EXISTS PARTITION (p = 1)", "COMPACT TABLE NAME_t", "ARCHIVE NAME_s", "ALTER STREAM NAME_s CREATE TAG w",
		"ALTER STREAM NAME_s CREATE BRANCH c EMPTY", "ALTER STREAM NAME_s@c SET ('compression' = 'zstd')", "ALTER STREAM NAME_s DROP BRANCH c", "DROP GROUP g ON NAME_s",
	},
	"owner": {
		"ALTER STREAM NAME_s SET ('compression' = 'zstd')", "ALTER TABLE NAME_t SET ('comment' = 'c')", "ALTER TABLE NAME_t ADD COLUMN c INT", "ALTER STREAM NAME_s DROP TAG w",
		"RESTORE TABLE NAME_t TO BRANCH b", "TRUNCATE STREAM NAME_s", "GRANT viewer ON NAME_s TO admin", "REVOKE viewer ON NAME_s FROM admin",
		"PAUSE JOB NAME_j", "RESUME JOB NAME_j", "DROP JOB NAME_j", "DROP STREAM NAME_s", "DROP TABLE NAME_t",
	},
}

func TestEachStatementNeedsItsRoleAndWithoutAnyFindsNothing(t *testing.T) {
	s := start(t, "stranger", "viewer", "editor", "owner")
	s.exec(`CREATE STREAM own (n INT); GRANT editor ON own TO stranger, viewer, editor, owner;
		CREATE STREAM kept_s (n INT); CREATE TABLE kept_t (k INT, p INT, n INT, PRIMARY KEY (p, k)) PARTITIONED BY (p) WITH ('bucket' = '1');
		ALTER STREAM kept_s CREATE TAG v; ALTER TABLE kept_t CREATE BRANCH b; CREATE JOB kept_j AS INSERT INTO kept_t SELECT n, n, n FROM kept_s`)
	s.check(must(s.as("admin").Subscribe(t.Context(), "kept_s", client.InGroup("g"))).Close(t.Context()))
	roles, clients := []string{"viewer", "editor", "owner"}, map[string]*client.Client{"stranger": s.as("stranger")}
	for _, role := range roles {
		s.exec(fmt.Sprintf("GRANT %s ON kept_s TO %[1]s; GRANT %[1]s ON kept_t TO %[1]s", role))
		clients[role] = s.as(role)
	}
	run := func(user, sql, name string) error {
		_, err := clients[user].Exec(t.Context(), strings.ReplaceAll(sql, "NAME", name))
		return err
	}
	for i, role := range roles {
		for _, sql := range leastRoles[role] {
			hidden, absent := run("stranger", sql, "kept"), run("stranger", sql, "gone")
			if !errors.Is(hidden, client.ErrNotFound) || strings.ReplaceAll(hidden.Error(), "kept", "gone") != absent.Error() {
				t.Errorf("%s: a hidden name gives %v, and an absent one %v", sql, hidden, absent)
			}
			if err := run(roles[max(i-1, 0)], sql, "kept"); i > 0 && !errors.Is(err, client.ErrForbidden) {
				t.Errorf("%s: a %s gets %v", sql, roles[i-1], err)
			} else if err := run(role, sql, "kept"); err != nil {
				t.Errorf("%s: a %s gets %v", sql, role, err)
			}
		}
	}
	s.exec("GRANT editor ON CLUSTER TO editor")
	for _, sql := range []string{
		"ALTER CLUSTER SET ('repair.after' = '1h')", "ALTER CLUSTER SET ('archive' = '" + t.TempDir() + "')", "CREATE USER u", "CREATE USER GROUP g",
		"DROP USER viewer", "DROP USER nobody", "ALTER USER viewer ROTATE TOKEN", "ALTER USER GROUP g ADD editor", "GRANT owner ON CLUSTER TO editor",
	} {
		s.expect(run("editor", sql, ""), client.ErrForbidden)
	}
}

func TestPaddingHidesNothingFromTheAuditTable(t *testing.T) {
	s := start(t, "u")
	s.exec("GRANT /*" + strings.Repeat(" ", 2<<20) + "*/ owner\n\tON CLUSTER TO u ; -- end")
	s.await("SELECT statement FROM system.audit ORDER BY id DESC LIMIT 1", "GRANT owner ON CLUSTER TO u")
}
