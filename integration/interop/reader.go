//go:build shared

// Package interop lets tests read an archive with Apache Paimon's own readers, which
// .ci/install-readers installs. It is not public API.
//
// Each reader is a program in readers/ that answers a line of JSON with a line of JSON. It
// runs in UTC, and lives as long as the test that started it.
package interop

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

const answerTimeout = 5 * time.Minute

//go:embed readers/*.java readers/*.py
var sources embed.FS

// Reader is a running reader. It is safe for concurrent use.
type Reader struct {
	Name string // "java" or "pypaimon"
	*process
}

type process struct {
	kill    func()
	logPath string

	mu       sync.Mutex // pairs each request with its answer
	requests *json.Encoder
	answers  *json.Decoder
}

// Python starts pypaimon. Like Java, that takes seconds, so share it between subtests.
func Python(t testing.TB) Reader {
	return start(t, "pypaimon", Tool(t, "venv/bin/python"), filepath.Join(unpack(t), "read.py"))
}

// Java compiles and starts Paimon's Java reader.
func Java(t testing.TB) Reader {
	dir := unpack(t)
	classes := dir + string(filepath.ListSeparator) + filepath.Join(Tool(t, "paimon"), "*")
	// These make a JVM start sooner.
	const quickCompiler, quickCollector = "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"
	run(t, "javac", "-J"+quickCompiler, "-J"+quickCollector, "-proc:none", "-Xlint:all", "-Werror",
		"-cp", classes, "-d", dir, filepath.Join(dir, "Read.java"), filepath.Join(dir, "Forms.java"))
	return start(t, "java", "java", quickCompiler, quickCollector, "-Djava.io.tmpdir="+dir, "-cp", classes, "Read")
}

// Read returns a result for each request. It fails the test only if the reader itself dies.
func (r Reader) Read(t testing.TB, requests ...Request) []Result {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	results := make([]Result, len(requests))
	for i, request := range requests {
		if s3 := request.S3; strings.Contains(request.Warehouse, "://") && (s3.Endpoint == "" || s3.AccessKey == "" || s3.SecretKey == "") {
			t.Fatalf("a request for %s needs the endpoint and keys of its server", request.Warehouse)
		}
		var answer struct {
			Rows  []json.RawMessage
			Files int
			Error string
		}
		watchdog := time.AfterFunc(answerTimeout, r.kill)
		err := r.requests.Encode(request.wire())
		if err == nil {
			err = r.answers.Decode(&answer)
		}
		if watchdog.Stop(); err != nil {
			log, _ := os.ReadFile(r.logPath) // it only adds to the message
			t.Fatalf("%s gave no answer for %s.%s: %v\n%s", r.Name, request.Database, request.Table, err, log)
		}
		if results[i] = (Result{Rows: texts(answer.Rows), Files: answer.Files}); answer.Error != "" {
			results[i].Err = errors.New(r.Name + ": " + answer.Error)
		}
	}
	return results
}

// CountRows reads every data file and manifest under dir with fastavro or pyarrow, and
// returns the number of rows in each by its relative path.
func CountRows(t testing.TB, dir string) (counts map[string]int64) {
	t.Helper()
	if err := json.Unmarshal(run(t, Tool(t, "venv/bin/python"), filepath.Join(unpack(t), "count.py"), dir), &counts); err != nil {
		t.Fatal(err)
	}
	return counts
}

// ReadParquet returns the rows of a plain Parquet file as pyarrow and DuckDB read them, by the tool's name.
func ReadParquet(t testing.TB, path string) map[string]Result {
	t.Helper()
	var answer map[string][]json.RawMessage
	if err := json.Unmarshal(run(t, Tool(t, "venv/bin/python"), filepath.Join(unpack(t), "export.py"), path), &answer); err != nil {
		t.Fatal(err)
	}
	results := map[string]Result{}
	for name, rows := range answer {
		results[name] = Result{Rows: texts(rows)}
	}
	return results
}

func texts(rows []json.RawMessage) (all []string) {
	for _, row := range rows {
		all = append(all, string(row))
	}
	return all
}

// Tool returns the path of something that .ci/install has put in place.
func Tool(t testing.TB, name string) string {
	t.Helper()
	home, _ := os.UserHomeDir() // without one, the check below fails
	path := filepath.Join(cmp.Or(os.Getenv("TARN_TOOLS"), filepath.Join(home, ".cache", "tarn-tools")), name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v; run .ci/install", err)
	}
	return path
}

// unpack returns a directory of the programs' sources.
func unpack(t testing.TB) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, sources); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "readers")
}

func command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	// Java takes the encoding of file names from the locale.
	cmd.Env = append(os.Environ(), "TZ=UTC", "LC_ALL=C.UTF-8", "AWS_EC2_METADATA_DISABLED=true")
	return cmd
}

func run(t testing.TB, name string, args ...string) []byte {
	t.Helper()
	var log strings.Builder
	cmd := command(t.Context(), name, args...)
	cmd.Stderr = &log
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", name, err, out, &log)
	}
	return out
}

func start(t testing.TB, name, program string, args ...string) Reader {
	ctx, kill := context.WithCancel(t.Context())
	p := &process{kill: kill, logPath: filepath.Join(t.TempDir(), "log")}
	cmd := command(ctx, program, args...)
	log, logErr := os.Create(p.logPath)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	cmd.Stderr = log
	if err := errors.Join(logErr, inErr, outErr, cmd.Start()); err != nil {
		t.Fatalf("start %s: %v", name, err)
	}
	t.Cleanup(func() { _, _ = cmd.Wait(), log.Close() }) // the end of the test has killed it
	p.requests, p.answers = json.NewEncoder(in), json.NewDecoder(out)
	return Reader{Name: name, process: p}
}
