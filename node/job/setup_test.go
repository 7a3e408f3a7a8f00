package job_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/node"
	"github.com/tarnstore/tarn/rpc/client"
)

// site is one node, which a test can restart.
type site struct {
	*testing.T
	config node.Config
	node   *node.Node
	client *client.Client
}

func start(t *testing.T, sql string) *site {
	t.Helper()
	t.Parallel()
	logger := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	s := &site{T: t, config: node.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", Logger: logger}}
	s.open()
	t.Cleanup(s.close)
	s.exec(sql)
	return s
}

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) open() {
	var err error
	s.node, err = node.Start(s.Context(), s.config)
	s.check(err)
	s.check(s.node.WaitReady(s.Context()))
	s.client, err = client.Connect(s.Context(), s.node.Address())
	s.check(err)
}

func (s *site) close() {
	s.client.Close()
	s.check(s.node.Close())
}

// restart gives jobs no time for a last checkpoint.
func (s *site) restart() {
	s.close()
	s.open()
}

// exec returns the rows of the last statement, as JSON.
func (s *site) exec(sql string) (rows []string) {
	s.Helper()
	results, err := s.client.Exec(s.Context(), sql)
	s.check(err)
	for _, r := range results[len(results)-1].Rows {
		rows = append(rows, r.String())
	}
	return rows
}

// values returns the rows of a query without their columns' names, sorted.
func (s *site) values(sql string) (rows []string) {
	s.Helper()
	results, err := s.client.Exec(s.Context(), sql)
	s.check(err)
	for _, r := range results[len(results)-1].Rows {
		rows = append(rows, strings.Trim(fmt.Sprint(r.Values()), "[]"))
	}
	slices.Sort(rows)
	return rows
}

func (s *site) expect(sql string, want ...string) {
	s.Helper()
	if got := s.values(sql); !slices.Equal(got, want) {
		s.Fatalf("%s gave %q, want %q", sql, got, want)
	}
}

func (s *site) until(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting until %s; jobs: %s", what, s.exec("SHOW JOBS"))
		}
	}
}

func (s *site) await(sql string, want ...string) {
	s.Helper()
	s.until(fmt.Sprintf("%s gives %q", sql, want), func() bool { return slices.Equal(s.values(sql), want) })
}

type jobRow struct {
	Name, State, Error string
	Lag                *int
	Late               int `json:"late_rows"`
	Rejected           int `json:"rejected_rows"`
}

func decode[T any](s *site, sql string) (all []T) {
	s.Helper()
	for _, text := range s.exec(sql) {
		var v T
		s.check(json.Unmarshal([]byte(text), &v))
		all = append(all, v)
	}
	return all
}

func (s *site) job(name string) jobRow {
	s.Helper()
	all := decode[jobRow](s, "SHOW JOBS")
	return all[slices.IndexFunc(all, func(j jobRow) bool { return j.Name == name })]
}

func (s *site) reach(name, state string) (j jobRow) {
	s.Helper()
	s.until("job "+name+" is "+state, func() bool {
		if j = s.job(name); j.State == "failed" && state != "failed" {
			s.Fatalf("job %s has failed: %s", name, j.Error)
		}
		return j.State == state && (state != "running" || j.Lag != nil && *j.Lag == 0)
	})
	return j
}

// settle returns once a job has published all that its sources had.
func (s *site) settle(name string) jobRow {
	s.Helper()
	return s.reach(name, "running")
}

// rowsRead is of a job with one source, since it last started.
func (s *site) rowsRead(name string) int {
	steps := decode[struct{ Rows int }](s, "EXPLAIN JOB "+name)
	return steps[len(steps)-1].Rows
}
