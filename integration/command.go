package integration

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Binary is the path of the tarn command, once Main has built it.
var Binary string

// quickBinary never has the race detector, which takes longer to start than most commands to run.
var quickBinary string

// Main builds tarn with some tags, and with the race detector if the tests have it, and runs them.
func Main(m *testing.M, tags ...string) error {
	// The tests mostly wait, so more of them than there are cores run at once.
	if err := flag.Set("test.parallel", fmt.Sprint(2*runtime.GOMAXPROCS(0))); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "tarn-binary-")
	if err != nil {
		return err
	}
	quickBinary = filepath.Join(dir, "tarn")
	Binary, err = quickBinary, Build(quickBinary, "-tags", strings.Join(tags, ","))
	if err == nil && testedWithRace() {
		Binary = filepath.Join(dir, "race", "tarn")
		err = Build(Binary, "-race", "-tags", strings.Join(append(tags, buildSetting("-tags")), ",")) // to share what is compiled
	}
	if err == nil {
		m.Run()
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func testedWithRace() bool { return buildSetting("-race") == "true" }

func buildSetting(key string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		if at := slices.IndexFunc(info.Settings, func(s debug.BuildSetting) bool { return s.Key == key }); at >= 0 {
			return info.Settings[at].Value
		}
	}
	return ""
}

// Build compiles the tarn command, without the debugger's tables, which are slow to link.
func Build(path string, flags ...string) error {
	cmd := exec.Command("go", slices.Concat([]string{"build", "-ldflags=-w", "-o", path}, flags, []string{"github.com/tarnstore/tarn/cmd/tarn"})...)
	if testedWithRace() && !slices.Contains(flags, "-race") { // only the detector needs cgo
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building tarn: %w\n%s", err, output)
	}
	return nil
}

// A root may import only itself and those after it.
var roots = []string{"integration", "cmd", "node", "rpc", "archive", "bucket", "raft", "log"}

// listSources makes Go's test cache depend on them. It notes what a running test opens, and knows nothing of Build.
var listSources = sync.OnceFunc(func() {
	_, self, _, _ := runtime.Caller(0)
	for _, root := range roots[1:] { // those of the binary
		_ = filepath.WalkDir(filepath.Join(self, "..", "..", root), func(string, fs.DirEntry, error) error { return nil }) // never fails
	}
})

// Outcome is how a command ended.
type Outcome struct {
	Out, Err string
	Code     int
}

// Command prepares tarn as a client of the cluster.
func (c *Cluster) Command(args ...string) *exec.Cmd {
	listSources()
	ctx, cancel := context.WithTimeout(c.Context(), 10*patience)
	c.Cleanup(cancel)
	binary := Binary
	if len(args) > 0 && args[0] == "status" || len(args) > 1 && args[0] == "sql" {
		binary = quickBinary
	}
	cmd := exec.CommandContext(ctx, binary, args...)
	// The race detector otherwise sleeps for a second at each exit.
	cmd.Env = append(os.Environ(), "TARN_SERVER="+c.Addresses(), "TARN_TOKEN="+c.Token, "TARN_CA="+c.CA, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// Run runs tarn with input on a pipe.
func (c *Cluster) Run(input string, args ...string) Outcome {
	c.Helper()
	var out, errs strings.Builder
	cmd := c.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &errs
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		c.Check(err)
	}
	return Outcome{out.String(), errs.String(), cmd.ProcessState.ExitCode()}
}

// Must returns the output of a command that has to succeed.
func (c *Cluster) Must(args ...string) string {
	c.Helper()
	o := c.Run("", args...)
	if o.Code != 0 {
		c.Fatalf("tarn %s: exit %d: %s", strings.Join(args, " "), o.Code, o.Err)
	}
	return o.Out
}

// Background is a command that is still running.
type Background struct {
	*exec.Cmd
	In    io.WriteCloser
	Out   io.ReadCloser
	Lines *bufio.Scanner // of Out
	errs  strings.Builder
}

// Begin starts tarn, with pipes to and from it.
func (c *Cluster) Begin(args ...string) *Background {
	c.Helper()
	b := &Background{Cmd: c.Command(args...)}
	var inErr, outErr error
	b.In, inErr = b.StdinPipe()
	b.Out, outErr = b.StdoutPipe()
	b.Stderr, b.Lines = &b.errs, bufio.NewScanner(b.Out)
	c.Check(errors.Join(inErr, outErr, b.Start()))
	c.Cleanup(func() { _ = b.Wait() }) // the test's context has killed it
	return b
}

// End waits for the command, and returns what it has yet to say.
func (b *Background) End() Outcome {
	var out strings.Builder
	for b.Lines.Scan() {
		out.WriteString(b.Lines.Text() + "\n")
	}
	_ = b.Wait() // the status is in the outcome
	return Outcome{out.String(), b.errs.String(), b.ProcessState.ExitCode()}
}

// File writes a temporary file, and returns its path.
func (c *Cluster) File(name, content string) string {
	c.Helper()
	path := filepath.Join(c.TempDir(), name)
	c.Check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Decode parses JSON lines.
func Decode[T any](c *Cluster, lines string) (values []T) {
	c.Helper()
	for line := range strings.Lines(lines) {
		var v T
		c.Check(json.Unmarshal([]byte(line), &v))
		values = append(values, v)
	}
	return values
}
