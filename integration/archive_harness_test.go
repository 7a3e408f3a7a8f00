package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/archive/store/storetest"
	"github.com/tarnstore/tarn/rpc/client"
)

// Options for a dataset that is archived only on request, and then leaves the nodes at once.
const (
	onRequest = "'archive.interval' = '1h', 'hot.retention' = '0s'"
	unaided   = "'archive.interval' = '100ms', 'hot.retention' = '0s'"
	forgetful = "'version.retention' = '0s'"
)

// A fault sees each request of the nodes to the store, as in "PUT default.db/s/snapshot/LATEST". It
// may wait, and may perform the request. If it returns false the node is told that the request failed.
type fault func(request string, perform func()) (succeeds bool)

// faultyS3 is an archive whose requests a test can disturb. It fails the test if a file is deleted
// while a snapshot or tag in the store needs it.
type faultyS3 struct {
	testing.TB
	flags  []string
	direct store.Store // the same files, without faults
	// Every deletion is checked against the whole archive. Done with requests, that outlasts a node's patience.
	memory gofakes3.Backend
	prefix string
	fault  atomic.Pointer[fault]
	needs  sync.Map // file names, by the content of a snapshot
	// disarm takes the last trap away, and reports whether that was in time.
	disarm func() bool
}

func newFaultyS3(t testing.TB) *faultyS3 {
	s := &faultyS3{TB: t}
	location := storetest.S3{}.Location()
	var inner http.Handler
	server := storetest.FakeS3(t, func(next http.Handler) http.Handler {
		inner = next
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, path.Base(location), next) })
	})
	s.memory, s.prefix = server.Memory, path.Base(location)+"/"
	direct := httptest.NewServer(inner)
	t.Cleanup(direct.Close)
	var err error
	if s.direct, err = store.Open(location, direct.URL); err != nil {
		t.Fatal(err)
	}
	s.flags = []string{"--archive", location, "--s3-endpoint", server.Endpoint}
	return s
}

func (s *faultyS3) serve(w http.ResponseWriter, r *http.Request, prefix string, next http.Handler) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the node was killed
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	method, name := r.Method, r.URL.Path
	if r.URL.Query().Has("prefix") {
		method, name = "LIST", r.URL.Query().Get("prefix")
	}
	_, name, _ = strings.Cut(name, prefix+"/")
	answer := httptest.NewRecorder()
	perform := sync.OnceFunc(func() {
		if method == http.MethodDelete && stamped.MatchString(name) && s.needed()[path.Base(name)] {
			s.Errorf("%s was deleted while a published version had it", name)
		}
		next.ServeHTTP(answer, r)
	})
	if f := s.fault.Load(); f != nil && !(*f)(method+" "+name, perform) {
		// The SDK does not repeat this by itself. Some servers do quote credentials.
		w.WriteHeader(http.StatusForbidden)
		_, _ = fmt.Fprintf(w, "<Error><Code>AccessDenied</Code><Message>not for %s with %s</Message></Error>", storetest.AccessKey, storetest.SecretKey)
		return
	}
	perform()
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

func (s *faultyS3) disturb(f fault) { s.fault.Store(&f) }

func (s *faultyS3) restore() { s.fault.Store(nil) }

// refuse fails the requests that match, and counts them.
func (s *faultyS3) refuse(pattern string) *atomic.Int64 {
	matches, count := regexp.MustCompile(pattern).MatchString, new(atomic.Int64)
	s.disturb(func(request string, _ func()) bool { return !matches(request) || count.Add(1) == 0 })
	return count
}

// trap hands one request to a fault: the first that matches the last pattern, after others have
// matched those before it. sprung has the request once the fault has returned.
func (s *faultyS3) trap(f fault, patterns ...string) (sprung chan string) {
	var mu sync.Mutex
	sprung = make(chan string, 1)
	s.disarm = func() bool {
		mu.Lock()
		defer mu.Unlock()
		defer func() { patterns = nil }()
		return len(patterns) > 0
	}
	s.disturb(func(request string, perform func()) bool {
		mu.Lock()
		matches := len(patterns) > 0 && regexp.MustCompile(patterns[0]).MatchString(request)
		if matches {
			patterns = patterns[1:]
		}
		caught := matches && len(patterns) == 0
		if mu.Unlock(); !caught {
			return true
		}
		defer func() { sprung <- request }()
		return f(request, perform)
	})
	return sprung
}

// hold keeps one request from the store until release, which returns once it has landed.
func (s *faultyS3) hold(patterns ...string) (arrived chan string, release func()) {
	arrived, released := make(chan string, 1), make(chan struct{})
	landed := s.trap(func(request string, perform func()) bool {
		arrived <- request
		select {
		case <-released:
			perform()
		case <-s.Context().Done():
		}
		return true
	}, patterns...)
	return arrived, func() { close(released); <-landed }
}

// stamped matches the files that versions list.
var stamped = regexp.MustCompile(`-[0-9a-f]{12}-[0-9a-f]{8}-\d+[.a-z]*$`)

// files returns the names that match, in order.
func (s *faultyS3) files(pattern string) (names []string) {
	matches := regexp.MustCompile(pattern).MatchString
	objects, err := s.memory.ListBucket(storetest.Bucket, &gofakes3.Prefix{HasPrefix: true, Prefix: s.prefix}, gofakes3.ListBucketPage{})
	if err != nil {
		s.Error(err)
		return nil
	}
	for _, object := range objects.Contents {
		if name := strings.TrimPrefix(object.Key, s.prefix); matches(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// content is nil for a missing file.
func (s *faultyS3) content(name string) []byte {
	object, err := s.memory.GetObject(storetest.Bucket, s.prefix+name, nil)
	if err != nil {
		return nil
	}
	data, _ := io.ReadAll(object.Contents) // from memory
	return data
}

// needed follows every snapshot and tag in the store to its files, as far as they can be read.
func (s *faultyS3) needed() map[string]bool {
	needed := map[string]bool{}
	for _, name := range s.files(`/snapshot/snapshot-|/tag/tag-`) {
		data := s.content(name)
		names, known := s.needs.Load(string(data))
		if !known {
			names = s.listedBy(strings.Join(strings.Split(name, "/")[:2], "/"), data)
			s.needs.Store(string(data), names)
		}
		maps.Copy(needed, names.(map[string]bool))
	}
	return needed
}

func (s *faultyS3) listedBy(root string, snapshotFile []byte) map[string]bool {
	var ledger struct {
		Definition string
		SideList   string `json:"side_list"`
	}
	snapshot, err := paimon.DecodeSnapshot(snapshotFile)
	if err != nil || json.Unmarshal([]byte(snapshot.Properties["tarn.ledger"]), &ledger) != nil {
		return nil
	}
	names := map[string]bool{ledger.Definition: true}
	for i, list := range []string{ledger.SideList, snapshot.BaseManifestList, snapshot.DeltaManifestList, snapshot.ChangelogManifestList} {
		dir := root + "/manifest/"
		if i == 0 {
			dir = root + "/tarn/"
		}
		names[list] = list != ""
		manifests, _ := paimon.DecodeManifestList(s.content(dir + list))
		for _, m := range manifests {
			names[m.Name] = true
			entries, _ := paimon.DecodeManifest(s.content(dir + m.Name))
			for _, e := range entries {
				names[e.File.Name] = !e.Removed
			}
		}
	}
	maps.DeleteFunc(names, func(_ string, live bool) bool { return !live })
	return names
}

// archiving is a cluster, and a client for the many statements that would be slow as commands.
type archiving struct {
	*Cluster
	s3  *faultyS3
	sdk *client.Client
}

func startArchiving(t testing.TB, nodes int) *archiving { return startOn(t, newFaultyS3(t), nodes) }

// startOn gives the flags to the first node.
func startOn(t testing.TB, s3 *faultyS3, nodes int, flags ...string) *archiving {
	t.Helper()
	a := &archiving{Cluster: &Cluster{TB: t}, s3: s3}
	for a.AddNode(slices.Concat(s3.flags, flags)...); len(a.Nodes) < nodes; {
		a.AddNode()
	}
	a.Until("the nodes are ready", func() bool {
		return !slices.ContainsFunc(a.Nodes, func(n *Node) bool { status, _ := n.Get("/readyz"); return status != http.StatusOK })
	})
	if a.sdk = a.Connect(client.WithTimeout(patience)); nodes > 1 {
		a.WaitHealthy()
	}
	a.Cleanup(func() {
		for _, n := range a.Nodes {
			a.expectNoCredentials(n.Log())
		}
	})
	return a
}

// recovered kills every node, and returns a cluster made from the archive alone.
func (a *archiving) recovered() *archiving {
	a.Helper()
	for _, n := range a.Nodes {
		n.Kill()
	}
	return startOn(a.TB, a.s3, 1, "--recover")
}

func (a *archiving) expectNoCredentials(text string) {
	a.Helper()
	if strings.Contains(text, storetest.SecretKey) || strings.Contains(text, storetest.AccessKey) {
		a.Errorf("a credential is in %q", text)
	}
}

// try returns the rows of the last statement, each as its values with spaces between.
func (a *archiving) try(sql string) (rows []string, err error) {
	results, err := a.sdk.Exec(a.Context(), sql)
	if err != nil {
		return nil, err
	}
	for _, r := range results[len(results)-1].Rows {
		rows = append(rows, strings.TrimSpace(fmt.Sprintln(r.Values()...)))
	}
	return rows, nil
}

func (a *archiving) sql(format string, args ...any) []string {
	a.Helper()
	sql := fmt.Sprintf(format, args...)
	rows, err := a.try(sql)
	if err != nil {
		a.Fatalf("%.200s: %v", sql, err)
	}
	return rows
}

// insert writes the numbers from one up to another, each as both columns.
func (a *archiving) insert(name string, from, to int) {
	a.Helper()
	var rows []string
	for n := from; n < to; n++ {
		rows = append(rows, fmt.Sprintf("(%d, %[1]d)", n))
	}
	a.sql("INSERT INTO %s (k, n) VALUES %s", name, strings.Join(rows, ", "))
}

// expectRange expects each of those numbers once.
func (a *archiving) expectRange(source string, from, to int) {
	a.Helper()
	var want []string
	for n := from; n < to; n++ {
		want = append(want, strconv.Itoa(n))
	}
	a.expectSame(source, a.sql("SELECT n FROM %s ORDER BY n", source), want)
}

func (a *archiving) expectSame(what string, got, want []string) {
	a.Helper()
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) || got[i] != want[i] {
			a.Fatalf("%s: %d rows, and %d are wanted; from row %d come %q, and not %q", what, len(got), len(want), i, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
		}
	}
}

// extent is a row of SHOW PARTITIONS or SHOW BUCKETS.
type extent struct {
	Hot      int64 `json:"hot_offset"`
	Archived int64 `json:"archived_offset"`
	End      int64 `json:"end_offset"`
}

func (a *archiving) extents(stream string) []extent {
	a.Helper()
	show := a.Run("", "sql", "SHOW PARTITIONS FROM "+stream)
	if show.Code != 0 {
		show.Out = a.Must("sql", "SHOW BUCKETS FROM "+stream)
	}
	return Decode[extent](a.Cluster, show.Out)
}

func (a *archiving) awaitCold(stream string) {
	a.Helper()
	a.Until(stream+" is in the archive alone", func() bool {
		return !slices.ContainsFunc(a.extents(stream), func(e extent) bool { return e.Hot != e.End || e.Archived != e.End })
	})
}

func (a *archiving) awaitOneVersion(name string) {
	a.Helper()
	a.Until("the older versions of "+name+" have expired", func() bool { return len(a.sql("SHOW VERSIONS FROM %s", name)) == 1 })
}

// awaitNoGarbage waits until the store has just the files that its snapshots and tags need.
func (a *archiving) awaitNoGarbage() {
	a.Helper()
	var odd map[string]bool
	defer func() {
		if len(odd) > 0 {
			a.Logf("files that are missing (true), or that nothing needs (false): %v", odd)
		}
	}()
	a.Until("the archive has no garbage", func() bool {
		odd = a.s3.needed()
		for _, name := range a.s3.files(stamped.String()) {
			if odd[path.Base(name)] {
				delete(odd, path.Base(name))
			} else {
				odd[name] = false
			}
		}
		return len(odd) == 0
	})
}

func (a *archiving) awaitProblem(text string) {
	a.Helper()
	a.Until("the status says "+text, func() bool { return strings.Contains(strings.Join(a.Status().Problems, "\n"), text) })
}

func (a *archiving) await(what string, event chan string) {
	a.Helper()
	select {
	case <-event:
	case <-time.After(patience):
		a.Fatalf("gave up waiting for %s", what)
	}
}

// metric sums the series that start with a text, over all nodes.
func (a *archiving) metric(start string) (sum float64) {
	a.Helper()
	for _, n := range a.Nodes {
		_, page := n.Get("/metrics")
		for line := range strings.Lines(page) {
			if fields := strings.Fields(line); strings.HasPrefix(line, start) {
				value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
				a.Check(err)
				sum += value
			}
		}
	}
	return sum
}

// records reads a stream or a changelog to its end, by partition and offset.
func (a *archiving) records(name string, options ...client.SubscribeOption) (records []client.Record) {
	a.Helper()
	sub, err := a.sdk.Subscribe(a.Context(), name, append(options, client.UntilEnd())...)
	a.Check(err)
	for record, err := range sub.All(a.Context()) {
		a.Check(err)
		records = append(records, record)
	}
	a.Check(sub.Close(a.Context()))
	slices.SortStableFunc(records, func(x, y client.Record) int { return x.Partition - y.Partition })
	return records
}

func describeRecords(records []client.Record) (lines []string) {
	for _, r := range records {
		lines = append(lines, fmt.Sprint(r.Partition, r.Offset, r.Op, r.Values()))
	}
	return lines
}

// createBoth makes a stream s and a table t. The table sums, so that it shows a repeat.
func (a *archiving) createBoth(options string) {
	a.Helper()
	a.sql(`CREATE STREAM s (k INT, n INT) WITH (%s);
		CREATE TABLE t (k INT, n INT, PRIMARY KEY (k)) WITH ('bucket' = '1', 'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum', %[1]s)`, options)
}

// without is the cluster for a client that never starts at one node.
func (a *archiving) without(n *Node) *archiving {
	others := &Cluster{TB: a.TB, Nodes: slices.DeleteFunc(slices.Clone(a.Nodes), func(other *Node) bool { return other == n })}
	return &archiving{others, a.s3, others.Connect(client.WithTimeout(patience))}
}

// settled repeats statements that do no harm twice, until an election no longer cuts them off.
func (a *archiving) settled(sql string) {
	a.Helper()
	a.Until(sql+" succeeds", func() bool { _, err := a.try(sql); return err == nil })
}

func (a *archiving) position(name string, offsets ...int64) client.Position {
	a.Helper()
	sub, err := a.sdk.Subscribe(a.Context(), name, client.FromEnd())
	a.Check(err)
	a.Check(sub.Close(a.Context()))
	return client.Position{Dataset: sub.Position().Dataset, Offsets: offsets}
}

func (a *archiving) insertBoth(from, to int) {
	a.Helper()
	a.insert("s", from, to)
	a.insert("t", from, to)
}
